"""Judges allocations, and finds one by brute force, without any of the plugin's code."""

from collections import Counter
from itertools import combinations, product

from gangline.plugin import parse_quantity


def published(manifests):
    """Each device with its slice, by its id, and the size of everything that devices draw on."""
    devices, sizes = {}, {}
    for spec in (each["spec"] for each in manifests if each["kind"] == "ResourceSlice"):
        pool = spec["driver"], spec["pool"]["name"]
        for counters in spec.get("sharedCounters", ()):
            sizes |= _amounts((*pool, "set", counters["name"]), counters["counters"])
        for device in spec.get("devices", ()):
            devices[key := (*pool, device["name"])] = device, spec
            sizes |= _amounts(key, device.get("capacity", {})) | {key: 1}
    return devices, sizes


def overdrawn(manifests):
    """What the claims among these manifests take more of than there is."""
    claims = (each for each in manifests if each["kind"] == "ResourceClaim")
    return excess(takes_of(claims), *published(manifests))


def takes_of(claims):
    allocations = (each.get("status", {}).get("allocation") or {} for each in claims)
    results = (x for each in allocations for x in each.get("devices", {}).get("results", ()))
    return [
        (
            (x["driver"], x["pool"], x["device"]),
            x.get("consumedCapacity", {}) if "shareID" in x else None,
        )
        for x in results
        if not x.get("adminAccess")
    ]


def excess(takes, devices, sizes):
    """A take is a device's id, and what it consumes or else None."""
    used = Counter()
    for key, consumed in takes:
        if consumed is None:
            used[key] += 1
        used.update({(*key, name): parse_quantity(n) for name, n in (consumed or {}).items()})
    for key in {key for key, _ in takes} & devices.keys():
        for each in devices[key][0].get("consumesCounters", ()):
            used.update(_amounts((*key[:2], "set", each["counterSet"]), each["counters"]))
    return [key for key, amount in used.items() if amount > sizes.get(key, 1)]


def gang_fits(members, manifests, suits, taken=(), per_node=None):
    """Whether members can all have devices. Each is a claim's `devices`.

    `suits` says whether a device matches a request. A node takes at most `per_node` members.
    """
    devices, sizes = published(manifests)
    nodes = [each["metadata"]["name"] for each in manifests if each["kind"] == "Node"]

    def place(waiting, takes, hosts):
        return not waiting or any(
            place(waiting[1:], [*takes, *more], [*hosts, node])
            for node in nodes
            if hosts.count(node) != per_node
            for more in _allocations(waiting[0], node, devices, suits)
            if not excess([*takes, *more], devices, sizes)
        )

    return place(members, list(taken), [])


def _allocations(claim, node, devices, suits):
    near = {key: x for key, (x, spec) in devices.items() if spec.get("nodeName", node) == node}
    ways = [
        [
            [(key, _consumed(near[key], ask)) for key in chosen]
            for ask in request.get("firstAvailable") or [request["exactly"]]
            for chosen in combinations([x for x in near if suits(near[x], ask)], ask["count"])
        ]
        for request in claim["requests"]
    ]
    for together in product(*ways):
        takes = [take for each in together for take in each]
        if all(_holds(x, [near[key] for key, _ in takes]) for x in claim.get("constraints", ())):
            yield takes


def _holds(constraint, devices):
    [(kind, attribute)] = constraint.items()
    given = [
        x for each in devices for x in each["attributes"][attribute.partition("/")[2]].values()
    ]
    values = [set(each) if isinstance(each, list) else {each} for each in given]
    if kind == "matchAttribute":
        return bool(set.intersection(*values))
    return len(set.union(*values)) == sum(map(len, values))


def _consumed(device, ask):
    if not device.get("allowMultipleAllocations"):
        return None
    asked = ask.get("capacity", {}).get("requests", {})
    return {name: asked.get(name, each["value"]) for name, each in device["capacity"].items()}


def _amounts(owner, values):
    return {(*owner, name): parse_quantity(each["value"]) for name, each in values.items()}
