"""A driver that makes the devices plugin's writes, and shows them only when it is told to."""

import math
from copy import deepcopy

from gangline.dialects.wire import timestamp
from gangline.documents import Document
from gangline.engine.decisions import Plan
from gangline.inputs.feeds import feeds
from gangline.testing import GPU, node, pod
from gangline.testing.devices import (
    device,
    device_claim,
    device_class,
    device_slice,
    mig_slices,
    named,
    profile,
    request,
)
from tests.evicting_driver import EvictingDriver

NO_BACKOFF = {"queue": {"initialBackoffSeconds": 0.001, "maxBackoffSeconds": 0.001}}


def machines(*counts):
    """Nodes n0, n1... with so many devices each, or with these, and the class `gpu`."""
    nodes = [node(f"n{i}") for i in range(len(counts))]
    return [device_class(), *nodes, *(device_slice(f"n{i}", n) for i, n in enumerate(counts))]


def dra_machines(*counts):
    """The same with no device plugin. The class serves the GPU resource."""
    slices = [device_slice(f"n{i}", n) for i, n in enumerate(counts)]
    nodes = [node(f"n{i}", gpus=0) for i in range(len(counts))]
    return [device_class(extendedResourceName=GPU), *nodes, *slices]


def mig_machines(*counts, apart=False):
    """With so many GPUs each. The class `gpu` has the whole ones, and `mig` the partitions."""
    whole, mig = device_class(extendedResourceName=GPU), device_class("mig")
    for each, sign in ((whole, ""), (mig, "!")):
        each["spec"]["selectors"].append({"cel": {"expression": sign + profile("whole")}})
    slices = [x for i, n in enumerate(counts) for x in mig_slices(f"n{i}", n, apart=apart)]
    return [whole, mig, *(node(f"n{i}", gpus=0) for i in range(len(counts))), *slices]


def part(name, count=1):
    return request(count=count, of="gpu" if name == "whole" else "mig", where=profile(name))


def shareable(name="d", memory="80Gi", **policy):
    capacity = {"value": memory} | ({"requestPolicy": policy} if policy else {})
    return device(name, allowMultipleAllocations=True, capacity={"memory": capacity})


def share(memory, name="gpu", count=1):
    return request(name, count, capacity={"requests": {"memory": memory}})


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
            ours = key in self.objects or "ownerReferences" in manifest["metadata"]
            if self.lagging and ours and key[0] == "ResourceClaim":
                fresh = {"uid": f"unseen-{self._version}", "creationTimestamp": timestamp(self.now)}
                manifest["metadata"] = fresh | manifest["metadata"]
                self.objects[key] = manifest
                self._unseen.append(manifest)
            else:
                super().apply(manifest)

    def delete(self, kind, name):
        if kind == "Pod":
            super().delete(kind, name)
            return
        self._unseen = [each for each in self._unseen if each["metadata"]["name"] != name]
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

    @property
    def claims(self):
        return [name for kind, name in self.objects if kind == "ResourceClaim"]

    def extended_claim(self, name):
        """What the pod's status says of its claim for extended resources."""
        return self.pods[name].get("status", {}).get("extendedResourceClaimStatus", {})

    def play_controller(self):
        """Frees the claims whose pods have all gone."""
        for name in self.claims:
            consumers = self.status(name).get("reservedFor", ())
            if consumers and not any(each["name"] in self.pods for each in consumers):
                self.deallocate(name)

    def settle(self, rounds=6):
        """Victims leave one at a time, and their claims are freed later. Returns what started."""
        started = self.run(1)
        for _ in range(rounds):
            while self.terminating:
                self.delete("Pod", self.terminating[0])
                started |= self.run(1)
                self.play_controller()
                started |= self.run(1)
            self.tidy()
            started |= self.run(3)
        return started

    def deallocate(self, *claims):
        for name in claims:
            self.apply(self.objects["ResourceClaim", name] | {"status": {}})

    def plan(self):
        """The next plan, with nothing written yet. None once no cycle is due."""
        self.now += 1
        return next((x for x in self.decisions(bind=math.inf) if isinstance(x, Plan)), None)

    def writes(self, plan):
        found = []
        for writes in self.scheduler.writes_for(plan, self.now).values():
            found += [each for each in writes if each not in found]
        return found

    def write(self, writes):
        """As one chain per object. Returns whether all landed."""
        written = set()
        for write in writes:
            if write.verb == "create":
                written.add((write.kind.name, write.name))
                self.apply(_created(write))
                continue
            old = self.objects[key := (write.kind.name, write.name)]
            if key not in written and write.version not in ("", old["metadata"]["resourceVersion"]):
                return False
            written.add(key)
            if write.verb == "delete":
                self.delete(*key)
                continue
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


def _created(write):
    header = {"apiVersion": write.kind.api_version, "kind": write.kind.name}
    return _merged(header | write.patch, {"metadata": {"namespace": write.namespace}})


def _merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    merged = dict(old or {})
    for key, value in patch.items():
        merged[key] = _merged(merged.get(key), value)
    return {key: value for key, value in merged.items() if value is not None}
