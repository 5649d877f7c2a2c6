"""What drivers and administrators have published: slices, classes and taint rules."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Final, NamedTuple

from gangline.plugin import NodeSelector, Taint
from gangline_plugins._tables import refile, swap
from gangline_plugins.devices import wire
from gangline_plugins.devices.cel import CelDevice, SelectorError, matches

_REPELLING: Final = ("NoSchedule", "NoExecute")


class Reach(NamedTuple):
    """The nodes that can use a device. With neither field, all can."""

    node: str = ""
    selector: NodeSelector | None = None


@dataclass(frozen=True, slots=True)
class Device:
    id: wire.DeviceId
    reach: Reach
    cel: CelDevice
    attributes: dict[str, dict[str, Any]]
    taints: tuple[Taint, ...]
    binds_to_node: bool
    skipped: str
    """Why it is never allocated, if so. It completes "2 devices ..."."""

    def attribute(self, qualified: str) -> dict[str, Any] | None:
        domain, _, name = qualified.partition("/")
        own = self.attributes.get(name) if domain == self.id[0] else None
        return self.attributes.get(qualified, own)

    def selected_by(self, selectors: Iterable[wire.Selector]) -> bool:
        """Raises `SelectorError`."""
        return all(matches(each.cel.expression, self.cel) for each in selectors)


class Pool(NamedTuple):
    devices: list[Device]
    in_flux: list[Reach]
    """If it is incomplete or invalid, where it could turn out to have other devices."""


class Catalogue:
    """Each setter returns whether anything changed."""

    def __init__(self) -> None:
        self.classes: dict[str, wire.ClassSpec] = {}
        self._rules: dict[str, wire.TaintRuleSpec] = {}
        self._slices: dict[str, wire.SliceSpec] = {}
        self._slices_by_pool: dict[tuple[str, str], set[str]] = {}
        self._pools: dict[tuple[str, str], Pool] = {}

    def set_class(self, name: str, value: wire.DeviceClass | None) -> bool:
        new = value.spec if value else None
        if (changed := swap(self.classes, name, new) != new) and self._rules:
            self._pools.clear()
        return changed

    def set_rule(self, name: str, value: wire.TaintRule | None) -> bool:
        new = value.spec if value else None
        if changed := swap(self._rules, name, new) != new:
            self._pools.clear()
        return changed

    def set_slice(self, name: str, value: wire.Slice | None) -> bool:
        old, new = self._slices.get(name), value.spec if value else None
        if old == new:
            return False
        swap(self._slices, name, new)
        pools = [(each.driver, each.pool.name) if each else None for each in (old, new)]
        refile(self._slices_by_pool, name, *pools)
        for pool in filter(None, pools):
            self._pools.pop(pool, None)
        return True

    def pools(self) -> Iterator[Pool]:
        for key, names in sorted(self._slices_by_pool.items()):
            if key not in self._pools:
                self._pools[key] = self._pool([self._slices[name] for name in sorted(names)])
            yield self._pools[key]

    def _pool(self, slices: list[wire.SliceSpec]) -> Pool:
        generation = max(each.pool.generation for each in slices)
        slices = [each for each in slices if each.pool.generation == generation]
        devices = [self._device(each, device) for each in slices for device in each.devices]
        if any(each.pool.resource_slice_count != len(slices) for each in slices):
            problem = "are in a pool that is incomplete"
        elif len({each.id for each in devices}) < len(devices):
            problem = "are in a pool that lists a device twice"
        else:
            return Pool(devices, [])
        reaches = [*map(_reach, slices), *(each.reach for each in devices)]
        return Pool([replace(each, skipped=problem) for each in devices], reaches)

    def _device(self, within: wire.SliceSpec, given: wire.Device) -> Device:
        device = Device(
            (within.driver, within.pool.name, given.name),
            _reach(given if within.per_device_node_selection else within),
            CelDevice(
                within.driver, given.attributes, given.capacity, given.allow_multiple_allocations
            ),
            given.attributes,
            (),
            given.binds_to_node,
            _unsupported(given),
        )
        by_rule = (rule.taint for rule in self._rules.values() if self._applies(rule, device))
        taints = tuple(
            Taint(each.key, effect, each.value)
            for each in (*given.taints, *by_rule)
            for effect in _REPELLING
            if each.effect == effect
        )
        return replace(device, taints=taints) if taints else device

    def _applies(self, rule: wire.TaintRuleSpec, device: Device) -> bool:
        if (chosen := rule.device_selector) is None:
            return False
        wanted = (chosen.driver, chosen.pool, chosen.device)
        if any(want not in (None, have) for want, have in zip(wanted, device.id, strict=True)):
            return False
        selectors = chosen.selectors
        if name := chosen.device_class_name:
            if name not in self.classes:
                return False
            selectors = self.classes[name].selectors + selectors
        try:
            return device.selected_by(selectors)
        except SelectorError:
            return False


def _reach(located: wire.Located) -> Reach:
    if located.node_name or located.all_nodes:
        return Reach(located.node_name)
    return Reach(selector=located.node_selector or NodeSelector())


def _unsupported(device: wire.Device) -> str:
    for used, feature in (
        (device.consumes_counters, "shared counters"),
        (device.allow_multiple_allocations, "consumable capacity"),
        (device.binding_conditions, "binding conditions"),
        (device.node_allocatable_resource_mappings, "node allocatable resources"),
    ):
        if used:
            return f"use {feature}, which Gangline does not support"
    return ""
