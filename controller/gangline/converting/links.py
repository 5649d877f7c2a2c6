"""Rewrites the way in which a pod names its group."""

from functools import cache
from typing import Any

from gangline.converting.claims import convert_claims
from gangline.converting.editing import replace_key, set_marks
from gangline.converting.replicas import ReplicaGroups
from gangline.converting.targets import Target
from gangline.converting.workspace import MAX_LABEL, POD_GROUP, Draft, Workspace
from gangline.dialects.links import (
    COSCHEDULING_LABEL,
    GROUP_LABEL,
    VOLCANO_ANNOTATION,
    VOLCANO_OWN_ANNOTATION,
)
from gangline.documents.fields import Fields
from gangline.documents.nesting import has_link_field, is_pod_template, is_read_elsewhere, nested
from gangline.model.pods import DEFAULT_SCHEDULER

_OWN_MARKS = (("labels", GROUP_LABEL), ("annotations", GROUP_LABEL))
_FOREIGN_MARKS = (
    ("labels", COSCHEDULING_LABEL),
    ("labels", "pod-group.scheduling.sigs.k8s.io"),
    ("annotations", VOLCANO_ANNOTATION),
    ("annotations", VOLCANO_OWN_ANNOTATION),
)
_MARKS = _OWN_MARKS + _FOREIGN_MARKS
_LINK_FIELDS = ("schedulingGroup", "workloadRef")


def has_link(pod: Fields) -> bool:
    return has_link_field(pod.mapping("spec").values) or bool(_marks(pod, _MARKS))


class PodLinks:
    def __init__(self, workspace: Workspace, replicas: ReplicaGroups) -> None:
        self._workspace = workspace
        self._replicas = replicas
        self._native = workspace.target is not Target.GANGLINE
        bodies = [draft.original.body for draft in workspace.drafts if draft.original]
        self._is_read = cache(lambda key: is_read_elsewhere(bodies, key))

    def convert(self, owner: Draft) -> None:
        specs = set()
        for fields in nested(owner.fields):
            if is_pod_template(fields):
                specs.add(id(fields.values["spec"]))
                self._convert_pod(fields, owner.namespace)
            elif has_link_field(fields.values) and id(fields.values) not in specs:
                self._convert_bare_spec(fields, owner.namespace)
            elif fields is not owner.fields:
                self._warn_of_stray_marks(fields)

    def _convert_pod(self, pod: Fields, namespace: str) -> None:
        spec = pod.mapping("spec")
        own, foreign = _marks(pod, _OWN_MARKS), _marks(pod, _FOREIGN_MARKS)
        linked = spec.mapping("schedulingGroup").text("podGroupName")
        # In the order in which the scheduler reads them.
        names = list(filter(None, [linked, *own.values()]))
        if not names and has_link_field(spec.values) and spec.has("workloadRef"):
            names.append(self._replicas.name_for(spec, namespace))
        names += foreign.values()
        if not names:
            return
        name = names[0]
        for other in filter(name.__ne__, names):
            cause = f"names both group {name!r} and group {other!r}. It now joins the first."
            self._workspace.warn(pod, "metadata", cause)
        arrives = not linked if self._native else not own
        for section, key in [*foreign, *(own if self._native else ())]:
            # A mark that a selector reads must stay. That is harmless, because the new link wins.
            if not self._is_read(key):
                set_marks(pod, section, {key: None})
        if self._native:
            _link_natively(spec, name)
        else:
            _link_by_mark(pod, name, own)
        group = self._workspace.find(POD_GROUP, namespace, name)
        convert_claims(spec, name, group, self._workspace, arrives=arrives)
        if arrives:
            self._check_scheduler(spec, (namespace, name))
        if group and not group.stays and self._workspace.target is Target.V1_37:
            self._check_priority(spec, group)

    def _convert_bare_spec(self, spec: Fields, namespace: str) -> None:
        name = spec.mapping("schedulingGroup").text("podGroupName")
        if not name and spec.has("workloadRef"):
            name = self._replicas.name_for(spec, namespace)
        if name:
            _link_natively(spec, name)
            group = self._workspace.find(POD_GROUP, namespace, name)
            convert_claims(spec, name, group, self._workspace, arrives=False)
        if name and not self._native:
            cause = (
                "has no metadata beside it to hold a label, and a server before 1.36 drops it. "
                f"Give these pods the label {GROUP_LABEL}: {name}."
            )
            self._workspace.warn(spec, "schedulingGroup", cause)

    def _warn_of_stray_marks(self, fields: Fields) -> None:
        for section, key in _MARKS if self._native else _FOREIGN_MARKS:
            for holder in (fields.values, fields.values.get("metadata")):
                marks = holder.get(section) if isinstance(holder, dict) else None
                if isinstance(marks, dict) and key in marks and not _holds_pods(fields):
                    cause = f"{key} is not on a pod template, so it is left for you to convert"
                    self._workspace.warn(fields, section, cause)

    def _check_scheduler(self, spec: Fields, group: tuple[str, str]) -> None:
        name = spec.text("schedulerName") or DEFAULT_SCHEDULER
        if name == "gangline" or (self._native and name == DEFAULT_SCHEDULER):
            return
        advice = "Remove it, or set it to gangline." if self._native else "Set it to gangline."
        cause = f"{name!r} may ignore the converted group and start its pods one by one. {advice}"
        self._workspace.warn(spec, "schedulerName", cause, once_per=group)

    def _check_priority(self, spec: Fields, group: Draft) -> None:
        by_gangline = spec.text("schedulerName") == "gangline"
        if not by_gangline and spec.text("priorityClassName") != group.spec.text(
            "priorityClassName"
        ):
            cause = f"differs from that of group {group.name!r}, and 1.37 needs equal priorities"
            self._workspace.warn(spec, "priorityClassName", cause, once_per=group)


def _marks(pod: Fields, wanted: tuple[tuple[str, str], ...]) -> dict[tuple[str, str], str]:
    metadata = pod.mapping("metadata")
    found = {(section, key): metadata.mapping(section).text(key) for section, key in wanted}
    return {mark: name for mark, name in found.items() if name}


def _holds_pods(fields: Fields) -> bool:
    return any(map(is_pod_template, nested(fields)))


def _link_natively(spec: Fields, name: str) -> None:
    link: dict[str, Any] = spec.mapping("schedulingGroup").values | {"podGroupName": name}
    replace_key(spec.values, "workloadRef", "schedulingGroup", link)


def _link_by_mark(pod: Fields, name: str, own: dict[tuple[str, str], str]) -> None:
    for key in _LINK_FIELDS:
        pod.values["spec"].pop(key, None)
    fits = len(name) <= MAX_LABEL
    if set(own.values()) != {name} or (not fits and _OWN_MARKS[0] in own):
        set_marks(pod, "labels", {GROUP_LABEL: name if fits else None})
        set_marks(pod, "annotations", {GROUP_LABEL: None if fits else name})
