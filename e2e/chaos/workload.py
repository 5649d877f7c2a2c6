"""The cluster of a chaos run, and the seeded gangs that come to it."""

from dataclasses import dataclass

from e2e.preempting import disruption_budget
from gangline.testing import GROUP_LABEL, node, pod, pod_group, priority_class

NODES = 20
RACKS = 4
RACK = "example.com/rack"
URGENT = priority_class("urgent", 100)

_SIZES = (2, 2, 2, 3, 3, 4, 4, 4, 6, 8, 12)
_TOO_MANY_GPUS = 9


@dataclass(frozen=True)
class Spec:
    name: str
    gpus: tuple
    """By rank."""
    minimum: int
    controller: str | None
    """`job` makes new pods and leaves failed ones. `set` deletes those, and reuses names."""
    urgent: bool
    group_fields: dict
    run_seconds: float
    min_available: int = 0
    """That of its disruption budget, if it has one."""

    @property
    def feasible(self):
        return _TOO_MANY_GPUS not in self.gpus

    def group(self):
        manifest = pod_group(self.name, self.minimum, **self.group_fields)
        # The checker reads the budget here, so that it needs no further watch.
        manifest["metadata"]["annotations"] = {"example.com/min-available": str(self.min_available)}
        return manifest

    def budget(self):
        return disruption_budget(self.name, {GROUP_LABEL: self.name}, self.min_available)

    def pod(self, rank, generation):
        name = f"{self.name}-{rank}-{0 if self.controller == 'set' else generation}"
        priority = {"priorityClassName": "urgent"} if self.urgent else {}
        manifest = pod(name, group=self.name, gpus=self.gpus[rank], cpu="4", **priority)
        if self.controller:
            owner = {"apiVersion": "example.com/v1", "kind": "Trainer", "controller": True}
            manifest["metadata"]["ownerReferences"] = [
                owner | {"name": self.name, "uid": self.name}
            ]
        return manifest


def gpu_node(serial, rack):
    return node(f"node-{serial}", cpu="32", labels={RACK: str(rack)})


def draw_gang(name, random):
    size = random.choice(_SIZES)
    gpus = [random.choice((1, 2, 4, 8) if size <= 3 else (1, 2, 4) if size <= 6 else (1, 2))] * size
    urgent = random.random() < 0.1
    if urgent and size <= 8:
        # Whole nodes are seldom free, so these preempt.
        gpus = [8] * size
    minimum, fields = size, {}
    twist = random.random()
    if twist < 0.15:
        gpus[0] = random.choice((0, 1, 3))
    elif twist < 0.25 and size > 3:
        minimum = size - 1
    elif twist > 0.99:
        gpus[0] = _TOO_MANY_GPUS
    if random.random() < 0.2 and not urgent:
        fields["schedulingConstraints"] = {"topology": [{"key": RACK}]}
    if random.random() < 0.3:
        fields["disruptionMode"] = "PodGroup"
    [controller] = random.choices(("job", "set", None), (5, 4, 1))
    seconds = random.uniform(0.5, 2.5)
    kept = 0 if urgent else random.choice((0, 0, 0, size - 1, size))
    return Spec(name, tuple(gpus), minimum, controller, urgent, fields, seconds, kept)
