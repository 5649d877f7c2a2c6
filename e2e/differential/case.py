"""One question for a scheduler: may this pod, the probe, go to that node, the target?

Many cases share a cluster without touching. Each has its own nodes, namespaces and label keys. The
probe asks for a resource that only its target has: a node selector would change the answer, since
topology spread counts only the nodes that it selects.
"""

import random
from dataclasses import dataclass

from gangline.testing import node, pod

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PROBE = "probe"


@dataclass
class Step:
    """An object to create, and what happens to it next."""

    manifest: dict
    status: dict | None = None
    labels: dict | None = None
    """Labels that are set after creation."""
    deleted: bool = False
    """Whether it is left terminating."""


class Case:
    def __init__(self, family, seed, scheduler):
        self.name = f"{family}-{seed}-{scheduler}"
        self.rng = random.Random(f"{family}-{seed}")
        self.steps = []
        self.add_namespace(self.name)
        self.nodes = []
        self.scheduler = scheduler
        self._pin = f"example.com/{self.name}"
        self._running = 0

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, *options):
        return self.rng.choice(options)

    def some(self, options, fewest, most):
        return self.rng.sample(options, self.rng.randint(fewest, most))

    def repeat(self, fewest, most):
        return range(self.rng.randint(fewest, most))

    def maybe(self, probability, **fields):
        """Each of the fields, with this probability."""
        return {name: value for name, value in fields.items() if self.chance(probability)}

    def key(self, name):
        return f"{self.name}.example.com/{name}"

    def add(self, manifest, **later):
        self.steps.append(Step(manifest, **later))
        return manifest

    def add_namespace(self, name, **labels):
        metadata = {"name": name, "labels": labels}
        self.add({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        return name

    def add_node(self, allocatable=None, **settings):
        """The first one is the target."""
        manifest = node(f"{self.name}-{len(self.nodes)}", **settings)
        pin = {} if self.nodes else {self._pin: "1"}
        for amounts in ("capacity", "allocatable"):
            manifest["status"][amounts] |= {**(allocatable or {}), **pin}
        self.nodes.append(self.add(manifest)["metadata"]["name"])
        return self.nodes[-1]

    def add_running(self, at, namespace=None, relabel=None, **settings):
        """A bound pod. Now and then it is terminating or has finished."""
        self._running += 1
        name = f"running-{self._running}"
        manifest = pod(name, node=at, namespace=namespace or self.name, **settings)
        fate = self.pick(*[None] * 8, "terminating", "finished")
        status = {"phase": self.pick("Succeeded", "Failed")} if fate == "finished" else None
        return self.add(manifest, status=status, labels=relabel, deleted=fate == "terminating")

    def add_probe(self, relabel=None, **settings):
        manifest = pod(PROBE, namespace=self.name, scheduler=self.scheduler, **settings)
        pin = {"name": "pin", "image": "pause", "resources": {"limits": {self._pin: "1"}}}
        manifest["spec"]["containers"].append(pin)
        return self.add(manifest, labels=relabel)
