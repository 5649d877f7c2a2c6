"""Who is in a group, how many more must start, and whether it is ready for a cycle."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from gangline.engine.cache.cache import Cache
from gangline.engine.cache.limits import MAX_GROUPS, exceeded_limit, past_limit
from gangline.engine.cache.resource_quotas import refusal
from gangline.engine.decisions import Reason, Waiting
from gangline.model.groups import Group, GroupKey
from gangline.model.kinds import JOB_SET
from gangline.model.pods import Pod
from gangline.state.cluster import ClusterState
from gangline.state.groups import MAX_DEPTH
from gangline.state.runs import finished_among, is_first, of_this_run

_KINDS = {
    "compositepodgroups": "CompositePodGroup",
    "workloads": "Workload",
    "jobs": "Job",
    "jobsets": "JobSet",
    "leaderworkersets": "LeaderWorkerSet",
}
_MAX_MISSING = 100_000


@dataclass(slots=True, eq=False)
class Membership:
    group: Group
    children: list["Membership"] = field(default_factory=list)
    waiting: list[Pod] = field(default_factory=list)
    placed: list[Pod] = field(default_factory=list)
    """They are bound or assumed. A terminating pod still takes room, but is no member."""
    gated: int = 0
    succeeded: list[Pod] = field(default_factory=list)
    failed: int = 0
    outdated: int = 0
    """How many pods of an earlier run still wait."""
    to_follow: int = 0
    """How many members its controller makes only once the first pod has started."""

    @property
    def minimum(self) -> int:
        return self.group.minimum or 1

    @property
    def need(self) -> int:
        """How many waiting members must start together."""
        done = max(finished_among(self.group, self.succeeded), self.group.finished)
        lacking = (
            self.minimum
            - self.to_follow
            - len(self.placed)
            - (done if done and self._carries_on else 0)
        )
        return max(lacking, sum(self.role_needs.values()) if self.group.roles else 0)

    @property
    def role_needs(self) -> dict[str, int]:
        if not self.group.roles:
            return {}
        have = Counter(
            pod.role for pod in self.placed + (self.succeeded if self._carries_on else [])
        )
        return {role: count - have[role] for role, count in self.group.roles if count > have[role]}

    @property
    def lone_leader(self) -> Pod | None:
        """The first pod of a gang that it leads, while it is the only one on a node."""
        alone = self.group.first_pod_leads and len(self.placed) == 1 and is_first(self.placed[0])
        return self.placed[0] if alone else None

    @property
    def missing_role(self) -> str:
        if not self.group.roles:
            return ""
        waiting = Counter(pod.role for pod in self.waiting)
        return next((role for role, need in self.role_needs.items() if waiting[role] < need), "")

    @property
    def _carries_on(self) -> bool:
        """A gang that restarts from nothing starts anew, and what it finished does not count."""
        return bool(self.placed) or len(self.waiting) < self.minimum

    @property
    def ready(self) -> bool:
        if self.group.composite:
            return sum(child.ready for child in self.children) >= self.minimum
        return len(self.waiting) >= self.need and not self.missing_role

    @property
    def missing(self) -> list[Pod]:
        """For each member that it needs and that does not exist, a waiting one that is like it."""
        count = self.need - len(self.waiting) - self.gated
        return self.waiting[-1:] * min(count, _MAX_MISSING)

    @property
    def started(self) -> bool:
        if self.group.composite:
            return sum(child.started for child in self.children) >= self.minimum
        return self.need == 0

    @property
    def fewest(self) -> int:
        """The fewest pods with which it could start, whether or not they exist."""
        if self.group.composite:
            return sum(sorted(child.fewest for child in self.children)[: self.minimum])
        return self.minimum

    def walk(self) -> Iterator["Membership"]:
        yield self
        for child in self.children:
            yield from child.walk()


def membership_of(group: Group, cluster: ClusterState, depth: int = 1) -> Membership:
    """It stops at the greatest valid depth, however deep a tenant has made the tree."""
    groups = cluster.groups
    if group.kind == JOB_SET and (done := sum(x.finished for x in groups.jobs_in(group.key))):
        # The set's status counts only whole Jobs.
        group = replace(group, finished=group.finished + done)
    membership = Membership(group)
    if group.composite and depth < MAX_DEPTH:
        children = groups.children(group.key)
        membership.children = [membership_of(each, cluster, depth + 1) for each in children]
    current = of_this_run(group, everyone := groups.members(group.key))
    if len(current) < len(everyone):
        membership.outdated = sum(x.unbound for x in everyone) - sum(x.unbound for x in current)
    for pod in current:
        if pod.phase == "Succeeded":
            membership.succeeded.append(pod)
        elif pod.phase == "Failed":
            membership.failed += 1
        elif pod.terminating:
            continue
        elif pod.key in cluster.placed:
            membership.placed.append(pod)
        elif pod.gated:
            membership.gated += 1
        else:
            membership.waiting.append(pod)
    present = membership.waiting + membership.placed if group.first_pod_leads else ()
    if (
        len(present) == 1
        and is_first(present[0])
        and not (membership.gated or membership.succeeded)
    ):
        membership.to_follow = membership.minimum - 1
    return membership


def assemble(root: GroupKey, cache: Cache) -> Membership | Waiting:
    """The tree under `root` if it is ready to be placed, or else what it waits for."""
    groups, cluster = cache.groups, cache.cluster
    group = groups.get(root)
    if group is None:
        kind = _KINDS.get(root.dialect.partition(".")[0], "PodGroup")
        known = root.dialect in cache.dialects
        why = "does not exist" if known else "is of a kind that is not served, or may not be read"
        message = f"waiting for {kind} {root.name} ({root.dialect}), which {why}"
        return Waiting(Reason.WAITING_FOR_GROUP, message)
    if problem := groups.lineage(root).problem:
        return Waiting(Reason.INVALID, f"{group} is invalid: {problem}")
    if group.composite and any(depth > MAX_DEPTH for _, depth in groups.tree(root)):
        return Waiting(Reason.INVALID, f"{group} is invalid: its tree is over {MAX_DEPTH} deep")
    if group.composite and (size := sum(1 for _ in groups.tree(root)) - 1) > MAX_GROUPS:
        excess = past_limit(size, MAX_GROUPS, "groups below it")
        return Waiting(Reason.UNSUPPORTED, f"{group} {excess}")
    membership = membership_of(group, cluster)
    for each in membership.walk() if cache.doubtful else ():
        if (dialect := each.group.key.dialect) in cache.doubtful:
            message = f"{each.group} may have changed, and {dialect} cannot be read"
            return Waiting(Reason.WAITING_FOR_GROUP, message)
    placed = (pod for each in membership.walk() for pod in each.placed)
    if cache.evicting and any(pod.uid in cache.evicting for pod in placed):
        # They would count towards the minimum until the watch shows that they are leaving.
        return Waiting(Reason.WAITING_FOR_MEMBERS, "waiting for members: some are being evicted")
    return _objection(membership, cache) or membership


def _objection(root: Membership, cache: Cache) -> Waiting | None:
    schedulers: set[str] = set()
    for membership in root.walk():
        if problem := membership.group.problem:
            return Waiting(Reason.INVALID, f"{membership.group} is invalid: {problem}")
        if owner := membership.group.awaits:
            return Waiting(Reason.WAITING_FOR_GROUP, f"waiting for {owner}, which made its group")
        if membership.group.deleting:
            return Waiting(Reason.WAITING_FOR_GROUP, f"{membership.group} is being deleted")
        if spec := membership.group.unfilled:
            named = spec["podGroupTemplateRef"]["workload"]
            template = (
                f"template {named['podGroupTemplateName']} of Workload {named['workloadName']}"
            )
            message = f"waiting for {template}, which is missing or could not be copied"
            return Waiting(Reason.WAITING_FOR_TEMPLATE, message)
        if rule := membership.group.unsupported:
            message = f"{membership.group} uses {rule}, which Gangline cannot evaluate"
            return Waiting(Reason.UNSUPPORTED, message)
        schedulers.update([pod.scheduler for pod in membership.waiting + membership.placed])
    if len(schedulers) > 1:
        names = ", ".join(sorted(schedulers))
        return Waiting(Reason.ERROR, f"members disagree on spec.schedulerName: {names}")
    if excess := exceeded_limit([pod for each in root.walk() for pod in each.waiting]):
        return Waiting(Reason.UNSUPPORTED, f"{root.group} {excess}")
    if root.outdated and not root.waiting:
        return Waiting(Reason.WAITING_FOR_MEMBERS, "its waiting pods are of an earlier run")
    if not root.ready:
        message = f"waiting for members: {shortage(root)}{_never_coming(root, cache)}"
        return Waiting(Reason.WAITING_FOR_MEMBERS, message)
    return None


def _never_coming(root: Membership, cache: Cache) -> str:
    if cache.resource_quotas and (allowance := cache.resource_quotas.refusing(root.missing[:1])):
        return f". {refusal(allowance, root.missing)}"
    for pod in (pod for membership in root.walk() for pod in membership.waiting):
        owner = pod.owner if pod.owner and pod.owner.kind == "StatefulSet" else None
        if owner and f"{pod.namespace}/{owner.name}" in cache.ordered_sets:
            return (
                f". StatefulSet {owner.name} is OrderedReady, so it creates no more until this one "
                "runs, and can never reach the minimum: set podManagementPolicy to Parallel"
            )
    return ""


def shortage(membership: Membership) -> str:
    """What a group that is not ready lacks."""
    if membership.group.composite:
        late = next((child for child in membership.children if not child.ready), None)
        ready = sum(child.ready for child in membership.children)
        detail = f"; {late.group}: {shortage(late)}" if late else ""
        return f"{ready} of {membership.minimum} groups are complete{detail}"
    if role := membership.missing_role:
        return f"too few pods of the task {role} exist"
    present = membership.minimum - membership.need + len(membership.waiting)
    if membership.gated:
        gated = f"{membership.gated} more held by gates"
        return f"{present} of {membership.minimum} pods are ready, {gated}"
    return f"{present} of {membership.minimum} pods exist"
