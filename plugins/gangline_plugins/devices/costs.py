"""What a device costs its node in CPU, memory and the like."""

import math
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import msgspec

from gangline.plugin import parse_quantity
from gangline_plugins.devices import wire
from gangline_plugins.devices.capacity import Amounts, Capacity, thousandths, written

# More than any node has, and small enough to add up.
_MAX_COST = 2**56

T = TypeVar("T")


class Cost(NamedTuple):
    """Of one resource. Amounts are in thousandths."""

    resource: str
    multiplier: Fraction
    capacity: Capacity | None
    """If set, what is consumed of it is multiplied, and not the one device."""
    per_pod: int = 0
    per_container: int = 0
    old_form: bool = False

    def mapped(self, share: Amounts | None) -> int:
        if self.capacity is None:
            return math.ceil(1000 * self.multiplier)
        consumed = self.capacity.value if share is None else self.capacity.among(share) or 0
        return math.ceil(consumed * self.multiplier)


Priced = tuple[tuple[Cost, ...], Amounts | None]
"""The costs of a device, and the share that is taken of it."""


@lru_cache(maxsize=1024)
def read_costs(new: bytes, old: bytes, capacities: tuple[Capacity, ...]) -> tuple[Cost, ...]:
    """From the field's forms in Kubernetes 1.37 and 1.36. Raises ValueError."""

    def capacity(key: str) -> Capacity | None:
        found = next((each for each in capacities if key in (each.name, each.alias)), None)
        if key and found is None:
            raise ValueError(f"the device has no capacity {key}")
        return found

    costs = {}
    for name, before in _decoded(old, dict[str, wire.NodeResourceMapping]).items():
        multiplier = parse_quantity(before.allocation_multiplier)
        costs[name] = Cost(name, multiplier, capacity(before.capacity_key), old_form=True)
    for name, given in _decoded(new, dict[str, wire.NodeResource]).items():
        mapping = given.mapping or wire.NodeMapping(device_multiplier=0)
        key = mapping.capacity_key
        factor = mapping.capacity_multiplier if key else mapping.device_multiplier
        overhead = thousandths(given.overhead.per_pod), thousandths(given.overhead.per_container)
        costs[name] = Cost(name, parse_quantity(factor), capacity(key), *overhead)
    if any(each.multiplier < 0 for each in costs.values()):
        raise ValueError("a multiplier is negative")
    return tuple(costs.values())


def total(devices: Iterable[Priced], containers: int) -> Counter[str]:
    """For one pod, in the units of its requests."""
    sums: Counter[str] = Counter()
    for costs, share in devices:
        for each in costs:
            amount = each.mapped(share) + each.per_pod + containers * each.per_container
            units = amount if each.resource == "cpu" else -(-amount // 1000)
            sums[each.resource] = min(sums[each.resource] + units, _MAX_COST)
    return +sums


def record(claim: str, containers: list[str], devices: list[Priced]) -> dict[str, Any]:
    """An entry of the pod's `nodeAllocatableResourceClaimStatuses`, in the form of the slices."""
    mapped, per_pod, per_container = Counter[str](), Counter[str](), Counter[str]()
    for each, share in ((each, share) for costs, share in devices for each in costs):
        mapped[each.resource] += each.mapped(share)
        per_pod[each.resource] += each.per_pod
        per_container[each.resource] += each.per_container
    entry = {"resourceClaimName": claim, "containers": containers}
    if any(each.old_form for costs, _ in devices for each in costs):
        return entry | {"resources": {name: written(n) for name, n in mapped.items()}}
    return entry | {
        "mapping": [{"name": name, "quantity": written(n)} for name, n in (+mapped).items()],
        "overhead": [
            {"name": x, "perPod": written(per_pod[x]), "perContainer": written(per_container[x])}
            for x in per_pod + per_container
        ],
    }


def _decoded(text: bytes, type_: type[dict[str, T]]) -> dict[str, T]:
    return {} if text in (b"", b"null") else msgspec.json.decode(text, type=type_)
