"""A driver whose victims take time to leave, and whose scheduler can be restarted."""

import math

from gangline.dialects.wire import timestamp
from gangline.documents import Document
from gangline.engine.decisions import Eviction, Plan, SolveRequest, Waiting
from gangline.model.kinds import POD
from gangline.simulation.applier import (
    Bound,
    Deleted,
    Gone,
    InMemoryApplier,
    Lag,
    Marked,
    Nominated,
)
from gangline.simulation.simulator import Simulator
from tests.driver import Driver

GRACE_SECONDS = 30
_MAX_STEPS = 20_000


class EvictingDriver(Driver):
    """Pods may be in any namespace, but their names must differ."""

    def __init__(self, *manifests, **options):
        self.rounds = []
        """Every eviction so far."""
        self.searches = 0
        self.lag = Lag(delete=math.inf)
        self.refused, self.undeletable = set(), set()
        """The pods whose binds fail, and those whose deletes do."""
        self.unseen, self._hide_binds = [], False
        super().__init__(*manifests, **options)
        self._start_applier()

    @property
    def evicted(self):
        return sorted(pod.name for each in self.rounds for pod in each.victims)

    @property
    def pods(self):
        return {name: each for (kind, name), each in self.objects.items() if kind == "Pod"}

    @property
    def terminating(self):
        return [name for name, each in self.pods.items() if "deletionTimestamp" in each["metadata"]]

    def delete(self, kind, name):
        if kind != "Pod":
            super().delete(kind, name)
            return
        namespace = self.objects.pop((kind, name))["metadata"]["namespace"]
        self.scheduler.observe(POD, f"{namespace}/{name}", None)

    def let_victims_leave(self):
        for name in self.terminating:
            self.delete("Pod", name)

    def restart(self):
        self.simulator = Simulator(self.scheduler.config, None, self._log)
        self.scheduler = self.simulator.scheduler
        self.simulator.load(Document("test", each) for each in self.objects.values())
        self._start_applier()

    def held(self, name, namespace="default"):
        """What the group's status would show as held."""
        key = next(k for k in self.scheduler.view.queued if k[1:3] == (namespace, name))
        return self.scheduler.view.status(key).groups[0].held

    def decisions(self, **lag):
        """Carry out what is due now. By default, victims stay until they are let go."""
        self._log.groups = []
        self._applier.lag = self.lag._replace(**lag)
        for step, decision in enumerate(self._applier.decisions(self.now)):
            assert step < _MAX_STEPS, f"still deciding after {_MAX_STEPS} steps"
            outcome = decision.outcome
            self.searches += isinstance(outcome, SolveRequest)
            self.rounds += [outcome] if isinstance(outcome, Eviction) else []
            if isinstance(outcome, Waiting):
                assert not outcome.failed, outcome.why
            yield outcome

    def run(self, after=0, *, slow_solver=False, slow_watch=False):
        """A slow solver answers only once no cycle is due. A slow watch shows no binds."""
        self.now += after
        self._hide_binds = slow_watch
        plans = [x for x in self.decisions(solver_last=slow_solver) if isinstance(x, Plan)]
        return {pod.name: node for plan in plans for pod, node in plan.placements}

    def bind(self, name, node):
        self.change("Pod", name, spec={"nodeName": node}, status={"startTime": timestamp(self.now)})

    def mark(self, name, reason):
        mark = {"type": "DisruptionTarget", "status": "True", "reason": reason}
        mark["lastTransitionTime"] = timestamp(self.now)
        self.change("Pod", name, status={"conditions": [mark]})

    def _show(self, change):
        name = change.pod.name
        match change:
            case Bound() if self._hide_binds:
                self.unseen.append(change)
            case Bound():
                self._show_bind(change)
            case Nominated():
                self.change("Pod", name, status={"nominatedNodeName": change.node})
            case Marked() if not change.pod.released:
                self.mark(name, change.reason)
            case Deleted():
                leaves_at = timestamp(self.now + GRACE_SECONDS)
                self.change("Pod", name, metadata={"deletionTimestamp": leaves_at})
            case Gone():
                self.delete("Pod", name)

    def _show_bind(self, bound):
        self.bind(bound.pod.name, bound.node)

    def _refuses(self, change):
        return change.pod.name in (self.refused if isinstance(change, Bound) else self.undeletable)

    def _start_applier(self):
        self._applier = InMemoryApplier(self.scheduler, self._show, self._refuses)
