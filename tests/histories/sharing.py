"""What the checker asks of a cluster with team queues.

Equal work is covered by its age, which the scheduler reads to the second. So a rule here speaks
only of work that is covered, or that borrows, whichever way such ties fall.
"""

import math
from typing import NamedTuple

from tests.histories.checker import Checker
from tests.histories.history import RIVAL
from tests.histories.oracle import groups_in

_MAX_RECLAIM_DELAY_SECONDS = 300


class SharingChecker(Checker):
    def __init__(self, history, *others):
        super().__init__(history, *others)
        self._queues = {each.name: each for each in history.queues}

    # No limit is exceeded

    def _bound(self, pod, node):
        super()._bound(pod, node)
        seen = self._recent()[0].pods
        known = [
            x
            for x in _running(self._record.now, pod.work.queue)
            if x.work.scheduler != RIVAL or seen.get(x.name, pod).node
        ]
        if pod.gpus + _gpus(known) > self._limit(pod):
            self.fail("Limits", f"{pod.name} takes {pod.work.queue} over its limit")

    # Covered work is evicted by another queue only as the contract allows

    def _may_evict(self, group, victim, priority):
        if group.work.queue == victim.work.queue:
            return group.priority > priority
        states = self._recent()
        theirs = self._queues[victim.work.queue]
        borrowers = self._possible_borrowers(theirs, states)
        if victim.name not in borrowers:
            return False
        own = self._queues[group.work.queue]
        need = sum(sorted(x.gpus for x in group.waiting)[: group.short or 1])
        used = min(_gpus(_running(state, own.name)) for state in states)
        could_be_covered = need <= own.guarantee
        return could_be_covered or used + need - own.guarantee <= _gpus(borrowers.values())

    def _possible_borrowers(self, queue, states):
        """A plan is charged from when it is made, so pods that were about to be bound count."""
        sent = {x.pod.name for x in self._record.binds}
        waiting = (pod for state in states for pod in state.pods.values() if pod.nominated)
        sent |= {pod.name for pod in waiting if pod.work.volume_after is not None}
        pods = {
            pod.name: pod
            for state in states
            for pod in state.pods.values()
            if pod.work.queue == queue.name and pod.live and (pod.node or pod.name in sent)
        }.values()
        places = {pod.name: _Place.of(pod) for pod in pods}
        return {
            pod.name: pod
            for pod in pods
            if _gpus(x for x in pods if places[x.name].best <= places[pod.name].worst)
            > queue.guarantee
        }

    def _check_budget(self, victim):
        if self._loop.now < _MAX_RECLAIM_DELAY_SECONDS:
            super()._check_budget(victim)

    def _check_needed(self, preemptor, victims):
        """Victims of its own queue may also have to go to make room under the limit."""
        group = groups_in(self._record.now).get(preemptor)
        if group and not self._could_exceed(group, self._loop.now - self._sight()):
            super()._check_needed(preemptor, victims)

    # Covered demand that can be placed by reclaim starts

    def _surely_yields(self, owner, pod, group):
        if owner.work.queue == group.work.queue:
            return super()._surely_yields(owner, pod, group)
        state, own = self._record.now, self._queues[group.work.queue]
        placed = [x for x in state.pods.values() if x.node or x.nominated or x in group.waiting]
        covered = _gpus(x for x in placed if x.work.queue == own.name) <= own.guarantee
        theirs = self._queues[owner.work.queue]
        ahead = [
            x for x in _running(state, theirs.name) if _Place.of(x).worst < _Place.of(pod).best
        ]
        # Work ahead that does not fit is passed over, and leaves the guarantee to later work.
        left = theirs.guarantee - (_gpus(ahead) if _gpus(ahead) <= theirs.guarantee else 0)
        whole = owner.work.whole or len(owner.bound) <= (owner.work.minimum or 0)
        return covered and (_gpus(owner.bound) if whole else pod.gpus) > left

    # The promises that queues narrow

    def _precedes(self, first, later):
        # A member beyond a minimum evicts nobody, so it takes no nominated room either.
        if first.work.minimum and not first.short and any(x.nominated for x in later.waiting):
            return False
        return first.work.queue == later.work.queue and not (
            self._queues[first.work.queue].guarantee or first.position >= later.position
        )

    def _check_backfill(self, group, pod, node):
        """A borrower's budget cannot keep it from being evicted."""

    def _excused(self, group, since):
        return super()._excused(group, since) or self._could_exceed(group, since)

    def _could_exceed(self, group, since):
        sent = {x.pod.name for x in self._record.binds if x.time >= since}
        pods = {
            pod.name: pod
            for state in self._record.between(since)
            for pod in state.pods.values()
            if pod.work.queue == group.work.queue
            if pod.node or pod.nominated or pod.group == group.name or pod.name in sent
        }
        return _gpus(pods.values()) > self._limit(group)

    def _limit(self, of):
        limit = self._queues[of.work.queue].limit
        return math.inf if limit is None else limit

    def _recent(self):
        return self._record.between(self._loop.now - self._sight())


class _Place(NamedTuple):
    """The range of a pod's place in the order of coverage: minimums first, then by priority."""

    best: tuple[bool, int]
    worst: tuple[bool, int]

    @classmethod
    def of(cls, pod):
        work = pod.work
        priorities = [x for x in (work.priority, work.head_priority, work.stated) if x is not None]
        maybe_optional = bool(work.minimum) and work.minimum < len(work.gpus) and not work.whole
        return cls((False, -max(priorities)), (maybe_optional, -min(priorities)))


def _running(state, queue):
    return [x for x in state.pods.values() if x.work.queue == queue and x.node and x.live]


def _gpus(pods):
    return sum(pod.gpus for pod in pods)
