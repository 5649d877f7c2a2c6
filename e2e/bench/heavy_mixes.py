"""Seeded groups that are legal but heavy, with any mix of the rules that plugins evaluate."""

import math
import random

from e2e.bench.clusters import (
    HOST_LABEL,
    RACK_LABEL,
    RACK_SIZE,
    ZONE_LABEL,
    members_of,
    node_name,
    pod,
    racked_nodes,
)
from e2e.bench.heavy_inputs import HIGH, REQUIRED, Heavy, spread_over
from gangline import testing
from gangline.testing import devices, storage

_KEYS = (HOST_LABEL, RACK_LABEL, ZONE_LABEL)
_RULES = (
    *("anti-affinity", "affinity", "preferences", "spread", "ports", "node terms", "volumes"),
    *("devices", "required level", "preferred level", "elastic", "preempts"),
)


def describe(seed, scale):
    sizes, rules = _draw(random.Random(seed), scale)
    return ", ".join([*(f"{count} {name}" for name, count in sizes.items()), *rules])


def mix(seed, scale):
    rng = random.Random(seed)
    sizes, rules = _draw(rng, scale)
    work, names = [], [f"heavy-{number}" for number in range(sizes["children"])]
    if len(names) > 1:
        work.append(testing.composite("heavy", len(names)))
    for name in names:
        work += _group(rng, name, sizes, rules)
    return Heavy(_cluster(rng, sizes, rules), work, None)


def _draw(rng, scale):
    def up_to(most):
        # Half are drawn from the top of the range, where the trouble is.
        lowest = rng.choice([0, 0.7]) * math.log(most)
        return max(1, round(math.exp(rng.uniform(lowest, math.log(most)))))

    pods = up_to(max(2, 4000 * scale))
    sizes = {
        "nodes": max(RACK_SIZE, up_to(max(2, 4000 * scale))),
        "pods": pods,
        "children": rng.choice([1, up_to(min(pods + 1, 1000))]),
        "shapes": rng.choice([1, up_to(min(pods + 1, 1000))]),
        "terms": up_to(20),
        "running per node": rng.choice([0, 2, 8]),
    }
    return sizes, [rule for rule in _RULES if rng.random() < 0.3]


def _cluster(rng, sizes, rules):
    nodes = list(racked_nodes(sizes["nodes"]))
    cluster = [testing.priority_class("high", 1000), *nodes]
    for number in range(len(nodes) * sizes["running per node"]):
        labels = {"app": f"app-{rng.randrange(50)}"}
        node = node_name(number % len(nodes))
        cluster.append(pod(f"running-{number}", node=node, gpus=1, labels=labels))
    if "volumes" in rules:
        cluster.append(storage.storage_class("disks", "disk.example.com"))
    if "devices" in rules:
        cluster.append(devices.device_class())
        cluster += [devices.device_slice(node_name(number), 8) for number in range(len(nodes))]
    return cluster


def _group(rng, name, sizes, rules):
    size = max(1, sizes["pods"] // sizes["children"])
    spec = {"parentCompositePodGroupName": "heavy"} if sizes["children"] > 1 else {}
    levels = [{"key": ZONE_LABEL}] * ("required level" in rules)
    levels += [{"key": RACK_LABEL, "mode": "Preferred"}] * ("preferred level" in rules)
    if levels:
        spec["schedulingConstraints"] = {"topology": levels}
    work = [testing.pod_group(name, max(1, size // 2) if "elastic" in rules else size, **spec)]
    shared = _peer_rules(rng, name, sizes["terms"], rules) | (HIGH if "preempts" in rules else {})
    for rank in range(size):
        shape, member = rng.randrange(sizes["shapes"]), f"{name}-{rank}"
        own = dict(shared)
        if "node terms" in rules:
            racks = [f"rack-{(shape + each) % 9:04}" for each in range(3)]
            term = {"matchExpressions": [{"key": RACK_LABEL, "operator": "NotIn", "values": racks}]}
            only = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}
            own["affinity"] = own["affinity"] | only
        if "volumes" in rules:
            work.append(storage.claim(member, "disks"))
            own["volumes"] = storage.mounts(member)
        if "devices" in rules:
            work.append(devices.device_claim(member))
            own["resourceClaims"] = [{"name": "gpu", "resourceClaimName": member}]
        work.append(pod(member, group=name, cpu=f"{1000 + shape}m", gpus=1 + shape % 4, **own))
        if "ports" in rules:
            ports = [{"containerPort": x, "hostPort": x} for x in (1000 + shape, 3000 + shape % 7)]
            work[-1]["spec"]["containers"][0]["ports"] = ports
    return work


def _peer_rules(rng, name, count, rules):
    def term(selector):
        return {"topologyKey": rng.choice(_KEYS), "labelSelector": selector}

    def others():
        operator = rng.choice(["In", "NotIn", "DoesNotExist"])
        key, values = ("app", [f"app-{rng.randrange(99)}"])
        if operator == "DoesNotExist":
            key, values = f"absent-{rng.randrange(99)}", []
        tests = [{"key": key, "operator": operator, "values": values}]
        return {"matchExpressions": [*tests, {"key": "app", "operator": "Exists"}]}

    near, apart, spec = {}, {}, {}
    if "anti-affinity" in rules:
        apart[REQUIRED] = [term(members_of(name)), *(term(others()) for _ in range(count - 1))]
    if "affinity" in rules:
        near[REQUIRED] = [term(members_of(name))]
    if "preferences" in rules:
        liked = [{"weight": 1 + n, "podAffinityTerm": term(others())} for n in range(count)]
        near["preferredDuringSchedulingIgnoredDuringExecution"] = liked
    if "spread" in rules:
        when = rng.choice(["DoNotSchedule", "ScheduleAnyway"])
        keys = rng.sample(_KEYS, 2)
        spec["topologySpreadConstraints"] = [spread_over(x, members_of(name), when) for x in keys]
    return spec | {"affinity": {"podAffinity": near, "podAntiAffinity": apart}}
