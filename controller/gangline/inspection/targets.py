"""Finds the group that `podgroup/NAME`, `job/NAME`, `pod/NAME` or a bare name stands for."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

import msgspec

from gangline.dialects.jobs import JOBS
from gangline.documents import Document
from gangline.documents.fields import Fields
from gangline.engine.queries.view import SchedulerView
from gangline.errors import InputError
from gangline.model.groups import Group, GroupKey
from gangline.model.pods import Pod
from gangline.simulation.control_plane.objects import controller_of
from gangline.text import suggestion

_MOST_LISTED = 20
_KINDS = {
    **dict.fromkeys(("podgroup", "podgroups", "gang", "gangs", "pg"), "PodGroup"),
    **dict.fromkeys(("compositepodgroup", "compositepodgroups"), "CompositePodGroup"),
    **dict.fromkeys(("job", "jobs"), "Job"),
    **dict.fromkeys(("jobset", "jobsets"), "JobSet"),
    **dict.fromkeys(("leaderworkerset", "leaderworkersets", "lws"), "LeaderWorkerSet"),
    **dict.fromkeys(("statefulset", "statefulsets", "sts"), "StatefulSet"),
    **dict.fromkeys(("pod", "pods", "po"), "Pod"),
}


class Target(NamedTuple):
    kind: str
    namespace: str
    name: str

    @classmethod
    def parse(cls, text: str, namespace: str) -> "Target":
        """A bare name has no kind until it is `resolved`."""
        kind, slash, name = text.partition("/")
        if kind and not slash:
            return cls("", namespace, kind)
        if not (kind and name):
            raise InputError(f"{text!r} is neither NAME nor KIND/NAME, such as job/train")
        kind = kind.lower().partition(".")[0]
        if kind not in _KINDS:
            raise InputError(f"Cannot explain a {kind!r}. {suggestion(kind, _KINDS)}")
        # `status` names a part of a set as SET/PART.
        return cls(_KINDS[kind], namespace, name.partition("/")[0])

    def __str__(self) -> str:
        return f"{self.kind or 'workload'} {self.namespace}/{self.name}"

    def resolved(self, documents: Sequence[Document]) -> "Target":
        """With the kind of the one workload that has its name."""
        if self.kind:
            return self
        found = {x.body["kind"]: x for x in documents if self.names(x)}
        kinds = [kind for kind, each in found.items() if not self._is_part(each, found)]
        if len(kinds) > 1:
            choices = " or ".join(f"{kind.lower()}/{self.name}" for kind in sorted(kinds))
            raise InputError(f"Several workloads are named {self.name}. Say {choices}.")
        if not kinds:
            raise self.missing(documents)
        return self._replace(kind=kinds[0])

    def _is_part(self, document: Document, namesakes: dict[str, Document]) -> bool:
        """Whether it stands for the same pods as another of its name."""
        if (owner := controller_of(document)) and owner.text("name") == self.name:
            return owner.text("kind") in namesakes
        as_group = self._replace(kind=document.body["kind"])
        return any(map(as_group.is_group_of, namesakes.values()))

    def is_group_of(self, document: Document) -> bool:
        """Whether it is the PodGroup that the pods of this Job name."""
        if (self.kind, document.body["kind"]) != ("PodGroup", "Job"):
            return False
        job = JOBS.read(msgspec.json.encode(document.body)).value
        named = job.named if isinstance(job, Group) else ()
        return any((x.namespace or "default", x.name) == (self.namespace, self.name) for x in named)

    def document(self, documents: Sequence[Document]) -> Document | None:
        return next((each for each in documents if self.names(each)), None)

    def names(self, document: Document) -> bool:
        if not self._is_kind(document.body["kind"]):
            return False
        _, namespace, name = identity(document)
        return (namespace or "default", name) == (self.namespace, self.name)

    def pods(self, view: SchedulerView) -> list[Pod]:
        return [
            pod
            for pod in view.pods.values()
            if pod.namespace == self.namespace and pod.live and self._has(pod, view)
        ]

    def root(self, view: SchedulerView) -> GroupKey | None:
        """The root group of its first waiting pod, or of any pod if none waits."""
        groups = view.groups
        pods = sorted(self.pods(view), key=lambda pod: (view.is_placed(pod), pod.name))
        return groups.root_of(pods[0]) if pods else None

    def missing(self, documents: Sequence[Document]) -> InputError:
        alike = [each for each in map(identity, documents) if self._is_kind(each.kind)]
        namesakes = (x.kind for x in map(identity, documents) if x == self._replace(kind=x.kind))
        if not self.kind and (kind := next(namesakes, "")):
            return InputError(f"Cannot explain a {kind}. Name one of its pods, or its PodGroup.")
        if elsewhere := [each.namespace for each in alike if each.name == self.name]:
            return InputError(f"There is no {self}. Did you mean -n {elsewhere[0]}?")
        names = [each.name for each in alike if each.namespace == self.namespace]
        if len(names) > _MOST_LISTED:
            names = get_close_matches(self.name, names, n=1)
        hint = f" {suggestion(self.name, names)}" if names else ""
        return InputError(f"There is no {self}.{hint}")

    def _is_kind(self, kind: str) -> bool:
        return kind == self.kind or (not self.kind and kind in _KINDS.values())

    def _has(self, pod: Pod, view: SchedulerView) -> bool:
        if self.kind == "Pod":
            return pod.name == self.name
        if self.kind in ("Job", "StatefulSet"):
            owner = pod.owner
            return owner is not None and (owner.kind, owner.name) == (self.kind, self.name)
        groups = view.groups
        key = groups.key_of(pod)
        group = groups.get(key)
        plural = f"{self.kind.lower()}s."
        keys = [key, groups.lineage(key).root]
        keys += filter(None, (group.mirror, group.parent) if group else ())
        return any(
            x.dialect.startswith(plural) and x.name.partition("/")[0] == self.name for x in keys
        )


def identity(document: Document) -> Target:
    metadata = Fields(document).mapping("metadata")
    return Target(document.body["kind"], metadata.text("namespace"), metadata.text("name"))
