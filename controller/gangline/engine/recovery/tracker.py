"""Follows the gangs that run below their minimum, and says when one must be released."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

from gangline.config import BindingConfig
from gangline.engine.cache.cache import Store
from gangline.engine.decisions import Plan, Reason, Release, Waiting
from gangline.engine.recovery import releases
from gangline.engine.recovery.evidence import Evidence, HalfStart
from gangline.engine.recovery.parts import Part, short_parts
from gangline.engine.recovery.safety import loss_from_deleting
from gangline.model.attempts import Attempt
from gangline.model.groups import Group, GroupKey
from gangline.model.pods import Pod

_RETRY_SECONDS = 1.0
_MAX_RETRY_SECONDS = 8.0
# What stands in a release's way can lie outside the tree, in a Job.
_OBSTACLE_RECHECK_SECONDS = 30
_FIRST_BACKOFF_SECONDS = 5
_MAX_BACKOFF_SECONDS = 300
# A gang can be bound in full and then be rejected again, so its record is not wiped at once.
_PROBATION_SECONDS = 900


@dataclass(slots=True)
class Case:
    """What is known about one tree, beyond what its pods show."""

    uid: str
    evidence: Evidence
    parts: list[Part] = field(default_factory=list)
    half_starts: list[HalfStart] = field(default_factory=list)
    short_since: float = math.inf
    """Since when the tree as a whole has been running below its minimum."""
    release: Release | None = None
    due: float = math.inf
    obstacle: str = ""
    """Why pods that should be released will not be."""
    overdue: bool = False
    releasing: bool = False
    retry_at: float = -math.inf
    retry_pause: float = _RETRY_SECONDS
    backoff: float = 0
    """How long it was kept waiting after its last release."""
    backoff_until: float = -math.inf

    @property
    def half_started(self) -> Attempt | None:
        return self.half_starts[0].attempt if self.half_starts else None


class Recovery:
    def __init__(self, store: Store, config: BindingConfig, owns: Callable[[Pod], bool]) -> None:
        self.cases: dict[GroupKey, Case] = {}
        self._store = store
        self._config = config
        self._owns = owns
        self._review_at: dict[GroupKey, float] = {}
        self._took_over_at = math.inf

    def next_due(self) -> float:
        return min(self._review_at.values(), default=math.inf)

    def repair_of(self, root: GroupKey) -> Attempt | None:
        case = self.cases.get(root)
        return case.half_started if case else None

    def urgent(self, root: GroupKey, now: float) -> bool:
        case = self.cases.get(root)
        return case is not None and any(now < each.deadline for each in case.half_starts)

    def overdue(self, root: GroupKey) -> bool:
        """Whether a release is waiting for the tree's plan to be given up."""
        return root in self.cases and self.cases[root].overdue

    def was_released(self, root: GroupKey) -> bool:
        return root in self.cases and self.cases[root].backoff > 0

    def objection(self, root: GroupKey, now: float) -> Waiting | None:
        """Why nothing may be bound for this tree now."""
        case = self.cases.get(root)
        if case and (case.releasing or (case.release and now < case.retry_at)):
            retry_at = max(case.retry_at, now + _RETRY_SECONDS)
            return Waiting(Reason.RELEASED, "its pods are being released", retry_at=retry_at)
        if case and now < case.backoff_until:
            message = "its pods were released because it could not run whole, and it is backing off"
            return Waiting(Reason.RELEASED, message, retry_at=case.backoff_until)
        return None

    def attempt_ended(
        self, plan: Plan, attempt: Attempt, bound: Collection[str], now: float
    ) -> None:
        """`bound` has the keys of the pods whose binds landed."""
        lost = [
            pod
            for pod, _ in plan.placements
            if pod.key not in bound
            or not self._store.is_placed(pod)
            or self._store.pods[pod.key].terminating
        ]
        if bound and lost:
            case = self.cases[plan.group.key] = self._case_of(plan.group)
            case.evidence.saw_loss(attempt, lost, now)

    def misleading(self, root: GroupKey) -> Iterable[tuple[Pod, str]]:
        """Pods that a successor would take as evidence against completed attempts, with the ids."""
        return self.cases[root].evidence.unrecorded_excuses() if root in self.cases else ()

    def review(self, root: GroupKey, now: float) -> None:
        """After a change to the tree, while none of its binds is under way."""
        groups = self._store.groups
        self._took_over_at = min(self._took_over_at, now)
        self._review_at.pop(root, None)
        group = groups.get(root)
        in_charge = group and groups.lineage(root).root == root
        members = list(groups.members_under(root)) if in_charge else []
        ours = root in self.cases or any(pod.node and self._owns(pod) for pod in members)
        if not (group and in_charge and ours):
            self.cases.pop(root, None)
            return
        case = self.cases[root] = self._case_of(group)
        case.parts = short_parts(group, self._store)
        case.half_starts = case.evidence.weigh(group, members, case.parts, now)
        case.short_since = self._short_since(case, group, members, now)
        self._choose_release(case, group, members, now)
        if now > case.backoff_until + _PROBATION_SECONDS and not case.parts:
            case.backoff = 0
        # With a deadline its precedence ends, whether or not it is released.
        times = [case.due, *(each.deadline for each in case.half_starts if each.deadline > now)]
        times += [now + _OBSTACLE_RECHECK_SECONDS] if case.obstacle else []
        if min(times) < math.inf and not case.releasing:
            self._review_at[root] = min(times)
        elif not (case.parts or case.evidence or case.releasing or case.backoff):
            del self.cases[root]

    def next_release(self, now: float, busy: Callable[[GroupKey], bool]) -> Release | None:
        for root in [root for root, time in self._review_at.items() if time <= now]:
            if busy(root):
                self.cases[root].overdue = self.cases[root].due <= now
                self._review_at[root] = now + _RETRY_SECONDS
                continue
            self.review(root, now)
            self._store.to_requeue[root] = self._store.to_report[root] = None
            if (case := self.cases.get(root)) and case.due <= now and not case.releasing:
                del self._review_at[root]
                case.releasing = True
                return case.release
        return None

    def released(self, release: Release, deleted: int, now: float) -> None:
        """Whatever is left of it is tried again."""
        case = self.cases.get(release.group.key)
        if case is None or case.uid != release.group.uid:
            return
        case.releasing, case.retry_at = False, now + case.retry_pause
        case.retry_pause = (
            _RETRY_SECONDS if deleted else min(2 * case.retry_pause, _MAX_RETRY_SECONDS)
        )
        # Nothing is bound during a backoff, so what is deleted then belongs to the same release.
        if deleted and now >= case.backoff_until:
            case.backoff = min(2 * case.backoff or _FIRST_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS)
            case.backoff_until = now + case.backoff

    def _case_of(self, group: Group) -> Case:
        case = self.cases.get(group.key)
        if case and case.uid == group.uid:
            return case
        return Case(group.uid, Evidence(self._store, self._config.release_after_seconds))

    def _short_since(self, case: Case, root: Group, members: Sequence[Pod], now: float) -> float:
        if not (case.parts and case.parts[0].group is root):
            return math.inf
        shown = self._store.groups.get(root.mirror) if root.mirror else root
        if shown is None or now > self._took_over_at:
            return min(case.short_since, now)
        # A predecessor's condition can be out of date, and pods bound since then show that it is.
        starts = [pod.attempt.started for pod in members if pod.attempt and pod.live]
        return min(case.short_since, now, max([shown.degraded_since, *starts]))

    def _choose_release(self, case: Case, root: Group, members: Sequence[Pod], now: float) -> None:
        options = releases.upcoming(root, case.parts, case.half_starts, case.short_since)
        if rest := releases.begun(root, members, case.parts):
            options.insert(0, (now, rest))
        case.release, case.due, case.obstacle, case.overdue = None, math.inf, "", False
        for due, release in options:
            if obstacle := self._obstacle_to(release):
                case.obstacle = case.obstacle or obstacle
                continue
            # With no pods, the watch has yet to show their binds.
            earliest = case.retry_at if release.pods else now + _RETRY_SECONDS
            case.release, case.due, case.obstacle = release, max(due, earliest), ""
            return

    def _obstacle_to(self, release: Release) -> str:
        if not all(map(self._owns, release.pods)):
            return "some of them are another scheduler's"
        # Once all are marked, the deletions may have begun, and have used up a Job's budget.
        if self._config.release_even_if_work_is_lost or all(pod.released for pod in release.pods):
            return ""
        return loss_from_deleting(release.pods, self._store.groups)
