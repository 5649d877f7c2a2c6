"""Finds the group that `podgroup/NAME`, `job/NAME` or `pod/NAME` stands for."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

from gangline.documents import Document
from gangline.documents.fields import Fields
from gangline.engine.queries.view import SchedulerView
from gangline.errors import InputError
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod
from gangline.text import suggestion

_MOST_LISTED = 20
_KINDS = {
    **dict.fromkeys(("podgroup", "podgroups", "gang", "gangs", "pg"), "PodGroup"),
    **dict.fromkeys(("compositepodgroup", "compositepodgroups"), "CompositePodGroup"),
    **dict.fromkeys(("job", "jobs"), "Job"),
    **dict.fromkeys(("jobset", "jobsets"), "JobSet"),
    **dict.fromkeys(("leaderworkerset", "leaderworkersets", "lws"), "LeaderWorkerSet"),
    **dict.fromkeys(("pod", "pods", "po"), "Pod"),
}


class Target(NamedTuple):
    kind: str
    namespace: str
    name: str

    @classmethod
    def parse(cls, text: str, namespace: str) -> "Target":
        kind, slash, name = text.partition("/")
        if not (slash and name):
            raise InputError(f"{text!r} is not KIND/NAME, such as podgroup/train or job/train")
        kind = kind.lower().partition(".")[0]
        if kind not in _KINDS:
            raise InputError(f"Cannot explain a {kind!r}. {suggestion(kind, _KINDS)}")
        # `status` names a part of a set as SET/PART.
        return cls(_KINDS[kind], namespace, name.partition("/")[0])

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"

    def document(self, documents: Sequence[Document]) -> Document | None:
        return next((each for each in documents if self.names(each)), None)

    def names(self, document: Document) -> bool:
        if document.body["kind"] != self.kind:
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
        pods = sorted(self.pods(view), key=view.is_placed)
        return groups.root_of(pods[0]) if pods else None

    def missing(self, documents: Sequence[Document]) -> InputError:
        alike = [each for each in map(identity, documents) if each.kind == self.kind]
        if elsewhere := [each.namespace for each in alike if each.name == self.name]:
            return InputError(f"There is no {self}. Did you mean -n {elsewhere[0]}?")
        names = [each.name for each in alike if each.namespace == self.namespace]
        if len(names) > _MOST_LISTED:
            names = get_close_matches(self.name, names, n=1)
        hint = f" {suggestion(self.name, names)}" if names else ""
        return InputError(f"There is no {self}.{hint}")

    def _has(self, pod: Pod, view: SchedulerView) -> bool:
        if self.kind == "Pod":
            return pod.name == self.name
        if self.kind == "Job":
            return pod.owner is not None and (pod.owner.kind, pod.owner.name) == ("Job", self.name)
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
