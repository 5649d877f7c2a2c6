"""Runs the engine through a history: objects come and go, time passes, and binds are seen."""

from copy import deepcopy

from gangline.config import Config, convert_strictly
from gangline.dialects.catalogue import READERS
from gangline.dialects.wire import timestamp
from gangline.documents import Document
from gangline.engine.decisions import Plan
from gangline.simulation.simulator import Simulator
from gangline.telemetry.tracing import Tracer

_KINDS = {reader.kind.name: reader.kind for reader in READERS[::-1]}


class _CycleLog(Tracer):
    def __init__(self):
        self.groups = []

    def span(self, name, /, **attributes):
        if name == "cycle":
            self.groups.append(attributes["group"].removeprefix("default/"))
        return super().span(name)


class Driver:
    """Stands in for the API server. Pods are in the default namespace, and go by their names."""

    def __init__(self, *manifests, config=None, plugins=None, names=None):
        self._log = _CycleLog()
        settings = convert_strictly(config or {}, Config, "config")
        self.simulator = Simulator(settings, names, self._log, plugins)
        self.scheduler = self.simulator.scheduler
        self.objects = {}
        self.now = 0
        self._created = 0
        self.apply(*manifests)

    @property
    def cycles(self):
        """The groups that the last `run` tried, in order."""
        return self._log.groups

    def apply(self, *manifests):
        """Create or replace. Each new object is a second younger than the last."""
        for manifest in map(deepcopy, manifests):
            metadata = manifest["metadata"]
            key = (manifest["kind"], metadata["name"])
            self._created += 1
            fresh = {"uid": f"uid-{self._created}", "creationTimestamp": timestamp(self._created)}
            old = self.objects[key]["metadata"] if key in self.objects else fresh
            manifest["metadata"] = {name: old[name] for name in fresh} | metadata
            self.objects[key] = manifest
            self.simulator.load([Document("test", manifest)])

    def change(self, kind, name, **sections):
        """Set fields of `metadata`, `spec` or `status`."""
        old = self.objects[kind, name]
        self.apply(old | {key: old.get(key, {}) | fields for key, fields in sections.items()})

    def delete(self, kind, name):
        del self.objects[kind, name]
        key = f"default/{name}" if _KINDS[kind].namespaced else name
        self.scheduler.observe(_KINDS[kind], key, None)

    def run(self, after=0):
        """Let seconds pass, run the cycles that are due, and return the new bindings."""
        self.now += after
        self._log.groups = []
        plans = [each for each in self.simulator.drain(self.now) if isinstance(each, Plan)]
        bindings = {pod.name: node for plan in plans for pod, node in plan.placements}
        for name, node in bindings.items():
            self.change("Pod", name, spec={"nodeName": node})
        return bindings

    def condition(self, name):
        """The PodScheduled condition that a waiting pod would be given, or None."""
        store = self.scheduler.view
        root = store.groups.root_of(store.pods[f"default/{name}"])
        told = self.scheduler.view.status(root).pods
        return next((condition for pod, condition in told if pod.name == name), None)
