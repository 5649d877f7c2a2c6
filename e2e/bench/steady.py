"""How soon freed room is used on a full cluster with many teams, and what that costs."""

import heapq
import random
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from statistics import median, quantiles
from typing import NamedTuple

import psutil

from e2e.bench.audit import BINDS, STATUSES
from e2e.bench.contenders import GANGLINE, SCHEDULER_NAME
from e2e.bench.rounds import on_clusters
from e2e.bench.run import MEMORY, Run, peak_mib
from e2e.bench.steady_load import Load
from gangline.model.kinds import POD, POD_GROUP

MEDIAN = "freed room to first bind: median, ms"
P99 = "freed room to first bind: p99, ms"
CORES = "cores"

SECONDS = 60
# As many gangs arrive as finish.
FINISHES_PER_SECOND = 4
GRACE_SECONDS = 2
POLL_SECONDS = 0.02
# The server sets a pod's age, so the default of 300 s would have to be waited for. With this, as
# with that, the backlog may hold room and the gangs that arrive may not.
HOLDS_AFTER_SECONDS = SECONDS
MOST_SECONDS_TO_SETTLE = 90
SETTLED = f"settled after, s (at most {MOST_SECONDS_TO_SETTLE})"


def steady(arguments):
    """5,000 full nodes, 200 queues and 2,000 waiting gangs; each second 4 finish and 4 arrive"""
    cluster = list(Load(arguments.scale, arguments.seed).manifests())
    play = partial(_play, arguments.scale, arguments.seed)
    return on_clusters({GANGLINE: (cluster, GANGLINE)}, play, arguments.repeats)


def _play(scale, seed, stage, _start, progress):
    with ThreadPoolExecutor(16) as pool:
        return _Scene(Load(scale, seed), stage, Run(stage, _start_gangline, progress), pool).play()


def _start_gangline(stage):
    config = {"holds": {"afterSeconds": HOLDS_AFTER_SECONDS}}
    flag = f"--scheduler-name={SCHEDULER_NAME}"
    return stage.start_gangline(flag, config=config, kubeconfig=stage.kubeconfig)


class _Start(NamedTuple):
    created: float
    binds: list[float]
    nodes: list[str]


class _Scene:
    """It stands in for the kubelets, and for the controllers that make evicted gangs again."""

    def __init__(self, load, stage, run, pool):
        self._load, self._run, self._pool = load, run, pool
        self._api, self._audit = stage.api, stage.audit
        self._rng, self._serial, self._timers, self._tasks = random.Random(0), count(), [], []
        self._gangs = {each.name: each for each in (*load.running, *load.waiting)}
        self._running = {each.name: nodes for each, nodes in load.running.items()}
        self._runs, self._created, self._binds = Counter(), defaultdict(float), defaultdict(list)
        self._freed, self._starts = defaultdict(list), []
        self._counts = Counter()

    def play(self):
        started = time.time()
        self._settle()
        process, began = psutil.Process(self._run.pid), time.time()
        cpu, self._counts = _cpu_seconds(process), Counter()
        for event in (self._finish, self._arrive):
            at = began
            while (at := at + self._rng.expovariate(FINISHES_PER_SECOND)) < began + SECONDS:
                self._at(at, event)
        self._until(lambda: time.time() >= began + SECONDS)
        cores = (_cpu_seconds(process) - cpu) / (time.time() - began)
        writes = {
            f"writes: {name}": sum(at >= began for at in times)
            for name, times in self._audit.times.items()
        }
        for task in self._tasks:
            task.result()
        costs = {CORES: cores, MEMORY: peak_mib(process.pid), SETTLED: began - started}
        return {**self._waits(began), **costs, **self._counts, **writes}

    def _settle(self):
        """The backlog must be old enough for holds, and have been given its first statuses."""
        due, limit = time.time() + HOLDS_AFTER_SECONDS, time.time() + MOST_SECONDS_TO_SETTLE
        pods = sum(each.members for each in self._load.waiting)
        self._until(lambda: time.time() > due)
        self._until(lambda: len(self._audit.times[STATUSES]) > pods or time.time() > limit)

    def _waits(self, began):
        """From the last departure from a gang's nodes, if the gang was waiting by then.

        Room that a hold kept for another gang counts for all the time that it was kept.
        """
        first, last = [], []
        for created, binds, nodes in self._starts:
            departures = (at for node in nodes for at in self._freed[node] if at < min(binds))
            if (freed := max(departures, default=0)) > max(began, created):
                first.append(1000 * (min(binds) - freed))
                last.append(1000 * (max(binds) - freed))
        return {
            MEDIAN: median(first),
            P99: _p99(first),
            "  to last bind: median, ms": median(last),
            "  to last bind: p99, ms": _p99(last),
            "gangs that took freed room": len(first),
            "  after more than a second": sum(wait > 1000 for wait in first),
        }

    def _until(self, condition):
        def act_and_ask():
            while self._timers and self._timers[0][0] <= time.time():
                heapq.heappop(self._timers)[2]()
            return condition()

        self._run.until(act_and_ask, POLL_SECONDS, self._follow)

    def _at(self, when, event):
        heapq.heappush(self._timers, (when, next(self._serial), event))

    def _in_background(self, work, *arguments):
        self._tasks.append(self._pool.submit(work, *arguments))

    def _follow(self, entry):
        if entry.object_ref.resource != POD.resource:
            return
        name = entry.object_ref.name.partition("-run")[0]
        if entry.category == BINDS:
            self._binds[name].append(entry.stage_timestamp.timestamp())
            if len(self._binds[name]) == self._gangs[name].members:
                self._start(self._gangs[name])
        elif entry.category == "deletes" and (nodes := self._running.pop(name, None)):
            self._counts["gangs evicted"] += 1
            self._at(time.time() + GRACE_SECONDS, partial(self._replace, self._gangs[name], nodes))

    def _start(self, gang):
        """The audit log does not say where a pod was bound."""
        pods = (self._api.get(POD, name, gang.team) for name in self._pod_names(gang))
        nodes = self._running[gang.name] = [pod["spec"]["nodeName"] for pod in pods]
        self._starts.append(_Start(self._created[gang.name], self._binds.pop(gang.name), nodes))
        self._counts["gangs started"] += 1

    def _arrive(self):
        gang = self._load.arrival()
        self._gangs[gang.name] = gang
        self._counts["gangs arrived"] += 1
        self._in_background(self._create, gang, gang.manifests())

    def _finish(self):
        if not self._running:
            return
        gang = self._gangs[self._rng.choice(list(self._running))]
        self._counts["gangs finished"] += 1
        self._remove_pods(gang, self._running.pop(gang.name))
        self._at(time.time() + GRACE_SECONDS, partial(self._remove_group, gang))

    def _remove_group(self, gang):
        self._in_background(self._api.delete, POD_GROUP, gang.name, gang.team)

    def _replace(self, gang, nodes):
        self._remove_pods(gang, nodes)
        self._runs[gang.name] += 1
        self._in_background(self._create, gang, gang.manifests(self._runs[gang.name])[1:])

    def _create(self, gang, manifests):
        self._api.create_all(manifests)
        self._created[gang.name] = time.time()

    def _remove_pods(self, gang, nodes):
        def remove(name, node):
            self._freed[node].append(time.time())
            self._api.delete(POD, name, gang.team)

        for name, node in zip(self._pod_names(gang), nodes, strict=True):
            self._in_background(remove, name, node)

    def _pod_names(self, gang):
        return [pod["metadata"]["name"] for pod in gang.manifests(self._runs[gang.name])[1:]]


def _cpu_seconds(process):
    """With that of the processes that it has started for searches."""
    return sum(sum(each.cpu_times()[:4]) for each in (process, *process.children(recursive=True)))


def _p99(values):
    return quantiles(values, n=100, method="inclusive")[-1]
