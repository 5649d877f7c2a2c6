"""Who is in a group, how many more must start, and whether it is ready for a cycle."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from gangline.engine.cache.cache import Store
from gangline.engine.decisions import Reason, Waiting
from gangline.model.groups import Group, GroupKey
from gangline.model.pods import Pod
from gangline.state.cluster import ClusterState
from gangline.state.groups import MAX_DEPTH, GroupIndex

_KINDS = {
    "compositepodgroups": "CompositePodGroup",
    "workloads": "Workload",
    "jobs": "Job",
    "jobsets": "JobSet",
    "leaderworkersets": "LeaderWorkerSet",
}


@dataclass(slots=True, eq=False)
class Roster:
    group: Group
    children: list["Roster"] = field(default_factory=list)
    waiting: list[Pod] = field(default_factory=list)
    seated: list[Pod] = field(default_factory=list)
    """Bound or assumed. A terminating member keeps its node, but not its seat."""
    gated: int = 0
    succeeded: list[Pod] = field(default_factory=list)
    failed: int = 0

    @property
    def minimum(self) -> int:
        return self.group.minimum or 1

    @property
    def need(self) -> int:
        """How many waiting members must start together."""
        done = max(len(self.succeeded), self.group.finished)
        lacking = self.minimum - len(self.seated) - (done if done and self._carries_on else 0)
        return max(lacking, sum(self.role_needs.values()) if self.group.roles else 0)

    @property
    def role_needs(self) -> dict[str, int]:
        if not self.group.roles:
            return {}
        have = Counter(
            pod.role for pod in self.seated + (self.succeeded if self._carries_on else [])
        )
        return {role: count - have[role] for role, count in self.group.roles if count > have[role]}

    @property
    def missing_role(self) -> str:
        if not self.group.roles:
            return ""
        waiting = Counter(pod.role for pod in self.waiting)
        return next((role for role, need in self.role_needs.items() if waiting[role] < need), "")

    @property
    def _carries_on(self) -> bool:
        """A gang that restarts from nothing starts anew, and what it finished does not count."""
        return bool(self.seated) or len(self.waiting) < self.minimum

    @property
    def ready(self) -> bool:
        if self.group.composite:
            return sum(child.ready for child in self.children) >= self.minimum
        return len(self.waiting) >= self.need and not self.missing_role

    @property
    def started(self) -> bool:
        if self.group.composite:
            return sum(child.started for child in self.children) >= self.minimum
        return self.need == 0

    def walk(self) -> Iterator["Roster"]:
        yield self
        for child in self.children:
            yield from child.walk()


def call_roll(group: Group, groups: GroupIndex, cluster: ClusterState, depth: int = 1) -> Roster:
    """It stops at the greatest valid depth, however deep a tenant has made the tree."""
    roster = Roster(group)
    if group.composite and depth < MAX_DEPTH:
        children = groups.children(group.key)
        roster.children = [call_roll(each, groups, cluster, depth + 1) for each in children]
    for pod in groups.members(group.key):
        if pod.phase == "Succeeded":
            roster.succeeded.append(pod)
        elif pod.phase == "Failed":
            roster.failed += 1
        elif pod.terminating:
            continue
        elif pod.key in cluster.placed:
            roster.seated.append(pod)
        elif pod.gated:
            roster.gated += 1
        else:
            roster.waiting.append(pod)
    return roster


def assemble(root: GroupKey, store: Store) -> Roster | Waiting:
    """The tree under `root` if it is ready to be placed, or else what it waits for."""
    groups, cluster = store.groups, store.cluster
    group = groups.get(root)
    if group is None:
        kind = _KINDS.get(root.dialect.partition(".")[0], "PodGroup")
        known = root.dialect in store.dialects
        why = "does not exist" if known else "is of a kind that is not served, or may not be read"
        message = f"waiting for {kind} {root.name} ({root.dialect}), which {why}"
        return Waiting(Reason.WAITING_FOR_GROUP, message)
    if problem := groups.lineage(root).problem:
        return Waiting(Reason.INVALID, f"{group} is invalid: {problem}")
    if group.composite and any(depth > MAX_DEPTH for _, depth in groups.tree(root)):
        return Waiting(Reason.INVALID, f"{group} is invalid: its tree is over {MAX_DEPTH} deep")
    roster = call_roll(group, groups, cluster)
    return _objection(roster, store.ordered_sets) or roster


def _objection(root: Roster, ordered_sets: Collection[str]) -> Waiting | None:
    schedulers: set[str] = set()
    for roster in root.walk():
        if problem := roster.group.problem:
            return Waiting(Reason.INVALID, f"{roster.group} is invalid: {problem}")
        if roster.group.deleting:
            return Waiting(Reason.WAITING_FOR_GROUP, f"{roster.group} is being deleted")
        if spec := roster.group.unfilled:
            named = spec["podGroupTemplateRef"]["workload"]
            template = (
                f"template {named['podGroupTemplateName']} of Workload {named['workloadName']}"
            )
            message = f"waiting for {template}, which is missing or could not be copied"
            return Waiting(Reason.WAITING_FOR_TEMPLATE, message)
        if rule := roster.group.unsupported:
            message = f"{roster.group} uses {rule}, which Gangline cannot evaluate"
            return Waiting(Reason.UNSUPPORTED, message)
        schedulers.update([pod.scheduler for pod in roster.waiting + roster.seated])
    if len(schedulers) > 1:
        names = ", ".join(sorted(schedulers))
        return Waiting(Reason.ERROR, f"members disagree on spec.schedulerName: {names}")
    if not root.ready:
        message = f"waiting for members: {shortage(root)}{_never_coming(root, ordered_sets)}"
        return Waiting(Reason.WAITING_FOR_MEMBERS, message)
    return None


def _never_coming(root: Roster, ordered_sets: Collection[str]) -> str:
    for pod in (pod for roster in root.walk() for pod in roster.waiting):
        owner = pod.owner
        if (
            owner
            and owner.kind == "StatefulSet"
            and f"{pod.namespace}/{owner.name}" in ordered_sets
        ):
            return (
                f". StatefulSet {owner.name} is OrderedReady, so it creates no more until this one "
                "runs, and can never reach the minimum: set podManagementPolicy to Parallel"
            )
    return ""


def shortage(roster: Roster) -> str:
    """What a roster that is not ready lacks."""
    if roster.group.composite:
        late = next((child for child in roster.children if not child.ready), None)
        ready = sum(child.ready for child in roster.children)
        detail = f"; {late.group}: {shortage(late)}" if late else ""
        return f"{ready} of {roster.minimum} groups are complete{detail}"
    if role := roster.missing_role:
        return f"too few pods of the task {role} exist"
    present = roster.minimum - roster.need + len(roster.waiting)
    if roster.gated:
        return f"{present} of {roster.minimum} pods are ready, {roster.gated} more held by gates"
    return f"{present} of {roster.minimum} pods exist"
