"""Runs the engine forward, with nothing arriving and all work running until its deadline."""

import heapq
import math
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from gangline.documents import Document
from gangline.documents.fields import Fields, kind_of
from gangline.engine.decisions import Plan
from gangline.engine.queries.view import SchedulerView
from gangline.errors import InputError
from gangline.model.groups import GroupKey
from gangline.model.kinds import JOB, POD
from gangline.model.pods import Pod
from gangline.simulation.simulator import Simulator

# A pod that is this late in ending is stuck, and there is no telling when it will go.
_OVERDUE_SECONDS = 120
# The engine's own timers never end, so they are followed ever less closely.
_TIMER_SECONDS, _TIMER_SHARE = 10, 0.05
_SHARE_PER_GROUP, _MAX_SHARE = 0.002, 0.2
_MAX_CYCLES = 3000


class Forecast:
    def __init__(self, simulator: Simulator, documents: Iterable[Document], now: float) -> None:
        """The simulator has loaded the documents, and has not run."""
        self.starts: dict[GroupKey, float] = {}
        """When each tree that waits gets the first of its pods placed."""
        self.expiries: dict[GroupKey, float] = {}
        """When the deadline of a Job ends it while it still waits."""
        self.exhausted = False
        self._simulator, self._now = simulator, now
        self._view = simulator.scheduler.view
        self._job_deadlines = _job_deadlines(documents, now)
        self._ends: list[tuple[float, str]] = []
        for pod in self._view.pods.values():
            if pod.phase == "Active" and pod.node not in self._view.unreachable:
                self._note_end(pod)

    def run(self, roots: Collection[GroupKey]) -> None:
        """Stops once these have started, or nothing that is known to end is left."""
        simulator, now, awaited = self._simulator, self._now, set(roots)
        simulator.victims_return = True
        simulator.scheduler.let_messages_go_stale()
        waiting, horizon = len(self._view.in_order()), now + _longest_delay(self._view)
        # Each step can cost a cycle for every waiting group, so a long queue takes longer steps.
        share = min(_MAX_SHARE, waiting * _SHARE_PER_GROUP)
        while simulator.cycles <= _MAX_CYCLES + 2 * waiting:
            while self._ends and self._ends[0][0] <= now:
                self._end(heapq.heappop(self._ends)[1], now)
            for change in simulator.drain(now):
                if isinstance(change, Plan):
                    self._start(change, now)
                    awaited.discard(change.group.key)
            if not (awaited - self.expiries.keys()) or not (self._ends or now < horizon):
                return
            elapsed = now - self._now
            timer = max(
                simulator.scheduler.next_due(), now + _TIMER_SECONDS + _TIMER_SHARE * elapsed
            )
            end = (
                max(self._ends[0][0], now + share * (elapsed + _TIMER_SECONDS))
                if self._ends
                else horizon
            )
            now = min(timer, end, horizon if now < horizon else math.inf)
        self.exhausted = True

    def _note_end(self, pod: Pod) -> None:
        end = self._job_deadlines.get(pod.owner.uid, math.inf) if pod.owner else math.inf
        if pod.node:
            started = pod.started if pod.started < math.inf else self._now
            end = min(end + pod.grace_seconds, started + pod.time_limit, pod.leaves_at)
        if self._now - _OVERDUE_SECONDS < end < math.inf:
            heapq.heappush(self._ends, (end, pod.key))

    def _start(self, plan: Plan, now: float) -> None:
        self.starts.setdefault(plan.group.key, now)
        for pod, node in plan.placements:
            started = replace(pod, node=node, started=now, running=True)
            # A plugin gives back what it has reserved when it sees the bind.
            if pod.key not in plan.stateful:
                self._simulator.scheduler.observe(POD, pod.key, started)
            self._note_end(started)

    def _end(self, key: str, now: float) -> None:
        if (pod := self._view.pods.get(key)) and pod.phase == "Active":
            if not self._view.is_placed(pod):
                self.expiries.setdefault(self._view.groups.root_of(pod), now)
            self._simulator.finish(pod)


def _job_deadlines(documents: Iterable[Document], now: float) -> dict[str, float]:
    """By the Job's uid. Its clock runs from its start, even while its pods wait."""
    jobs = (each for each in documents if kind_of(each) == (JOB.group, JOB.name))
    deadlines = {}
    for fields in map(Fields, jobs):
        try:
            if seconds := fields.mapping("spec").integer("activeDeadlineSeconds"):
                started = fields.mapping("status").timestamp("startTime") or now
                deadlines[fields.mapping("metadata").text("uid")] = started + seconds
        except InputError:
            continue  # Without a deadline that can be read, it is taken never to end.
    return deadlines


def _longest_delay(view: SchedulerView) -> float:
    """For how long time alone, with no pod ending, can still let a group evict."""
    runtimes = (each.spec.min_runtime for each in view.queues.values())
    reclaim = view.config.sharing.max_reclaim_delay_seconds if view.queues else 0
    return max(reclaim, view.config.priorities.preemption_delay_seconds, *runtimes)
