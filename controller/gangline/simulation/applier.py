"""Carries out the engine's decisions in memory, for `simulate`, `replay` and the tests."""

import heapq
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import NamedTuple

from gangline.engine.decisions import Eviction, Plan, Release, SolveRequest
from gangline.engine.scheduler import Decision, Scheduler
from gangline.model.attempts import Attempt
from gangline.model.pods import Pod

_PREEMPTED = "PreemptionByScheduler"


class Bound(NamedTuple):
    pod: Pod
    node: str
    attempt: Attempt


class Nominated(NamedTuple):
    pod: Pod
    node: str


class Marked(NamedTuple):
    pod: Pod
    reason: str


class Deleted(NamedTuple):
    pod: Pod


class Gone(NamedTuple):
    pod: Pod


PodChange = Bound | Nominated | Marked | Deleted | Gone


class Lag(NamedTuple):
    """How many seconds each thing takes. What takes for ever is left to the caller."""

    bind: float = 0
    """From a plan until its binds have landed."""
    delete: float = 0
    """From a pod's deletion until it is gone."""
    watch: float = 0
    """From a change on the server until the scheduler sees it."""
    solver_last: bool = False
    """Whether the solver answers only once no cycle is due."""


class InMemoryApplier:
    def __init__(
        self,
        scheduler: Scheduler,
        show: Callable[[PodChange], None],
        refuses: Callable[[PodChange], bool] = lambda _: False,
    ) -> None:
        """`show` stands for the watch, and `refuses` for the answer to a bind or a delete."""
        self.lag = Lag()
        self._scheduler = scheduler
        self._show = show
        self._refuses = refuses
        self._now = 0.0
        self._serial = count()
        self._pending: list[tuple[float, int, Callable[[], None]]] = []

    def decisions(self, now: float) -> Iterator[Decision]:
        """Run the cycles that are due, and yield each decision once it has been set in motion."""
        self._now = now
        while self._run_next():
            pass
        while (decision := self._scheduler.step(now)) or self._run_next():
            if decision:
                self._carry_out(decision)
                yield decision

    def _carry_out(self, decision: Decision) -> None:
        match decision.outcome:
            case Plan() as plan:
                self._after(self.lag.bind, partial(self._bind, plan))
            case Eviction() as eviction:
                self._evict(eviction)
            case Release() as release:
                spared = self._delete(release.pods, release.reason)
                self._scheduler.settle_release(release, len(release.pods) - len(spared), self._now)
            case SolveRequest(solve):
                answer = partial(self._scheduler.answer, decision.key, solve())
                self._after(0, answer, last=self.lag.solver_last)

    def _bind(self, plan: Plan) -> None:
        pods = [pod for pod, _ in plan.placements]
        fresh = Attempt(f"try-{next(self._serial)}", self._now, plan.group.uid, plan.required)
        attempt = plan.repairs or fresh
        with_peers = attempt._replace(peers=tuple([pod.uid for pod in pods]))
        binds = [Bound(pod, node, with_peers) for pod, node in plan.placements]
        unbound = [bind.pod for bind in binds if self._refuses(bind)]
        for bind in filter(self._refuses, binds):
            self._scheduler.note_refusal(plan, bind.pod, bind.node, self._now)
        if unbound and plan.dry_run_first:
            unbound = pods
        for bind in binds:
            if bind.pod not in unbound:
                self._write(bind)
        failure = "a bind was refused" if unbound else ""
        self._scheduler.settle(plan, unbound, failure, self._now, attempt)

    def _evict(self, eviction: Eviction) -> None:
        for pod, node in eviction.plan.placements if eviction.plan else ():
            self._write(Nominated(pod, node))
        spared = self._delete(eviction.victims, _PREEMPTED)
        for pod in spared:
            if eviction.plan:
                self._scheduler.note_refusal(eviction.plan, pod, "", self._now)
        failure = "a delete was refused" if spared else ""
        self._scheduler.settle_eviction(eviction, spared, failure, self._now)

    def _delete(self, pods: list[Pod], reason: str) -> list[Pod]:
        """Returns those whose deletion was refused."""
        spared = []
        for pod in pods:
            self._write(Marked(pod, reason))
            if self._refuses(Deleted(pod)):
                spared.append(pod)
            else:
                self._write(Deleted(pod))
                self._after(self.lag.delete, partial(self._write, Gone(pod)))
        return spared

    def _write(self, change: PodChange) -> None:
        self._after(self.lag.watch, partial(self._show, change))

    def _after(self, seconds: float, act: Callable[[], None], last: bool = False) -> None:
        if seconds or last:
            heapq.heappush(self._pending, (self._now + seconds, next(self._serial), act))
        else:
            act()

    def _run_next(self) -> bool:
        if due := bool(self._pending and self._pending[0][0] <= self._now):
            heapq.heappop(self._pending)[2]()
        return due
