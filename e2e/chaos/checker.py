"""Replays a history against the guarantee. It uses none of the scheduler's code.

1. No node is ever overfull.
2. No releasable gang is half-started for longer than its deadline, the outages and the grace.
3. No pod is deleted outside the rules of preemption and release.
4. No eviction overdraws a disruption budget.
5. Every feasible gang runs.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from e2e.chaos.half_starts import RELEASED, Gang
from e2e.chaos.history import Group, Node

PREEMPTED = "PreemptionByScheduler"
# Every gang is half-started for the moment between its first bind and its last.
NOTICEABLE_SECONDS = 0.5


@dataclass(frozen=True)
class Terms:
    release_after: float
    grace: float
    ended: float
    outages: list = field(default_factory=list)
    """Disjoint stretches of time in which no replica could act."""
    own_deletions: set = field(default_factory=set)
    """The uids of the pods that the test itself deleted, which it does with no grace period."""

    def outage(self, start, end):
        return sum(max(0, min(end, to) - max(start, since)) for since, to in self.outages)

    def allowance(self, start, end):
        return self.release_after + self.outage(start, end) + self.grace


class HalfStart(NamedTuple):
    seconds: float
    allowance: float


@dataclass
class Verdict:
    violations: list = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)
    half_starts: list = field(default_factory=list)
    """The releasable ones."""


def check(changes, terms):
    replay = _Replay(terms)
    for change in changes:
        replay.apply(change)
    return replay.conclude()


class _Replay:
    def __init__(self, terms):
        self._terms = terms
        self._verdict = Verdict()
        self._now = 0
        self._room, self._nodes = {}, set()
        self._gangs, self._pods = {}, {}
        self._used = defaultdict(Counter)
        self._outranked = set()
        """The uids of the pods whose room was promised to a pod of higher priority."""
        self._min_available = {}
        self._stopped = defaultdict(list)
        """For each gang, the times at which its running pods stopped other than by eviction."""

    def apply(self, change):
        value, self._now = change.value, max(self._now, change.time)
        if isinstance(value, Node):
            self._room[value.name] = value.room
            (self._nodes.discard if change.gone else self._nodes.add)(value.name)
            affected = {pod.gang for pod in self._pods.values() if pod.node == value.name}
        elif isinstance(value, Group):
            gang = self._gang(value.name)
            gang.minimum, gang.evicted_whole = value.minimum, value.evicted_whole
            self._min_available[value.name] = 0 if change.gone else value.min_available
            affected = {value.name}
        else:
            self._apply_pod(value, change.gone)
            affected = {value.gang}
        for name in affected:
            self._gangs[name].review(self._now, self._nodes)

    def conclude(self):
        counts = self._verdict.counts
        for gang in self._gangs.values():
            counts["gangs"] += 1
            counts["ran" if gang.ran else "never ran"] += 1
            if gang.feasible and not (gang.runs if gang.pods else gang.ran):
                self._violate("never ran", f"{gang.name} is feasible, and was left waiting")
            for course in gang.courses.values():
                self._judge_half_starts(gang, course)
        return self._verdict

    def _gang(self, name):
        return self._gangs.setdefault(name, Gang(name))

    def _apply_pod(self, pod, gone):
        gang, old = self._gang(pod.gang), self._pods.pop(pod.uid, None)
        gang.pods.pop(pod.uid, None)
        if old and old.holds_room:
            self._used[old.node].subtract(old.requests)
        if not gone:
            self._pods[pod.uid] = gang.pods[pod.uid] = pod
            if pod.holds_room:
                self._used[pod.node].update(pod.requests)
                if not (old and old.node):
                    self._check_room(pod)
        if not old:
            self._verdict.counts["pods"] += 1
            gang.feasible &= any(_fits(pod.requests, room) for room in self._room.values())
        if pod.nominated or pod.mark:
            self._note_outranked()
        if pod.mark == RELEASED and old and old.mark != RELEASED:
            self._check_release(gang, pod)
        leaving = gone or pod.grace is not None
        if leaving and old and old.grace is None:
            self._check_deletion(pod)
        if old and _is_healthy(old) and (gone or not _is_healthy(pod)):
            self._check_budget(gang, pod)
        if not pod.controlled and (leaving or pod.phase == "Failed"):
            gang.feasible = False

    def _check_room(self, pod):
        used, room = self._used[pod.node], self._room.get(pod.node, {})
        if not _fits(used, room):
            self._violate("overfull", f"{pod.name} took {pod.node} to {dict(used)}, of {room}")

    def _note_outranked(self):
        promised = {}
        for pod in self._pods.values():
            if pod.waits and pod.nominated:
                promised[pod.nominated] = max(pod.priority, promised.get(pod.nominated, 0))
        for pod in self._pods.values():
            if pod.priority < promised.get(pod.node, pod.priority):
                gang = self._gangs[pod.gang]
                self._outranked.update(gang.pods if gang.evicted_whole else [pod.uid])

    def _check_release(self, gang, pod):
        course = gang.courses.get(pod.attempt.id) if pod.attempt else None
        if course is None:
            self._violate("deletion", f"{pod.name} was released, and no attempt had bound it")
        elif course.release_began is None:
            course.release_began = self._now
            if course.completed:
                self._violate("deletion", f"{pod.name} was released after its attempt completed")
            if (early := pod.attempt.started + self._terms.release_after - self._now) > 0:
                self._violate("deletion", f"{pod.name} was released {early:.1f} s early")

    def _check_deletion(self, pod):
        if not pod.grace and pod.uid in self._terms.own_deletions:
            return
        self._verdict.counts["pods released" if pod.mark == RELEASED else "pods preempted"] += 1
        if pod.mark == RELEASED:
            if not pod.controlled:
                self._violate("deletion", f"{pod.name} was released, and has no controller")
        elif pod.mark != PREEMPTED:
            self._violate("deletion", f"{pod.name} was deleted without a DisruptionTarget")
        elif pod.uid not in self._outranked:
            self._violate("deletion", f"{pod.name} was preempted for no pod of higher priority")

    def _check_budget(self, gang, pod):
        if pod.mark != PREEMPTED or not pod.grace:
            self._stopped[gang.name].append(self._now)
        elif wanted := self._min_available.get(gang.name):
            self._verdict.counts["pods preempted under a budget"] += 1
            # A delete that was delayed on its way cannot know of the pods that stopped since.
            unseen = sum(self._now - time < self._terms.grace for time in self._stopped[gang.name])
            if sum(map(_is_healthy, gang.pods.values())) + unseen < wanted:
                self._violate("budget", f"evicting {pod.name} left fewer than {wanted} running")

    def _judge_half_starts(self, gang, course):
        terms, counts = self._terms, self._verdict.counts
        for start, end in course.releasable:
            end = min(end, terms.ended)
            stretch = HalfStart(end - start, terms.allowance(start, end))
            self._verdict.half_starts.append(stretch)
            if stretch.seconds > stretch.allowance:
                figures = f"{stretch.seconds:.1f} s, of {stretch.allowance:.1f} s allowed"
                self._violate("half-started", f"{gang.name} stood for {figures}")
        released = course.release_began is not None
        if released or sum(end - start for start, end in course.half_started) > NOTICEABLE_SECONDS:
            counts["half-started"] += 1
            counts["released" if released else "repaired" if course.completed else "otherwise"] += 1

    def _violate(self, rule, message):
        self._verdict.violations.append(f"{rule}: {message}")


def _is_healthy(pod):
    return pod.phase == "Running" and pod.grace is None


def _fits(requests, room):
    return all(amount <= room.get(name, 0) for name, amount in requests.items())
