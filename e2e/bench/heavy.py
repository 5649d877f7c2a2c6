"""What heavy inputs do to the rest: the longest slice, a lone pod's wait, and the memory."""

import contextlib
import gc
import random
import re
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import mean

import psutil

from e2e.bench import heavy_inputs, heavy_mixes
from e2e.bench.audit import BINDS
from e2e.bench.clusters import node_name, pod, scaled
from e2e.bench.contenders import CONTENDERS, GANGLINE
from e2e.bench.offline import Engine, placed
from e2e.bench.report import console
from e2e.bench.rounds import take_turns
from e2e.bench.stage import saved_cluster
from gangline.engine.decisions import Plan
from gangline.model.kinds import POD
from gangline.testing import wait_for

DECIDED = "decided after, s"
LONGEST = "longest slice, ms"
PEAK = "peak memory with its searches, MiB"
PER_DEPARTURE = "CPU per departure, ms"
CORES = "cores, at 5 departures a second"
HOLDS_DUE, HOLDS_OFF = "holds due", "holds off"

MIXES = 40
# They last for longer than the sweep and the review of holds, so that both are counted.
DEPARTURES, PER_SECOND = 600, 5


def heavy(arguments):
    """The known heavy inputs, with no API server, each also at a tenth of its size"""
    entrants = {
        name: partial(_with_a_tenth, make, arguments.scale)
        for name, make in heavy_inputs.INPUTS.items()
    }
    return take_turns(entrants, arguments.repeats)


def heavy_search(arguments):
    """40 seeded mixes of all rules and plugins, searched for the longest slice and most memory"""
    runs = {}
    for seed in range(MIXES * arguments.seed, MIXES * (arguments.seed + 1)):
        make = partial(heavy_mixes.mix, seed)
        runs[seed] = run = _apart(_decide, make, arguments.scale)
        figures = f"{run[DECIDED]:.1f} s, {run[LONGEST]:.0f} ms, {run[PEAK]:.0f} MiB"
        console.print(f"  seed {seed}: {figures}: {heavy_mixes.describe(seed, arguments.scale)}")
    worst = {max((run[x], seed) for seed, run in runs.items())[1] for x in (DECIDED, LONGEST, PEAK)}
    return {f"seed {seed}": [runs[seed]] for seed in sorted(worst)}


def heavy_live(arguments):
    """A lone pod of another namespace, created again and again beside each known heavy input"""
    results = {}
    for name, make in heavy_inputs.INPUTS.items():
        heavy = make(arguments.scale)
        with saved_cluster(heavy.cluster + heavy.work) as open_stage:
            turn = partial(_beside, open_stage, heavy.placed)
            results |= take_turns({name: turn}, arguments.repeats)
    return results


def departures(arguments):
    """Pods leave 2,000 full nodes while 300 gangs of distinct shapes wait, with no API server"""
    sizes = scaled(2000, arguments.scale), scaled(300, arguments.scale)
    entrants = {
        name: lambda _, holds=holds: _apart(_depart, *sizes, holds)
        for name, holds in ((HOLDS_DUE, True), (HOLDS_OFF, False))
    }
    return take_turns(entrants, arguments.repeats)


def _apart(function, *arguments):
    """In a new process, so that the memory is this run's alone."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _with_a_tenth(make, scale, _progress):
    full, tenth = (_apart(_decide, make, each) for each in (scale, scale / 10))
    return full | {"  against a tenth of the size": full[DECIDED] / tenth[DECIDED]}


def _decide(make, scale):
    heavy, engine = make(scale), Engine()
    expected = heavy.placed
    engine.load(heavy.cluster + heavy.work)
    del heavy
    gc.collect()
    gc.freeze()
    outcomes, seconds, longest, peak = engine.decide_as_live(_memory_mib)
    if expected is not None and placed(outcomes) != expected:
        raise RuntimeError(f"{placed(outcomes):,} pods were placed, and not {expected:,}")
    return {DECIDED: seconds, LONGEST: 1000 * longest, PEAK: peak}


def _memory_mib(pid=None):
    """Pages that a search shares with the scheduler count once."""
    process, total = psutil.Process(pid), 0
    for each in (process, *process.children()):
        with contextlib.suppress(OSError, TypeError):
            rollup = Path(f"/proc/{each.pid}/smaps_rollup").read_text()
            total += int(re.search(r"Pss:\s*(\d+) kB", rollup)[1])
    return total / 1024


def _beside(open_stage, expected, _progress):
    with open_stage() as stage:
        api, waits, peak = stage.api, [], 0
        api.create_namespace("other")
        scheduler = CONTENDERS[GANGLINE](stage)
        scheduler.wait_for_log("Scheduling", timeout=120)
        began = time.time()
        while time.time() < began + 5 or len(stage.audit.times[BINDS]) < expected + len(waits):
            name, created = f"lone-{len(waits)}", time.time()
            api.create(pod(name, namespace="other", cpu="1m"))
            wait_for(lambda name=name: api.get(POD, name, "other")["spec"].get("nodeName"), name)
            waits.append(time.time() - created)
            peak = max(peak, _memory_mib(scheduler.pid))
            list(stage.audit.read())
            if time.time() > began + 120:
                raise TimeoutError(f"the heavy input has not started\n{scheduler.log_tail()}")
            time.sleep(0.1)
        return {"lone pod: longest wait, s": max(waits), "  mean, s": mean(waits), PEAK: peak}


def _depart(nodes, gangs, holds):
    cluster = heavy_inputs.full_cluster(nodes, gangs)
    engine = Engine({"holds": {"enabled": holds, "afterSeconds": 0}})
    engine.load(cluster.cluster + cluster.work)
    engine.decide()
    gc.freeze()
    leaving = random.Random(0).sample(range(nodes), min(nodes, DEPARTURES))
    began, started = time.process_time(), 0
    for tick, number in enumerate(leaving):
        engine.scheduler.observe(POD, f"default/running-{number}", None)
        started += sum(isinstance(each, Plan) for each in engine.decide(tick / PER_SECOND)[0])
    per_departure = (time.process_time() - began) / len(leaving)
    node = next(each for each in cluster.cluster if each["metadata"]["name"] == node_name(0))
    began = time.process_time()
    for taints in ([{"key": "flapping", "effect": "NoSchedule"}], []) * 5:
        engine.load([node | {"spec": {"taints": taints}}])
        engine.decide(len(leaving) / PER_SECOND)
    return {
        PER_DEPARTURE: 1000 * per_departure,
        CORES: PER_SECOND * per_departure,
        "CPU per change of a taint, ms": 100 * (time.process_time() - began),
        "gangs started": started,
        "holds at the end": engine.scheduler.view.statistics().holds,
    }
