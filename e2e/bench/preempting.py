"""How long a large gang takes to preempt, and what that costs gangs that have no part in it."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from threading import Event

from e2e.bench import crowding
from e2e.bench.audit import BINDS, AuditLog
from e2e.bench.report import figures_table, with_progress
from e2e.bench.run import STALL_SECONDS
from gangline.config import Config
from gangline.documents import Document
from gangline.engine.outcomes import Eviction, Plan, Question
from gangline.model.kinds import POD
from gangline.simulation.admission import admit
from gangline.simulation.simulator import Simulator
from gangline.testing import ControlPlane

ARRIVAL_SECONDS = 0.2
ARRIVALS_BEFORE = 25
POLL_SECONDS = 0.05


def preempt(arguments):
    """A gang of 512 preempts on 5,000 full nodes, while 5 small CPU gangs arrive each second"""
    runs = []
    for _ in range(arguments.repeats):
        cluster = list(crowding.full_cluster(arguments.scale, arguments.seed))
        work = partial(_offline if arguments.offline else _live, cluster, arguments.scale)
        runs.append(with_progress("gangline", work))
    return {"gangline": runs}, figures_table(runs)


def _live(cluster, scale, progress):
    with tempfile.TemporaryDirectory() as folder:
        audit = AuditLog(Path(folder))
        progress("starting a control plane")
        with ControlPlane(api_server_flags=audit.api_server_flags) as control_plane:
            control_plane.install_crds()
            progress(f"creating {len(cluster):,} objects")
            control_plane.api.create_all(crowding.classes())
            control_plane.api.bulk_create(cluster)
            scheduler = control_plane.start_gangline()
            scheduler.wait_for_log('"Scheduling"', STALL_SECONDS)
            with ThreadPoolExecutor(8) as pool:
                return _Stage(control_plane.api, audit, scheduler, pool, progress).run(scale)


class _Stage:
    """Victims leave as soon as they are deleted, so no grace period is in the figures."""

    def __init__(self, api, audit, scheduler, pool, progress):
        self._api, self._audit, self._scheduler = api, audit, scheduler
        self._pool, self._progress = pool, progress
        self._submitted, self._bound, self._evicted, self._removals = {}, {}, {}, []

    def run(self, scale):
        manifests, stop = crowding.preemptor(scale), Event()
        urgent = _pod_names(manifests)
        # The scheduler starts by writing the status of every running group.
        self._until(lambda: time.time() - self._audit.last(*self._audit.times) > 1)
        arrivals = self._pool.submit(self._keep_arriving, stop)
        try:
            self._until(lambda: len(self._submitted) >= ARRIVALS_BEFORE)
            disturbed_at = time.time()
            self._api.bulk_create(manifests[:-1])
            began = time.time()
            self._api.create(manifests[-1])
            self._until(lambda: self._bound.keys() >= urgent)
        finally:
            stop.set()
        for task in (arrivals, *self._removals):
            task.result()
        self._until(lambda: all(self._bound.keys() >= pods for pods in self._submitted))

        figures = {
            "members": len(urgent),
            "evicted pods": len(self._evicted),
            "decision (first dry run), s": min(self._audit.times["dry runs"]) - began,
            "last eviction, s": max(self._evicted.values()) - began,
            "last bind, s": max(map(self._bound.get, urgent)) - began,
        }
        for period, (start, end) in {
            "before": (0, disturbed_at),
            "during": (began, time.time()),
        }.items():
            waits = [
                1000 * (max(map(self._bound.get, pods)) - at)
                for pods, at in self._submitted.items()
                if start <= at < end
            ]
            figures[f"small gangs {period}"] = len(waits)
            if waits:
                figures[f"  median wait {period}, ms"] = median(waits)
                figures[f"  worst wait {period}, ms"] = max(waits)
        return figures

    def _keep_arriving(self, stop):
        """A gang's wait is counted from just before its last pod is created."""
        for number in count():
            next_at = time.time() + ARRIVAL_SECONDS
            manifests = crowding.bystander(number)
            self._api.create_all(manifests[:-1])
            self._submitted[_pod_names(manifests)] = time.time()
            self._api.create(manifests[-1])
            if stop.wait(next_at - time.time()):
                return

    def _until(self, condition):
        deadline = time.time() + STALL_SECONDS
        while True:
            time.sleep(POLL_SECONDS)
            self._scheduler.check_running()
            self._follow()
            if condition():
                return
            if time.time() > deadline:
                raise TimeoutError(f"stalled for {STALL_SECONDS} s\n{self._scheduler.log_tail()}")

    def _follow(self):
        for entry in self._audit.read():
            name, at = entry.object_ref.name, entry.stage_timestamp.timestamp()
            if entry.category == BINDS:
                self._bound[name] = at
            elif entry.category == "deletes" and name not in self._evicted:
                self._evicted[name] = at
                self._removals.append(self._pool.submit(self._api.delete, POD, name))
        self._progress(f"{len(self._evicted):,} pods evicted, {len(self._bound):,} bound")


def _pod_names(manifests):
    return frozenset(each["metadata"]["name"] for each in manifests if each["kind"] == "Pod")


def _offline(cluster, scale, progress):
    """Reading the manifests is not timed."""
    simulator = Simulator(Config())
    scheduler, cycles, solving = simulator.scheduler, [], []

    def load(manifests):
        simulator.load(admit([Document("preempt", m) for m in (*crowding.classes(), *manifests)]))

    def decide():
        while True:
            decision = _timed(cycles, partial(scheduler.step, 0))
            if decision is None or not isinstance(decision.outcome, Question):
                return decision and decision.outcome
            scheduler.answer(decision.key, _timed(solving, decision.outcome.solve))

    def bystander_ms(numbers):
        times = []
        for number in numbers:
            load(crowding.bystander(number))
            scheduler.settle(_timed(times, partial(scheduler.step, 0)).outcome, (), "", 0)
        return 1000 * median(times)

    progress(f"reading {len(cluster):,} objects")
    load(cluster)
    scheduler.step(0)
    before = bystander_ms(range(ARRIVALS_BEFORE))
    progress("preempting")
    load(crowding.preemptor(scale))
    if not isinstance(eviction := decide(), Eviction):
        raise TimeoutError(f"the gang did not preempt: {eviction}")
    during = bystander_ms(range(ARRIVALS_BEFORE, 2 * ARRIVALS_BEFORE))
    _timed(cycles, partial(scheduler.recheck, eviction.plan, eviction.absent))
    for victim in eviction.victims:
        scheduler.store.observe(POD, victim.key, None)
    scheduler.settle_eviction(eviction, (), "", 0)
    if not isinstance(plan := decide(), Plan):
        raise TimeoutError(f"the gang did not start: {plan}")
    return {
        "members": len(plan.placements),
        "evicted pods": len(eviction.victims),
        "on the event loop, ms": 1000 * sum(cycles),
        "  longest stretch, ms": 1000 * max(cycles),
        "in the solver, ms": 1000 * sum(solving),
        "a small gang's cycle before, ms": before,
        "a small gang's cycle during, ms": during,
    }


def _timed(times, work):
    started = time.perf_counter()
    result = work()
    times.append(time.perf_counter() - started)
    return result
