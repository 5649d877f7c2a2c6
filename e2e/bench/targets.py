"""The ratios that Gangline aims for, and how the results compare with them."""

from statistics import median
from typing import NamedTuple

from rich import box
from rich.table import Table

from e2e.bench import (
    alibaba,
    arriving,
    commands,
    congestion,
    deciding,
    draining,
    heavy,
    steady,
    takeover,
)
from e2e.bench.contenders import CEILING, GANGLINE, KUBE_SCHEDULER, MOST_ALLOCATED
from e2e.bench.report import summary
from e2e.bench.run import CPU, FIRST_BIND, LAST_WRITE, MEMORY, RATE


class Figure(NamedTuple):
    workload: str
    entrant: str
    label: str

    def values(self, results):
        return [run[self.label] for run in results.get(self.workload, {}).get(self.entrant, ())]


class Target(NamedTuple):
    name: str
    ours: Figure
    theirs: Figure | None
    """With None, the goal is for our figure itself."""
    goal: float
    at_most: bool = False

    def ratios(self, results):
        """Round by round."""
        if self.theirs is None:
            return self.ours.values(results)
        pairs = zip(self.ours.values(results), self.theirs.values(results), strict=False)
        return [ours / theirs for ours, theirs in pairs]

    def is_met(self, ratios):
        return median(ratios) <= self.goal if self.at_most else median(ratios) >= self.goal


def _against(peer, workload, label, goal, at_most=False, entrant=GANGLINE):
    ours, theirs = Figure(workload, entrant, label), Figure(workload, peer, label)
    return Target(f"{workload}: {label.strip()} / {peer}", ours, theirs, goal, at_most)


def _at_most(workload, label, goal, entrant=GANGLINE):
    name = f"{workload}: {label}" + ("" if entrant == GANGLINE else f", {entrant}")
    return Target(name, Figure(workload, entrant, label), None, goal, True)


def _deciding(entrant, live_workload, goal):
    ours = Figure("decisions", entrant, deciding.DECIDED)
    theirs = Figure(live_workload, KUBE_SCHEDULER, RATE)
    return Target(f"decisions: {entrant} / {KUBE_SCHEDULER} end to end", ours, theirs, goal)


TARGETS = [
    _against(KUBE_SCHEDULER, "gangs-of-8", RATE, 2.5),
    _against(KUBE_SCHEDULER, "gangs-of-8", CPU, 0.4, at_most=True),
    _against(KUBE_SCHEDULER, "gangs-of-8", MEMORY, 1, at_most=True),
    _against(KUBE_SCHEDULER, "gangs-of-8", LAST_WRITE, 0.5, at_most=True),
    _against(CEILING, "gangs-of-8", RATE, 0.9),
    _against(CEILING, "gangs-of-8", FIRST_BIND, 1.3, at_most=True),
    _against(CEILING, "gangs-of-1000", RATE, 0.85),
    _against(CEILING, "lone-pods", RATE, 0.9),
    _against(KUBE_SCHEDULER, "anti-affinity", RATE, 2.5),
    _against(KUBE_SCHEDULER, "topology-spread", RATE, 2.5),
    _against(KUBE_SCHEDULER, "devices", RATE, 2),
    _against(KUBE_SCHEDULER, "idle-arrival", arriving.MEDIAN, 1, at_most=True),
    _against(KUBE_SCHEDULER, "idle-arrival", arriving.P99, 1, at_most=True),
    _against(congestion.ALONE, "congested", RATE, 0.8),
    _against(KUBE_SCHEDULER, "alibaba", RATE, 2),
    _against(KUBE_SCHEDULER, "alibaba", alibaba.GPUS, 1),
    _against(MOST_ALLOCATED, "alibaba", alibaba.GPUS, 1),
    _against(draining.UNCONSTRAINED, "rack-bound", RATE, 0.85),
    _against(draining.NO_QUEUES, "queues", RATE, 0.9),
    _at_most("steady", steady.MEDIAN, 100),
    _at_most("steady", steady.P99, 1000),
    _at_most("steady", steady.CORES, 0.5),
    _at_most("takeover", takeover.FIRST_BIND, 1, takeover.SMALL),
    _at_most("takeover", takeover.FIRST_BIND, 1, takeover.LARGE),
    _at_most("commands", commands.SECONDS, 0.3, commands.HELP),
    _against(commands.KUBECTL, "commands", commands.SECONDS, 3, True, commands.STATUS),
    _deciding(deciding.SMALL, "gangs-of-8", 20),
    _deciding(deciding.LARGE, "gangs-of-1000", 200),
    _against(deciding.TENTH, "scaling", deciding.PER_DECISION, 12, True, deciding.FULL),
    _against(deciding.TENTH, "scaling", deciding.GROWTH, 12, True, deciding.FULL),
    _against(heavy.HOLDS_OFF, "departures", heavy.PER_DEPARTURE, 2, True, heavy.HOLDS_DUE),
]


def table(results):
    """The targets for which `results`, by workload, have both sides."""
    grid = Table("ratio", "measured", "target", "", box=box.SIMPLE_HEAD)
    for target in TARGETS:
        if ratios := target.ratios(results):
            goal = f"at {'most' if target.at_most else 'least'} {target.goal:g}"
            grid.add_row(
                target.name, summary(ratios), goal, "met" if target.is_met(ratios) else "MISSED"
            )
    return grid
