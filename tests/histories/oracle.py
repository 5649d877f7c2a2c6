"""Who waits, who goes first, who may be evicted and what fits, worked out by brute force."""

from collections import defaultdict
from typing import NamedTuple

from tests.histories.history import NODE_GPUS, RIVAL
from tests.histories.record import Pod


class Group(NamedTuple):
    """The live members of a group, or a lone pod."""

    name: str
    waiting: list[Pod]
    bound: list[Pod]

    @property
    def work(self):
        return (self.waiting or self.bound)[0].work

    @property
    def short(self):
        """How many members it lacks for its minimum."""
        return max(0, (self.work.minimum or 0) - len(self.bound))

    @property
    def priority(self):
        lowest = min(pod.priority for pod in self.waiting + self.bound)
        return lowest if self.work.stated is None else min(lowest, self.work.stated)

    @property
    def position(self):
        broken = bool(self.bound and self.short)
        optional = bool(self.work.minimum and not self.short)
        return (-self.priority, not broken, optional, min(pod.created for pod in self.waiting))

    def priority_as_victim(self, pod):
        work, highest = self.work, max(each.priority for each in self.bound)
        if work.stated is None:
            return highest if work.whole else pod.priority
        return max(work.stated, highest) if work.dialect == "native" else work.stated

    def fits(self, free, count=None):
        """Whether so many more members fit. By default it is those that it needs, or else one."""
        count = count or self.short or 1
        if len(self.waiting) < count:
            return False
        sizes = sorted(pod.gpus for pod in self.waiting)[:count][::-1]
        if not self.work.rack_bound:
            return _packs(sizes, list(free.values()))
        racks = {_rack(pod.node) for pod in self.bound}
        return len(racks) < 2 and any(
            _packs(sizes, [room for node, room in free.items() if _rack(node) == rack])
            for rack in racks or set(map(_rack, free))
        )


def groups_in(state):
    groups = {}
    for pod in state.pods.values():
        if pod.live:
            group = groups.get(pod.group) or groups.setdefault(pod.group, Group(pod.group, [], []))
            (group.bound if pod.node else group.waiting).append(pod)
    for group in groups.values():
        leaders = [pod for pod in group.waiting if pod.leads]
        if leaders:
            # Its workers count as waiting with it, and those of the last leader do not count.
            ranks = range(1, len(group.work.gpus))
            workers = [leaders[0]._replace(name=f"{leaders[0].name}+{x}") for x in ranks]
            groups[group.name] = Group(group.name, leaders + workers, [])
    return groups


def waiting_in(state):
    groups = groups_in(state).values()
    return [group for group in groups if group.waiting and group.work.scheduler != RIVAL]


def free_in(state, without=(), taken=()):
    """The GPUs that each usable node has left, if some pods had gone and others had come."""
    used = defaultdict(int)
    for pod in state.pods.values():
        if pod.name not in without:
            used[pod.node] += pod.gpus
    for node, gpus in taken:
        used[node] += gpus
    return {node: NODE_GPUS - used[node] for node in state.usable}


def _rack(node):
    return int(node[1:]) // 2


def _packs(sizes, rooms):
    return not sizes or any(
        _packs(sizes[1:], [*rooms[:at], room - sizes[0], *rooms[at + 1 :]])
        for at, room in enumerate(rooms)
        if room >= sizes[0] and room not in rooms[:at]
    )
