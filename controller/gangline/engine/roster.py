"""Who is in a group, how many more must start, and whether it is ready for a cycle."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from gangline.engine.outcomes import Reason, Waiting
from gangline.model.groups import Group, GroupKey
from gangline.model.pods import Pod
from gangline.state.cluster import ClusterState
from gangline.state.groups import MAX_DEPTH, GroupIndex


@dataclass(slots=True, eq=False)
class Roster:
    group: Group
    children: list["Roster"] = field(default_factory=list)
    waiting: list[Pod] = field(default_factory=list)
    seated: list[Pod] = field(default_factory=list)
    """Bound or assumed. A terminating member keeps its node, but not its seat."""
    gated: int = 0
    succeeded: int = 0

    @property
    def minimum(self) -> int:
        return self.group.minimum or 1

    @property
    def need(self) -> int:
        """How many waiting members must start together."""
        from_nothing = not self.seated and len(self.waiting) >= self.minimum
        return max(0, self.minimum - len(self.seated) - (0 if from_nothing else self.succeeded))

    @property
    def ready(self) -> bool:
        if self.group.composite:
            return sum(child.ready for child in self.children) >= self.minimum
        return len(self.waiting) >= self.need

    @property
    def started(self) -> bool:
        if self.group.composite:
            return sum(child.started for child in self.children) >= self.minimum
        return self.need == 0

    def walk(self) -> Iterator["Roster"]:
        yield self
        for child in self.children:
            yield from child.walk()


def call_roll(group: Group, groups: GroupIndex, cluster: ClusterState) -> Roster:
    roster = Roster(group)
    if group.composite:
        roster.children = [call_roll(each, groups, cluster) for each in groups.children(group.key)]
    for pod in groups.members(group.key):
        if pod.phase == "Succeeded":
            roster.succeeded += 1
        elif pod.terminating or pod.phase == "Failed":
            continue
        elif pod.key in cluster.placed:
            roster.seated.append(pod)
        elif pod.gated:
            roster.gated += 1
        else:
            roster.waiting.append(pod)
    return roster


def assemble(root: GroupKey, groups: GroupIndex, cluster: ClusterState) -> Roster | Waiting:
    """The tree under `root` if it is ready to be placed, or else what it waits for."""
    group = groups.get(root)
    if group is None:
        kind = "CompositePodGroup" if groups.children(root) else "PodGroup"
        message = f"waiting for {kind} {root.name} ({root.dialect}), which does not exist"
        return Waiting(Reason.WAITING_FOR_GROUP, message)
    if problem := groups.lineage(root).problem:
        return Waiting(Reason.INVALID, f"{group} is invalid: {problem}")
    if group.composite and any(depth > MAX_DEPTH for _, depth in groups.tree(root)):
        return Waiting(Reason.INVALID, f"{group} is invalid: its tree is over {MAX_DEPTH} deep")
    roster = call_roll(group, groups, cluster)
    return _objection(roster) or roster


def _objection(root: Roster) -> Waiting | None:
    schedulers: set[str] = set()
    for roster in root.walk():
        if problem := roster.group.problem:
            return Waiting(Reason.INVALID, f"{roster.group} is invalid: {problem}")
        if rule := roster.group.unsupported:
            message = f"{roster.group} uses {rule}, which Gangline cannot evaluate"
            return Waiting(Reason.UNSUPPORTED, message)
        schedulers.update([pod.scheduler for pod in roster.waiting + roster.seated])
    if len(schedulers) > 1:
        names = ", ".join(sorted(schedulers))
        return Waiting(Reason.ERROR, f"members disagree on spec.schedulerName: {names}")
    if not root.ready:
        return Waiting(Reason.WAITING_FOR_MEMBERS, f"waiting for members: {shortage(root)}")
    return None


def shortage(roster: Roster) -> str:
    """What a roster that is not ready lacks."""
    if roster.group.composite:
        late = next((child for child in roster.children if not child.ready), None)
        ready = sum(child.ready for child in roster.children)
        detail = f"; {late.group}: {shortage(late)}" if late else ""
        return f"{ready} of {roster.minimum} groups are complete{detail}"
    present = roster.minimum - roster.need + len(roster.waiting)
    if roster.gated:
        return f"{present} of {roster.minimum} pods are ready, {roster.gated} more held by gates"
    return f"{present} of {roster.minimum} pods exist"
