"""Plays the API server, the job controller and the kubelets, and moves the clock."""

import gc
import heapq
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from gangline.engine.decisions import Plan
from gangline.model.groups import Group, GroupKey
from gangline.model.kinds import POD, POD_GROUP
from gangline.model.pods import Pod
from gangline.simulation.replay.cluster import gpu_nodes
from gangline.simulation.replay.constraints import Constraints
from gangline.simulation.replay.job import Job, Remarks
from gangline.simulation.replay.objects import GPU, group_of, pods_of
from gangline.simulation.replay.queues import guarantees, open_queues
from gangline.simulation.simulator import Simulator

_YOUNG_OBJECTS = 50_000


class Run(NamedTuple):
    start: float
    end: float


@dataclass(slots=True)
class Record:
    """What became of a job."""

    job: Job
    runs: list[Run] = field(default_factory=list)
    """Every run but the last was preempted. There are none if it never started."""
    preemptions: int = 0

    def waits(self) -> Iterator[Run]:
        """The time before each run."""
        since = self.job.submit_seconds
        for run in self.runs:
            yield Run(since, run.start)
            since = run.end


@dataclass(frozen=True, slots=True)
class Replayed:
    gpus: int
    records: list[Record]
    """In the order of the history."""
    guarantees: dict[str, float]
    """The GPUs of each Queue."""
    remarks: Remarks


@dataclass(slots=True)
class _Submission:
    record: Record
    group: Group
    pods: list[Pod] = field(default_factory=list)
    started: float | None = None


class _Completion(NamedTuple):
    time: float
    group: GroupKey
    attempt: int


def replay(
    simulator: Simulator,
    jobs: Sequence[Job],
    job_done: Callable[[], None] = lambda: None,
    movable_gpus: int = -1,
    model_label: str | None = None,
    remarks: Remarks | None = None,
) -> Replayed:
    """Jobs of up to `movable_gpus` consent to being moved."""
    # With the default, the collector walks a long queue of waiting jobs again and again.
    thresholds = gc.get_threshold()
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        return _Driver(
            simulator, jobs, job_done, movable_gpus, model_label, remarks or Remarks()
        ).run()
    finally:
        gc.set_threshold(*thresholds)


class _Driver:
    def __init__(
        self,
        simulator: Simulator,
        jobs: Sequence[Job],
        job_done: Callable[[], None],
        movable_gpus: int,
        model_label: str | None,
        remarks: Remarks,
    ) -> None:
        self._remarks = remarks
        self._movable_gpus = movable_gpus
        self._simulator = simulator
        self._scheduler = simulator.scheduler
        self._job_done = job_done
        placed = open_queues(self._scheduler, jobs, remarks)
        self._constraints = Constraints(gpu_nodes(self._scheduler), jobs, model_label, remarks)
        self._records = [Record(job) for job, _ in placed]
        self._namespaces = [namespace for _, namespace in placed]
        self._arrivals = deque(sorted((job.submit_seconds, at) for at, job in enumerate(jobs)))
        self._submitted: dict[GroupKey, _Submission] = {}
        self._completions: list[_Completion] = []
        self._last_change = 0.0
        self._gpus = self._scheduler.view.cluster.nodes.allocatable(GPU)
        self._slots = cache(lambda gpus_per_pod: int((self._gpus // gpus_per_pod).sum()))

    def run(self) -> Replayed:
        while (now := self._next_moment()) < math.inf:
            while self._next_completion() <= now:
                self._complete(heapq.heappop(self._completions).group, now)
            while self._arrivals and self._arrivals[0][0] <= now:
                self._submit(self._arrivals.popleft()[1], now)
            self._schedule(now)
        gpus = int(self._gpus.sum())
        return Replayed(gpus, self._records, guarantees(self._scheduler), self._remarks)

    def _next_moment(self) -> float:
        arrival = self._arrivals[0][0] if self._arrivals else math.inf
        event, timer = min(arrival, self._next_completion()), self._scheduler.next_due()
        # Sweeps never end. In an idle cluster, only the lapse of a hold can still start a job.
        patience = 2 * self._scheduler.config.holds.stall_seconds
        if event == math.inf and timer > self._last_change + patience:
            return math.inf
        return min(event, timer)

    def _next_completion(self) -> float:
        while self._completions:
            time, key, attempt = self._completions[0]
            submission = self._submitted.get(key)
            if submission and submission.record.preemptions == attempt:
                return time
            heapq.heappop(self._completions)
        return math.inf

    def _schedule(self, now: float) -> None:
        evicted = True
        # The new pods of evicted jobs may fit elsewhere at once.
        while evicted:
            evicted = False
            for outcome in self._simulator.drain(now):
                if isinstance(outcome, Plan):
                    self._start(outcome, now)
                else:
                    self._resubmit(outcome.victims, now)
                    evicted = True

    def _submit(self, number: int, now: float) -> None:
        record = self._records[number]
        job = record.job
        too_large = any(x.gpus_per_pod and x.pods > self._slots(x.gpus_per_pod) for x in job.parts)
        if too_large or self._constraints.rule_out(job):
            # The job can never fit. Submitting it would only cost a cycle at every sweep.
            self._job_done()
            return
        movable, levels = job.gpus <= self._movable_gpus, self._constraints.levels(job)
        group = group_of(job, number, self._namespaces[number], movable, levels)
        submission = self._submitted[group.key] = _Submission(record, group)
        self._scheduler.observe(POD_GROUP, str(group.key), group)
        self._create_pods(submission)
        self._last_change = now

    def _create_pods(self, submission: _Submission) -> None:
        record, scheduler = submission.record, self._scheduler.config.scheduler_names[0]
        submission.pods = pods_of(
            record.job, submission.group, record.preemptions, scheduler, self._constraints.models
        )
        for pod in submission.pods:
            self._scheduler.observe(POD, pod.key, pod)

    def _start(self, plan: Plan, now: float) -> None:
        submission = self._submitted[plan.group.key]
        submission.started = now
        for pod, node in plan.placements:
            self._scheduler.observe(
                POD, pod.key, replace(pod, node=node, started=now, running=True)
            )
        record = submission.record
        completion = _Completion(now + record.job.run_seconds, plan.group.key, record.preemptions)
        heapq.heappush(self._completions, completion)

    def _complete(self, key: GroupKey, now: float) -> None:
        self._stop(self._submitted.pop(key), now)
        self._scheduler.observe(POD_GROUP, str(key), None)
        self._job_done()

    def _resubmit(self, victims: Iterable[Pod], now: float) -> None:
        for key in dict.fromkeys(key for pod in victims for key in pod.groups):
            # Pods from the cluster's manifests do not come back.
            submission = self._submitted.get(key)
            if submission and submission.started is not None:
                self._stop(submission, now)
                submission.record.preemptions += 1
                self._create_pods(submission)

    def _stop(self, submission: _Submission, now: float) -> None:
        assert submission.started is not None
        submission.record.runs.append(Run(submission.started, now))
        submission.started = None
        # Victims are removed again, because confirming a plan from the same drain put them back.
        for pod in submission.pods:
            self._scheduler.observe(POD, pod.key, None)
        self._last_change = now
