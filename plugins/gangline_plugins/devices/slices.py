"""A ResourceSlice, read into the form in which its devices are kept."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Final, NamedTuple, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gangline.plugin import NodeSelector, Taint
from gangline_plugins.devices import wire
from gangline_plugins.devices.capacity import Amounts, Capacity, amounts_of, read_capacities
from gangline_plugins.devices.cel import CelDevice, matches
from gangline_plugins.devices.costs import Cost, read_costs

_REPELLING: Final = ("NoSchedule", "NoExecute")

Draws = tuple[tuple[str, Amounts], ...]
"""By counter set."""


class Reach(NamedTuple):
    """The nodes that can use a device. With neither field, all can."""

    node: str = ""
    selector: NodeSelector | None = None


class Traits(Struct, frozen=True, cache_hash=True):
    """What devices of one model have in common."""

    shareable: bool
    binds_to_node: bool
    conditions: tuple[str, ...]
    failures: tuple[str, ...]
    skips: tuple[str, ...]
    """The node operations to skip."""
    capacities: tuple[Capacity, ...] = ()
    draws: Draws = ()
    costs: tuple[Cost, ...] = ()
    problem: str = ""


class Device(Struct, frozen=True, gc=False):
    id: wire.DeviceId
    reach: Reach
    cel: CelDevice
    traits: Traits
    taints: tuple[Taint, ...]
    skipped: str
    """Why it is never allocated, if so. It completes "2 devices ..."."""

    def selected_by(self, selectors: Iterable[wire.Selector]) -> bool:
        """Raises `SelectorError`."""
        return all(matches(each.cel.expression, self.cel) for each in selectors)


class Slice(NamedTuple):
    driver: str
    pool: wire.Pool
    reach: Reach
    counter_sets: tuple[wire.CounterSet, ...]
    devices: tuple[Device, ...]

    @classmethod
    def read(cls, spec: wire.SliceSpec) -> Self:
        reach = _reach(spec)
        devices = tuple([_device(spec, reach, each) for each in spec.devices])
        return cls(spec.driver, spec.pool, reach, spec.shared_counters, devices)


def repelling(taints: Iterable[wire.Taint]) -> tuple[Taint, ...]:
    return tuple(
        Taint(x.key, effect, x.value) for x in taints for effect in _REPELLING if x.effect == effect
    )


def counters_of(given: wire.CounterSet | wire.Consumption) -> Amounts:
    """Raises ValueError."""
    return amounts_of({name: each.value for name, each in given.counters.items()})


def _device(within: wire.SliceSpec, reach: Reach, given: wire.Device) -> Device:
    flags = (
        given.allow_multiple_allocations,
        given.binds_to_node,
        given.binding_conditions,
        given.binding_failure_conditions,
        within.skip_node_operations,
    )
    traits = _traits(
        within.driver,
        flags,
        capacity := bytes(given.capacity),
        bytes(given.consumes_counters),
        bytes(given.node_allocatable_resources),
        bytes(given.node_allocatable_resource_mappings),
    )
    return Device(
        (within.driver, within.pool.name, given.name),
        _reach(given) if within.per_device_node_selection else reach,
        CelDevice(within.driver, given.attributes, _for_selectors(capacity), traits.shareable),
        traits,
        repelling(given.taints),
        traits.problem,
    )


@lru_cache(maxsize=4096)
def _traits(
    driver: str,
    flags: tuple[bool, bool, tuple[str, ...], tuple[str, ...], tuple[str, ...]],
    capacity: bytes,
    counters: bytes,
    costs: bytes,
    old_costs: bytes,
) -> Traits:
    """All that can be read is kept: a device that we skip can still be another scheduler's."""
    traits, field = Traits(*flags), "consumesCounters"
    try:
        consumed = (
            msgspec.json.decode(counters or b"null", type=list[wire.Consumption] | None) or []
        )
        traits = replace(traits, draws=tuple([(x.counter_set, counters_of(x)) for x in consumed]))
        field = "capacity"
        traits = replace(traits, capacities=read_capacities(driver, capacity))
        field = "nodeAllocatableResources" if costs else "nodeAllocatableResourceMappings"
        traits = replace(traits, costs=read_costs(costs, old_costs, traits.capacities))
    except ValueError as error:
        return replace(traits, problem=f"have a {field} that Gangline cannot honour: {error}")
    if any(each.compatibility_groups for each in consumed):
        return replace(traits, problem="use compatibilityGroups, which Gangline does not support")
    return traits


@lru_cache(maxsize=1024)
def _for_selectors(capacity: bytes) -> dict[str, Any]:
    given = msgspec.json.decode(capacity or b"null")
    return given if isinstance(given, dict) else {}


def _reach(located: wire.Located) -> Reach:
    if located.node_name or located.all_nodes:
        return Reach(located.node_name)
    return Reach(selector=located.node_selector or NodeSelector())
