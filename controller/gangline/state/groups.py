"""Which pods belong to which group, and which groups to which tree."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from gangline.model.groups import DECLARED, LONE, Group, GroupKey
from gangline.model.kinds import JOB_SET, LEADER_WORKER_SET, POD, REPLICA_SET, STATEFUL_SET
from gangline.model.pods import Pod
from gangline.state.owners import Owners, job_key
from gangline.state.runs import minimum_of_replica

MAX_DEPTH = 5
# The pods of these do not wait for their owner to be seen, since few of them are gangs.
_SELDOM_GANGS = (STATEFUL_SET.resource, REPLICA_SET.resource)
_SETS = (JOB_SET.resource, LEADER_WORKER_SET.resource)
_KAI = "scheduling.run.ai"


class Lineage(NamedTuple):
    root: GroupKey
    """The unit that is queued. Its group may not exist."""
    problem: str = ""


class Groups:
    """The part of `GroupIndex` that only reads."""

    def __init__(self) -> None:
        self.owners = Owners()
        self._groups: dict[GroupKey, Group] = {}
        # How many of each group's members each Job has made.
        self._jobs_in: dict[GroupKey, Counter[GroupKey]] = {}
        self._members: dict[GroupKey, dict[str, Pod]] = {}
        self._children: dict[GroupKey, set[GroupKey]] = {}
        # Each pod under every definition that its links could mean.
        self._linked: dict[GroupKey, dict[str, Pod]] = {}

    def get(self, key: GroupKey) -> Group | None:
        if not key.lone:
            group = self._groups.get(key)
            if group is None and (definition := self._groups.get(key.definition)):
                minimum = minimum_of_replica(definition, self.members(key))
                return replace(definition, key=key, minimum=minimum)
            if key.dialect != DECLARED:
                return group
        pod = next(iter(self.members(key)), None)
        if pod is None:
            return None
        uid, minimum = (pod.uid, 1) if key.lone else (key.name, pod.declared_minimum)
        return Group(key=key, kind=POD, uid=uid, created=pod.created, minimum=minimum)

    def all(self) -> Collection[Group]:
        return self._groups.values()

    def shown_on(self, key: GroupKey) -> Group | None:
        """The object that takes the group's status."""
        group = self.get(key)
        if group is None or group.mirror is None:
            return group
        mirror = self.get(group.mirror)
        return mirror if mirror and mirror.made_for == group.key else None

    def members(self, key: GroupKey) -> Collection[Pod]:
        return members.values() if (members := self._members.get(key)) else ()

    def members_under(self, root: GroupKey) -> Collection[Pod]:
        """Those of the whole tree."""
        if root not in self._children:
            return self.members(root)
        return [pod for key, _ in self.tree(root) for pod in self.members(key)]

    def jobs_in(self, key: GroupKey) -> Iterator[Group]:
        """The Jobs that have made its members."""
        return filter(None, map(self._groups.get, self._jobs_in.get(key, ())))

    def children(self, key: GroupKey) -> list[Group]:
        return [self._groups[child] for child in sorted(self._children.get(key, ()))]

    def key_of(self, pod: Pod) -> GroupKey:
        for key in pod.groups:
            if group := self._defined(key):
                if group.dissolved:
                    return GroupKey(LONE, pod.namespace, pod.name)
                return (pod.other_links and self._gang_over(group, pod)) or key
        if pod.groups and pod.groups[-1].dialect not in _SELDOM_GANGS:
            return pod.groups[-1]
        return GroupKey(LONE, pod.namespace, pod.name)

    def _gang_over(self, made: Group, pod: Pod) -> GroupKey | None:
        """A group that a controller has made must not split the gang that its pods are in."""
        maker = made.made_by
        if not maker or made.problem or made.unsupported or made.claims or made.parent:
            return None
        of_set = maker.dialect in _SETS
        if not (of_set or maker.lone or (pod.owner and maker.instance == pod.owner.uid)):
            return None
        if (key := self._other_group(pod)) is None:
            return None
        gang = self._defined(key)
        if (gang and gang.dissolved) or (not gang and key.dialect in _SELDOM_GANGS):
            return None
        # It has its owner's rules already. Only KAI makes several for one owner, one for each pod.
        if key == maker and not of_set and not (gang and made.kind.group == _KAI):
            return None
        kept = gang.topology if gang else ()
        if any(level.required and level not in kept for level in made.topology):
            return None
        larger = gang and (made.minimum or 0) > (gang.minimum or 0)
        return None if larger and (of_set or key == maker) else key

    def _other_group(self, pod: Pod) -> GroupKey | None:
        """A second controller's group is passed over. One that the pod names is waited for."""
        links = [x for x in pod.other_links if not _asks_for_nothing(self._groups.get(x))]
        links = [each for each in links if each.dialect.startswith("podgroups.")] or links
        return next(filter(self._defined, links), links[-1]) if links else None

    def _defined(self, key: GroupKey) -> Group | None:
        return self._groups.get(key) or self._groups.get(key.definition)

    def lineage(self, key: GroupKey) -> Lineage:
        path = {key: 0}
        while (group := self._groups.get(key)) and (parent := group.parent):
            if parent in path:
                loop = list(path)[path[parent] :]
                names = ", ".join(sorted(each.name for each in loop))
                return Lineage(min(loop), f"its parents form a cycle: {names}")
            key, path[parent] = parent, len(path)
        return Lineage(key)

    def root_of(self, pod: Pod) -> GroupKey:
        return self.lineage(self.key_of(pod)).root

    def evicted_with(self, key: GroupKey) -> GroupKey | None:
        """The highest of the group and its ancestors that can only be evicted whole."""
        jobs = self._jobs_in.get(key)
        whole = key if jobs and not self.owners.failing_by_one_pod.isdisjoint(jobs) else None
        group = self.get(key)
        for _ in range(MAX_DEPTH):
            if group is None:
                break
            whole = group.key if group.evicted_whole else whole
            group = self._groups.get(group.parent) if group.parent else None
        return whole

    def victim_of(self, pod: Pod) -> GroupKey | None:
        """`evicted_with` for a pod. Lone pods go whole too, if their Job would fail by one."""
        if not (key := self.key_of(pod)).lone:
            return self.evicted_with(key)
        return job if (job := job_key(pod)) in self.owners.failing_by_one_pod else None

    def pods_of_victim(self, whole: GroupKey) -> Collection[Pod]:
        lone = [pod for pod in self.owners.pods_of(whole) if self.key_of(pod).lone]
        return lone or self.members_under(whole)

    def workload_of(self, pod: Pod) -> Group | None:
        """The Job or the set that its user has made."""
        if top := self.owners.top_of(pod):
            return top
        for key in pod.groups:
            if key.dialect == LEADER_WORKER_SET.resource and (group := self.get(key)):
                return group
        if (owner := pod.owner) and owner.kind == STATEFUL_SET.name:
            key = GroupKey(STATEFUL_SET.resource, pod.namespace, owner.name)
            return Group(key=key, kind=STATEFUL_SET, uid=owner.uid, created=math.inf)
        return None

    def workloads_of(self, pods: Iterable[Pod]) -> list[Group]:
        one_each = {(pod.namespace, pod.owner): pod for pod in pods if pod.owner}.values()
        return list({x.object_key: x for x in map(self.workload_of, one_each) if x}.values())

    def tree(self, root: GroupKey) -> Iterator[tuple[GroupKey, int]]:
        """The root and all below it, each with its depth. The root's is 1."""
        pending = [(root, 1)]
        while pending:
            key, depth = pending.pop()
            yield key, depth
            if below := self._children.get(key):
                pending += ((child, depth + 1) for child in sorted(below - {root}, reverse=True))


class GroupIndex(Groups):
    def set_group(self, key: GroupKey, group: Group | None, relink: bool) -> set[GroupKey]:
        """Returns the others that it changes: its replicas, and those that members move to."""
        old = self._groups.get(key)
        relinked = list(self._linked.get(key.definition, {}).values()) if relink else []
        affected = {self.remove_pod(pod) for pod in relinked}
        self.owners.replace(old, group)
        if old and old.parent:
            self._children[old.parent].remove(key)
            if not self._children[old.parent]:
                del self._children[old.parent]
        if group is None:
            self._groups.pop(key, None)
        else:
            self._groups[key] = group
            if group.parent:
                self._children.setdefault(group.parent, set()).add(key)
        return affected | {self.add_pod(pod) for pod in relinked}

    def add_pod(self, pod: Pod) -> GroupKey:
        key = self.key_of(pod)
        if pod.unbound or not key.lone:
            self._members.setdefault(key, {})[pod.key] = pod
        for link in pod.groups + pod.other_links:
            self._linked.setdefault(link.definition, {})[pod.key] = pod
        if job := job_key(pod):
            self.owners.add_pod(job, pod)
            if not key.lone:
                self._jobs_in.setdefault(key, Counter())[job] += 1
        return key

    def remove_pod(self, pod: Pod) -> GroupKey:
        key = self.key_of(pod)
        _discard(self._members, key, pod)
        for link in pod.groups + pod.other_links:
            _discard(self._linked, link.definition, pod)
        if job := job_key(pod):
            self.owners.remove_pod(job, pod)
            if jobs := self._jobs_in.get(key):
                jobs[job] -= 1
                if not jobs[job]:
                    del jobs[job]
                if not jobs:
                    del self._jobs_in[key]
        return key


def _asks_for_nothing(group: Group | None) -> bool:
    if not (group and group.made_by) or (group.minimum or 1) > 1:
        return False
    own_topology = group.topology and group.made_by.dialect not in _SETS
    return not (own_topology or group.unsupported or group.problem)


def _discard(index: dict[GroupKey, dict[str, Pod]], key: GroupKey, pod: Pod) -> None:
    if (pods := index.get(key)) is not None:
        pods.pop(pod.key, None)
        if not pods:
            del index[key]
