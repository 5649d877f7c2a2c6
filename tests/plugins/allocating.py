"""A driver that makes the devices plugin's writes, and shows them only when it is told to."""

import math
from copy import deepcopy

from gangline.documents import Document
from gangline.engine.decisions import Plan
from gangline.engine.framework.prebind import writes_for
from gangline.inputs.feeds import feeds
from gangline.testing import node, pod
from gangline.testing.devices import device_claim, device_class, device_slice, named
from tests.evicting_driver import EvictingDriver

NO_BACKOFF = {"queue": {"initialBackoffSeconds": 0.001, "maxBackoffSeconds": 0.001}}


def machines(*counts):
    """Nodes n0, n1... with so many devices each, or with these, and the class `gpu`."""
    nodes = [node(f"n{i}") for i in range(len(counts))]
    return [device_class(), *nodes, *(device_slice(f"n{i}", n) for i, n in enumerate(counts))]


def user(name, *requests, constraints=(), **options):
    """A pod with a claim of the same name."""
    claim = device_claim(name, *requests, constraints=list(constraints))
    return [claim, pod(name, resourceClaims=named(name), **options)]


def allocated(name, where, *devices, **result):
    """A claim as another scheduler left it."""
    results = [
        {"request": "gpu", "driver": "gpu.example.com", "pool": where, "device": each, **result}
        for each in devices
    ]
    field = {"key": "metadata.name", "operator": "In", "values": [where]}
    nodes = {"nodeSelectorTerms": [{"matchFields": [field]}]}
    allocation = {"devices": {"results": results}, "nodeSelector": nodes}
    return device_claim(name) | {"status": {"allocation": allocation}}


class AllocatingDriver(EvictingDriver):
    def __init__(self, *manifests, config=None, **options):
        self.lagging = False
        self._unseen = []
        self._version = 0
        super().__init__(*manifests, config=NO_BACKOFF | (config or {}), **options)

    def apply(self, *manifests):
        for manifest in map(deepcopy, manifests):
            self._version += 1
            manifest["metadata"]["resourceVersion"] = str(self._version)
            key = (manifest["kind"], manifest["metadata"]["name"])
            if self.lagging and key in self.objects and key[0] == "ResourceClaim":
                self.objects[key] = manifest
                self._unseen.append(manifest)
            else:
                super().apply(manifest)

    def delete(self, kind, name):
        if kind == "Pod":
            super().delete(kind, name)
            return
        namespace = self.objects.pop((kind, name))["metadata"].get("namespace")
        feed = next(each for each in feeds(self.scheduler) if each.reader.kind.name == kind)
        feed.deliver(f"{namespace}/{name}" if namespace else name, None)

    def catch_up(self):
        unseen, self._unseen, self.lagging = self._unseen, [], False
        self.simulator.load(Document("test", each) for each in unseen)

    def status(self, claim):
        return self.objects["ResourceClaim", claim].get("status", {})

    def devices(self, claim):
        results = self.status(claim).get("allocation", {}).get("devices", {}).get("results", ())
        return [f"{each['pool']}/{each['device']}" for each in results]

    def deallocate(self, *claims):
        for name in claims:
            self.apply(self.objects["ResourceClaim", name] | {"status": {}})

    def plan(self):
        """The next plan, with nothing written yet. None once no cycle is due."""
        self.now += 1
        return next((x for x in self.decisions(bind=math.inf) if isinstance(x, Plan)), None)

    def writes(self, plan):
        found = []
        for writes in writes_for(plan, self.scheduler.plugins).values():
            found += [each for each in writes if each not in found]
        return found

    def write(self, writes):
        """As one chain per object. Returns whether all landed."""
        written = set()
        for write in writes:
            old = self.objects[key := (write.kind.name, write.name)]
            if key not in written and write.version not in ("", old["metadata"]["resourceVersion"]):
                return False
            written.add(key)
            new = _merged(old, write.patch)
            if write.strategic:
                if "allocation" not in old.get("status", {}):
                    return False
                consumers = old["status"].get("reservedFor", []) + new["status"]["reservedFor"]
                new["status"]["reservedFor"] = list({x["uid"]: x for x in consumers}.values())
            self.apply(new)
        return True

    def fail(self, plan):
        self.scheduler.settle(plan, [each for each, _ in plan.placements], "refused", self.now)

    def tidy(self):
        return [self.write(chain) for chain in self.scheduler.leftovers()]

    def run(self, after=0):
        self.now += after
        bindings = {}
        while plan := self.plan():
            assert not self.scheduler.recheck(plan)
            if not self.write(self.writes(plan)):
                self.fail(plan)
                break
            self.scheduler.settle(plan, (), "", self.now)
            for member, where in plan.placements:
                bindings[member.name] = where
                self.bind(member.name, where)
        return bindings

    def why(self, name):
        return self.condition(name).message


def _merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    merged = dict(old or {})
    for key, value in patch.items():
        merged[key] = _merged(merged.get(key), value)
    return {key: value for key, value in merged.items() if value is not None}
