"""Follows the gangs that run below their minimum, and says when one must be released."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from gangline.config import BindingConfig
from gangline.engine.cache.cache import Cache
from gangline.engine.decisions import Placement, Plan, Reason, Release, Waiting
from gangline.engine.events import GroupChanged
from gangline.engine.jobs.safety import loss_from_deleting
from gangline.engine.jobs.suspension import loss_from_evicting
from gangline.engine.precedence.order import QueuedGroup
from gangline.engine.recovery import releases
from gangline.engine.recovery.evidence import Evidence, HalfStart
from gangline.engine.recovery.leaders import lone_leader
from gangline.engine.recovery.parts import Part, is_stranded, short_parts
from gangline.engine.recovery.rollouts import excused_until
from gangline.model.attempts import DEGRADED, Attempt
from gangline.model.groups import Group, GroupKey
from gangline.model.pods import Pod

_RETRY_SECONDS = 1.0
_MAX_RETRY_SECONDS = 8.0
# The obstacle to a release can be in a Job, whose changes do not lead to a review.
_OBSTACLE_RECHECK_SECONDS = 30
_FIRST_BACKOFF_SECONDS = 5
_MAX_BACKOFF_SECONDS = 300
# A gang can be bound in full and be rejected again, so its backoff is remembered this long.
_PROBATION_SECONDS = 900


@dataclass(slots=True)
class GangRecovery:
    """What is known about one tree, beyond what its pods show."""

    uid: str
    evidence: Evidence
    parts: list[Part] = field(default_factory=list)
    half_starts: list[HalfStart] = field(default_factory=list)
    lost: list[Pod] = field(default_factory=list)
    """The members of those parts that are on unreachable nodes."""
    excused_until: float | None = None
    """While it lacks members: until when that may be a rolling update."""
    destinations: Sequence[Placement] = ()
    """Where it can run whole, if it is to be moved there now."""
    short_since: float = math.inf
    """Since when the tree as a whole has been running below its minimum."""
    release: Release | None = None
    due: float = math.inf
    obstacle: str = ""
    """Why pods that should be released will not be."""
    overdue: bool = False
    releasing: bool = False
    begun: bool = False
    """Whether its last release left pods marked or deleted. If not, it can still be repaired."""
    retry_at: float = -math.inf
    retry_pause: float = _RETRY_SECONDS
    backoff: float = 0
    """How long it was kept waiting after its last release."""
    backoff_until: float = -math.inf

    @property
    def half_started(self) -> Attempt | None:
        return self.half_starts[0].attempt if self.half_starts else None


class Recovery:
    def __init__(self, cache: Cache, config: BindingConfig) -> None:
        self.gangs: dict[GroupKey, GangRecovery] = {}
        self._cache = cache
        self._config = config
        self._review_at: dict[GroupKey, float] = {}
        self._took_over_at = math.inf

    def next_due(self) -> float:
        return min(self._review_at.values(), default=math.inf)

    def repair_of(self, root: GroupKey) -> Attempt | None:
        gang = self.gangs.get(root)
        return gang.half_started if gang else None

    def about(self, queued: QueuedGroup, now: float) -> QueuedGroup:
        """The group, with what its recovery means for its cycles."""
        if (gang := self.gangs.get(queued.key)) is None:
            return queued
        urgent = any(now < each.deadline for each in gang.half_starts)
        return replace(queued, urgent=urgent, may_move=self._may_move(queued.key))

    def lost(self, root: GroupKey) -> Sequence[Pod]:
        return self.gangs[root].lost if root in self.gangs else ()

    def _may_move(self, root: GroupKey) -> bool:
        release = self.gangs[root].release if root in self.gangs else None
        return bool(release and release.reason == DEGRADED and not release.resumed)

    def move(self, root: GroupKey, destinations: Sequence[Placement], now: float) -> None:
        """It cannot be mended where it is, so its release need not wait."""
        if self._may_move(root) and now >= self.gangs[root].retry_at:
            self.gangs[root].destinations, self._review_at[root] = destinations, now

    def overdue(self, root: GroupKey) -> bool:
        """Whether a release is waiting for the tree's plan to be given up."""
        return root in self.gangs and self.gangs[root].overdue

    def was_released(self, root: GroupKey) -> bool:
        return root in self.gangs and self.gangs[root].backoff > 0

    def objection(self, root: GroupKey, now: float) -> Waiting | None:
        """Why nothing may be bound for this tree now."""
        gang = self.gangs.get(root)
        if gang and (gang.releasing or (gang.release and gang.begun and now < gang.retry_at)):
            retry_at = max(gang.retry_at, now + _RETRY_SECONDS)
            return Waiting(Reason.RELEASED, "its pods are being released", retry_at=retry_at)
        if gang and now < gang.backoff_until:
            message = "its pods were released because it could not run whole, and it is backing off"
            return Waiting(Reason.RELEASED, message, retry_at=gang.backoff_until)
        return None

    def attempt_ended(
        self, plan: Plan, attempt: Attempt, unbound: Collection[Pod], now: float
    ) -> None:
        failed = {pod.key for pod in unbound}
        lost = [
            pod
            for pod, _ in plan.placements
            if pod.key in failed
            or not self._cache.is_placed(pod)
            or self._cache.pods[pod.key].terminating
        ]
        if lost and len(failed) < len(plan.placements):
            gang = self.gangs[plan.group.key] = self._recovery_of(plan.group)
            gang.evidence.saw_loss(attempt, lost, now)

    def review(self, root: GroupKey, now: float) -> None:
        """Call this after a change to the tree, while none of its binds is under way."""
        groups = self._cache.groups
        self._took_over_at = min(self._took_over_at, now)
        self._review_at.pop(root, None)
        group = groups.get(root)
        in_charge = group and groups.lineage(root).root == root
        members = list(groups.members_under(root)) if in_charge else []
        ours = root in self.gangs or any(pod.node and self._cache.owns(pod) for pod in members)
        if not (group and in_charge and ours):
            self.gangs.pop(root, None)
            return
        gang = self.gangs[root] = self._recovery_of(group)
        leader = lone_leader(group, self._cache)
        gang.parts = [] if leader and now < leader.deadline else short_parts(group, self._cache)
        gang.half_starts = gang.evidence.weigh(group, members, gang.parts, now)
        gang.half_starts += map(leader.half_start, gang.parts) if leader else ()
        lacking = (pod for part in gang.parts for pod in part.members.values())
        gang.lost = [x for x in lacking if x.holds_room and x.node in self._cache.unreachable]
        self._excuse_rollout(gang, members, now)
        gang.short_since = self._short_since(gang, group, members, now)
        self._choose_release(gang, group, members, now)
        if now > gang.backoff_until + _PROBATION_SECONDS and not gang.parts:
            gang.backoff = 0
        # A half-started gang stops being urgent at its deadline, even if it is not released.
        times = [gang.due, *(each.deadline for each in gang.half_starts if each.deadline > now)]
        times += [leader.deadline] if leader and leader.deadline > now else []
        times += [now + _OBSTACLE_RECHECK_SECONDS] if gang.obstacle or gang.lost else []
        times += [gang.excused_until] if gang.excused_until and gang.excused_until > now else []
        if min(times) < math.inf and not gang.releasing:
            self._review_at[root] = min(times)
        elif not (gang.parts or gang.evidence or gang.releasing or gang.backoff):
            del self.gangs[root]

    def next_release(self, now: float, busy: Callable[[GroupKey], bool]) -> Release | None:
        for root in [root for root, time in self._review_at.items() if time <= now]:
            if busy(root):
                self.gangs[root].overdue = self.gangs[root].due <= now
                self._review_at[root] = now + _RETRY_SECONDS
                continue
            self.review(root, now)
            self._cache.events.publish(GroupChanged(root))
            if (gang := self.gangs.get(root)) and gang.due <= now and not gang.releasing:
                del self._review_at[root]
                gang.releasing = True
                assert gang.release
                stranded = (x.node for x in gang.release.members if is_stranded(x, self._cache))
                gang.release.missing_nodes, gang.destinations = frozenset(stranded), ()
                return gang.release
        return None

    def released(self, release: Release, deleted: int, begun: bool, now: float) -> None:
        """A release has been carried out. Any pods that it left are tried again."""
        gang = self.gangs.get(release.group.key)
        if gang is None or gang.uid != release.group.uid:
            return
        gang.releasing, gang.begun, gang.retry_at = False, begun, now + gang.retry_pause
        gang.retry_pause = (
            _RETRY_SECONDS if deleted else min(2 * gang.retry_pause, _MAX_RETRY_SECONDS)
        )
        # Nothing is bound during a backoff, so what is deleted then belongs to the same release.
        if deleted and now >= gang.backoff_until and not release.destinations:
            gang.backoff = min(2 * gang.backoff or _FIRST_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS)
            gang.backoff_until = now + gang.backoff

    def _recovery_of(self, group: Group) -> GangRecovery:
        gang = self.gangs.get(group.key)
        if gang and gang.uid == group.uid:
            return gang
        return GangRecovery(group.uid, Evidence(self._cache, self._config.release_after_seconds))

    @staticmethod
    def _excuse_rollout(gang: GangRecovery, members: Sequence[Pod], now: float) -> None:
        before, gang.excused_until = gang.excused_until, None
        if gang.parts:
            troubled = gang.lost or gang.half_starts
            gang.excused_until = -math.inf if troubled else excused_until(members, before, now)
            if now < gang.excused_until:
                gang.parts = []

    def _short_since(
        self, gang: GangRecovery, root: Group, members: Sequence[Pod], now: float
    ) -> float:
        if not (gang.parts and gang.parts[0].group is root):
            return math.inf
        shown = self._cache.groups.get(root.mirror) if root.mirror else root
        if shown is None or now > self._took_over_at:
            return min(gang.short_since, now)
        # A predecessor's condition may be stale. A gang that was bound later was whole until then.
        starts = [pod.attempt.started for pod in members if pod.attempt and pod.live]
        return min(gang.short_since, now, max([shown.degraded_since, *starts]))

    def _choose_release(
        self, gang: GangRecovery, root: Group, members: Sequence[Pod], now: float
    ) -> None:
        options = releases.upcoming(root, gang.parts, gang.half_starts, gang.short_since)
        if rest := releases.begun(root, members, gang.parts):
            options.insert(0, (now, rest))
        gang.release, gang.due, gang.obstacle, gang.overdue = None, math.inf, "", False
        destinations, gang.destinations = gang.destinations, ()
        binding = any(pod.key in self._cache.assumed for pod in members)
        for due, release in options:
            if release.reason == DEGRADED and not (release.pods or binding):
                continue
            if obstacle := self._obstacle_to(release):
                gang.obstacle = gang.obstacle or obstacle
                continue
            # A release has no pods until the watch has shown their binds.
            earliest = gang.retry_at if release.pods else now + _RETRY_SECONDS
            if destinations and release.reason == DEGRADED and not release.resumed:
                due, release.destinations = now, list(destinations)
                gang.destinations = destinations
            gang.release, gang.due, gang.obstacle = release, max(due, earliest), ""
            return

    def _obstacle_to(self, release: Release) -> str:
        if not all(map(self._cache.owns, release.pods)):
            return "some of them are another scheduler's"
        if self._cache.many_nodes_failed and not release.resumed:
            return "so many nodes are unreachable that the fault may be the network's"
        if self._config.release_even_if_work_is_lost:
            return ""
        loss = loss_from_evicting(release.pods, self._cache)
        # Once all pods are marked, our own deletions may be what has used up the Job's budget.
        if loss and all(pod.released for pod in release.pods):
            return ""
        release.loss = loss_from_deleting(release.pods, self._cache.groups)
        return loss
