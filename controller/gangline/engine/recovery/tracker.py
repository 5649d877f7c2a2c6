"""Follows the gangs that run below their minimum, and says when one must be released."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from gangline.config import BindingConfig
from gangline.engine.outcomes import Reason, Release, Waiting
from gangline.engine.recovery.evidence import Record, is_stranded, records
from gangline.engine.recovery.safety import loss_from_deleting
from gangline.engine.roster import call_roll
from gangline.engine.store import Store
from gangline.model.attempts import DEGRADED, HALF_STARTED, RELEASE_AFTER, Attempt
from gangline.model.groups import Group, GroupKey
from gangline.model.pods import Pod

# A kubelet that restarts can reject pods that have run for days. Only early losses are evidence.
_EARLY_SECONDS = 300
_RETRY_SECONDS = 1.0
_FIRST_BACKOFF_SECONDS = 5
_MAX_BACKOFF_SECONDS = 300
# A gang can be bound in full and then be rejected again, so its record is not wiped at once.
_PROBATION_SECONDS = 900


@dataclass(slots=True)
class Case:
    """What is known about one tree, beyond what its pods show."""

    uid: str
    short_since: float = math.inf
    """Since when it has been running below its minimum."""
    half_started: Attempt | None = None
    due: float = math.inf
    """When it is to be released."""
    obstacle: str = ""
    """Why it is not released though it is due."""
    overdue: bool = False
    releasing: bool = False
    seen_unfinished: dict[str, Attempt] = field(default_factory=dict)
    """Attempts that we saw lose a member, which may have left no trace."""
    completed: set[str] = field(default_factory=set)
    releases: int = 0
    not_before: float = -math.inf


class Recovery:
    def __init__(self, store: Store, config: BindingConfig, owns: Callable[[Pod], bool]) -> None:
        self.cases: dict[GroupKey, Case] = {}
        self._store = store
        self._config = config
        self._owns = owns
        self._due: dict[GroupKey, float] = {}

    def next_due(self) -> float:
        return min(self._due.values(), default=math.inf)

    def repair_of(self, root: GroupKey) -> Attempt | None:
        case = self.cases.get(root)
        return case.half_started if case else None

    def urgent(self, root: GroupKey) -> bool:
        case = self.cases.get(root)
        return case is not None and case.half_started is not None and case.due < math.inf

    def overdue(self, root: GroupKey) -> bool:
        """Whether a release is waiting for the tree's plan to be given up."""
        return root in self.cases and self.cases[root].overdue

    def was_released(self, root: GroupKey) -> bool:
        return root in self.cases and self.cases[root].releases > 0

    def objection(self, root: GroupKey, now: float) -> Waiting | None:
        """Why nothing may be bound for this tree now."""
        case = self.cases.get(root)
        if case is None or not (case.releasing or now < case.not_before):
            return None
        retry_at = now + _RETRY_SECONDS if case.releasing else case.not_before
        message = "its pods were released because it could not start whole, and it is backing off"
        return Waiting(Reason.RELEASED, message, retry_at=retry_at)

    def attempt_failed(self, group: Group, attempt: Attempt) -> None:
        """We saw it bind some members and lose others."""
        self.cases.setdefault(group.key, Case(group.uid)).seen_unfinished[attempt.id] = attempt

    def misleading(self, root: GroupKey) -> Iterator[tuple[Pod, str]]:
        """Pods that a successor would take as evidence against a completed attempt, with its id."""
        if (case := self.cases.get(root)) and case.completed:
            for id_, record in records(self._members(root), case.uid, self._store).items():
                if id_ in case.completed:
                    yield from ((pod, id_) for pod in record.witnesses)

    def review(self, root: GroupKey, now: float) -> None:
        """After a change to the tree, while none of its binds is under way."""
        store, groups = self._store, self._store.groups
        group, case = groups.get(root), self.cases.get(root)
        members = self._members(root) if group and groups.lineage(root) == (root, "") else []
        if case and (group is None or group.uid != case.uid):
            case = None
        self._due.pop(root, None)
        self.cases.pop(root, None)
        if group is None or not (case or any(pod.node and self._owns(pod) for pod in members)):
            return
        case = case or Case(group.uid)
        seated = [pod for pod in members if pod.live and pod.key in store.cluster.placed]
        case.half_started, case.due, case.obstacle, case.overdue = None, math.inf, "", False
        if not seated:
            case.short_since, case.seen_unfinished, case.completed = math.inf, {}, set()
        elif call_roll(group, groups, store.cluster).started and not any(
            is_stranded(pod, store) for pod in seated
        ):
            self._note_complete(case, members, now)
        else:
            self._note_short(case, group, members, now)
        if seated and any(pod.released for pod in members):
            case.due = max(now, case.not_before) if self._unfinished(members) else case.due
        if case.due < math.inf and not case.releasing:
            self._due[root] = case.due
        if case != Case(group.uid):
            self.cases[root] = case

    def next_release(self, now: float, busy: Callable[[GroupKey], bool]) -> Release | None:
        for root in [root for root, due in self._due.items() if due <= now]:
            if busy(root):
                self.cases[root].overdue = True
                self._due[root] = now + _RETRY_SECONDS
                continue
            self.review(root, now)
            case = self.cases.get(root)
            # With the deadline its precedence ends, whether or not it is released.
            self._store.to_requeue[root] = self._store.to_report[root] = None
            if case and case.due <= now:
                self._due.pop(root, None)
                case.releasing = True
                return self._release(root, case, now)
        return None

    def released(self, release: Release, deleted: int, now: float) -> None:
        root = release.group.key
        if case := self.cases.get(root):
            case.releasing = False
            if deleted and not release.resumed:
                backoff = _FIRST_BACKOFF_SECONDS * 2 ** min(case.releases, 16)
                case.releases, case.not_before = (
                    case.releases + 1,
                    now + min(backoff, _MAX_BACKOFF_SECONDS),
                )
            case.not_before = max(case.not_before, now + _RETRY_SECONDS)

    def _note_complete(self, case: Case, members: Collection[Pod], now: float) -> None:
        case.short_since, case.seen_unfinished = math.inf, {}
        if now > case.not_before + _PROBATION_SECONDS:
            case.releases, case.not_before = 0, -math.inf
        if any(
            pod.rejected or (pod.unbound and pod.key not in self._store.assumed) for pod in members
        ):
            found = records(members, case.uid, self._store)
            case.completed = {id_ for id_, record in found.items() if record.witnesses}
        else:
            case.completed = set()

    def _note_short(self, case: Case, group: Group, members: Collection[Pod], now: float) -> None:
        shown = self._store.groups.get(group.mirror) if group.mirror else group
        since = shown.degraded_since if shown and case.short_since == math.inf else math.inf
        case.short_since = min(case.short_since, since, now)
        found = records(members, case.uid, self._store)
        # The watch may not show the binds of the attempt that we just saw fail.
        for id_, attempt in case.seen_unfinished.items():
            if any(pod.key in self._store.assumed for pod in members):
                found.setdefault(id_, Record(attempt))
        unfinished = [each for each in found.values() if self._is_half_started(case, each, now)]
        if unfinished:
            record = min(unfinished, key=lambda each: each.attempt.started)
            case.half_started = record.attempt
            case.due = (
                min(record.attempt.started, case.short_since) + self._config.release_after_seconds
            )
        after = group.annotations.get(RELEASE_AFTER, "")
        if after.isdecimal() and len(after) < 10:
            case.due = min(case.due, case.short_since + int(after))
        if case.due <= now:
            pods = self._to_release(case, members, now)[0]
            if not self._config.release_even_if_work_is_lost:
                case.obstacle = loss_from_deleting(pods, self._store.groups)
            if not all(map(self._owns, pods)):
                case.obstacle = "some of them are another scheduler's"
            case.due = (
                math.inf if case.obstacle else max(case.due, now + (not pods) * _RETRY_SECONDS)
            )
        case.due = max(case.due, case.not_before)

    def _is_half_started(self, case: Case, record: Record, now: float) -> bool:
        attempt = record.attempt
        if attempt.id in case.completed or len(record.bound) >= attempt.required:
            return False
        if (record.bound or record.lost) and not record.on_nodes:
            return False
        early = now <= attempt.started + self._config.release_after_seconds + _EARLY_SECONDS
        if early and any(pod.rejected for pod in record.witnesses):
            # Its controller may delete the rejected pod.
            case.seen_unfinished[attempt.id] = attempt
        return attempt.id in case.seen_unfinished or any(
            early or pod.unbound for pod in record.witnesses
        )

    def _to_release(
        self, case: Case, members: Collection[Pod], now: float
    ) -> tuple[list[Pod], Record | None]:
        attempt = case.half_started
        if (
            attempt
            and now >= min(attempt.started, case.short_since) + self._config.release_after_seconds
        ):
            record = records(members, case.uid, self._store).get(attempt.id, Record(attempt))
            return record.on_nodes, record
        return [pod for pod in members if pod.node and pod.live], None

    def _release(self, root: GroupKey, case: Case, now: float) -> Release:
        group, members = self._store.groups.get(root), self._members(root)
        assert group
        if rest := self._unfinished(members):
            reason = next(pod.released.reason for pod in members if pod.released)
            return Release(group, reason, rest, resumed=True)
        pods, record = self._to_release(case, members, now)
        return Release(group, HALF_STARTED if record else DEGRADED, pods, members)

    def _unfinished(self, members: Collection[Pod]) -> list[Pod]:
        """What is left of a release that has begun."""
        marks = [(pod.released, pod.attempt) for pod in members if pod.released]
        attempts = {
            attempt.id for mark, attempt in marks if attempt and mark.reason == HALF_STARTED
        }
        before = max((mark.time for mark, _ in marks if mark.reason == DEGRADED), default=-math.inf)
        return [
            pod
            for pod in members
            if pod.node and pod.live and self._owns(pod)
            if pod.released or pod.created < before or (pod.attempt and pod.attempt.id in attempts)
        ]

    def _members(self, root: GroupKey) -> list[Pod]:
        groups = self._store.groups
        return [pod for key, _ in groups.tree(root) for pod in groups.members(key)]
