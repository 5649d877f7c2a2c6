"""A driver whose victims take time to leave, and whose scheduler can be restarted."""

from gangline.dialects.wire import timestamp
from gangline.documents import Document
from gangline.engine.decisions import Eviction, Plan, Reason, SolveRequest, Waiting
from gangline.model.kinds import POD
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
        super().__init__(*manifests, **options)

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

    def held(self, name, namespace="default"):
        """What the group's status would show as held."""
        key = next(k for k in self.scheduler.view.queued if k[1:3] == (namespace, name))
        return self.scheduler.view.status(key).groups[0].held

    def run(self, after=0, *, slow_solver=False, slow_watch=False):
        """A slow solver answers only once no cycle is due. A slow watch shows no binds."""
        self.now += after
        self._log.groups = []
        scheduler, bindings, questions = self.scheduler, {}, []
        for _ in range(_MAX_STEPS):
            decision = None if questions and not slow_solver else scheduler.step(self.now)
            if decision is None and not questions:
                return bindings
            if decision is None:
                asked = questions.pop(0)
                self.searches += 1
                scheduler.answer(asked.key, asked.outcome.solve())
            elif isinstance(outcome := decision.outcome, SolveRequest):
                questions.append(decision)
            elif isinstance(outcome, Eviction):
                self._evict(outcome)
            elif isinstance(outcome, Plan):
                scheduler.settle(outcome, (), "", self.now)
                for pod, node in outcome.placements:
                    bindings[pod.name] = node
                    if not slow_watch:
                        self.bind(pod.name, node)
            elif isinstance(outcome, Waiting):
                assert outcome.reason is not Reason.ERROR, outcome.why
        raise AssertionError(f"still deciding after {_MAX_STEPS} steps")

    def bind(self, name, node):
        self.change("Pod", name, spec={"nodeName": node}, status={"startTime": timestamp(self.now)})

    def _evict(self, eviction):
        self.rounds.append(eviction)
        for pod, node in eviction.plan.placements if eviction.plan else ():
            self.change("Pod", pod.name, status={"nominatedNodeName": node})
        mark = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
        for pod in eviction.victims:
            self.change(
                "Pod",
                pod.name,
                metadata={"deletionTimestamp": timestamp(self.now + GRACE_SECONDS)},
                status={"conditions": [mark | {"lastTransitionTime": timestamp(self.now)}]},
            )
        self.scheduler.settle_eviction(eviction, (), "", self.now)
