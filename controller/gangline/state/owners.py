"""Which Job made each pod, and which JobSet each Job. Only owner references count, never labels."""

from collections.abc import Collection

from gangline.model.groups import Group, GroupKey
from gangline.model.kinds import JOB, JOB_SET
from gangline.model.pods import Pod

_JOBS = JOB.resource


def job_key(pod: Pod) -> GroupKey | None:
    owner = pod.owner
    if owner is None or owner.kind != JOB.name:
        return None
    return GroupKey(_JOBS, pod.namespace, owner.name, owner.uid)


class Owners:
    """A Job or a JobSet goes by its `object_key`, and is shown as any of the groups it defines."""

    def __init__(self) -> None:
        self.marked: set[GroupKey] = set()
        """Those that carry the mark of a suspension by a scheduler."""
        self.failing_by_one_pod: set[GroupKey] = set()
        self._objects: dict[GroupKey, dict[GroupKey, Group]] = {}
        self._pods: dict[GroupKey, dict[str, Pod]] = {}
        self._jobs: dict[GroupKey, set[GroupKey]] = {}

    def get(self, key: GroupKey | None) -> Group | None:
        return next(iter(self._objects[key].values())) if key and key in self._objects else None

    def named(self, namespace: str, reference: str) -> Group | None:
        """`reference` is RESOURCE/NAME/UID."""
        parts = reference.split("/")
        return self.get(GroupKey(parts[0], namespace, *parts[1:])) if len(parts) == 3 else None

    def top_of(self, pod: Pod) -> Group | None:
        job = self.get(job_key(pod))
        return job and (self.get(job.job_set) or job)

    def pods_of(self, key: GroupKey) -> Collection[Pod]:
        if key in self._jobs:
            return [pod for job in sorted(self._jobs[key]) for pod in self.pods_of(job)]
        return self._pods[key].values() if key in self._pods else ()

    def add_pod(self, job: GroupKey, pod: Pod) -> None:
        self._pods.setdefault(job, {})[pod.key] = pod

    def remove_pod(self, job: GroupKey, pod: Pod) -> None:
        del self._pods[job][pod.key]
        if not self._pods[job]:
            del self._pods[job]

    def replace(self, old: Group | None, new: Group | None) -> None:
        if old and old.kind in (JOB, JOB_SET):
            self._remove(old.object_key, old)
        if new and new.kind in (JOB, JOB_SET):
            self._add(new.object_key, new)

    def _add(self, key: GroupKey, group: Group) -> None:
        self._objects.setdefault(key, {})[group.key] = group
        (self.marked.add if group.suspension else self.marked.discard)(key)
        if group.fails_by_one_pod:
            self.failing_by_one_pod.add(key)
        if group.job_set:
            self._jobs.setdefault(group.job_set, set()).add(key)

    def _remove(self, key: GroupKey, group: Group) -> None:
        del self._objects[key][group.key]
        if not self._objects[key]:
            del self._objects[key]
            self.marked.discard(key)
            self.failing_by_one_pod.discard(key)
        if group.job_set:
            self._jobs[group.job_set].discard(key)
            if not self._jobs[group.job_set]:
                del self._jobs[group.job_set]
