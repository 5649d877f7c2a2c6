"""How long a large gang takes to preempt, and what that costs gangs that have no part in it."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from statistics import median
from threading import Event

from e2e.bench import crowding
from e2e.bench.audit import BINDS, STATUSES
from e2e.bench.contenders import GANGLINE
from e2e.bench.rounds import on_clusters
from e2e.bench.run import Run
from gangline.model.kinds import POD

ARRIVAL_SECONDS = 0.2
ARRIVALS_BEFORE = 25
POLL_SECONDS = 0.05


def preempt(arguments):
    """A gang of 512 preempts on 5,000 full nodes, while 5 small CPU gangs arrive each second"""
    cluster = [*crowding.classes(), *crowding.full_cluster(arguments.scale, arguments.seed)]
    play = partial(_play, arguments.scale)
    return on_clusters({GANGLINE: (cluster, GANGLINE)}, play, arguments.repeats)


def _play(scale, stage, start, progress):
    with ThreadPoolExecutor(8) as pool:
        return _Scene(stage, Run(stage, start, progress), pool).play(scale)


class _Scene:
    """Victims leave as soon as they are deleted, so no grace period is in the figures."""

    def __init__(self, stage, run, pool):
        self._api, self._audit, self._run, self._pool = stage.api, stage.audit, run, pool
        self._submitted, self._bound, self._evicted, self._removals = {}, {}, {}, []

    def play(self, scale):
        manifests, stop = crowding.preemptor(scale), Event()
        urgent = _pod_names(manifests)
        # The scheduler starts by writing the status of every running group.
        self._until(lambda: self._audit.times[STATUSES] and self._run.is_quiet())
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
        self._run.until(condition, POLL_SECONDS, self._follow)

    def _follow(self, entry):
        name, at = entry.object_ref.name, entry.stage_timestamp.timestamp()
        if entry.category == BINDS:
            self._bound[name] = at
        elif entry.category == "deletes" and name not in self._evicted:
            self._evicted[name] = at
            self._removals.append(self._pool.submit(self._api.delete, POD, name))


def _pod_names(manifests):
    return frozenset(each["metadata"]["name"] for each in manifests if each["kind"] == "Pod")
