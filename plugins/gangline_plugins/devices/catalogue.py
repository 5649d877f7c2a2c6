"""What drivers and administrators have published: slices, classes and taint rules."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from gangline_plugins._tables import refile, swap
from gangline_plugins.devices import wire
from gangline_plugins.devices.cel import SelectorError
from gangline_plugins.devices.pools import Pool
from gangline_plugins.devices.slices import Device, Slice, repelling

CLASS_PREFIX = "deviceclass.resource.kubernetes.io/"
"""With a class's name after it, this is an extended resource that the class serves."""


class Catalogue:
    """Each setter returns whether anything changed."""

    def __init__(self) -> None:
        self.classes: dict[str, wire.ClassSpec] = {}
        self.named: dict[str, str] = {}
        """The class that serves each `extendedResourceName`."""
        self.costly: set[str] = set()
        """The slices with devices that cost their node something."""
        self._given_classes: dict[str, wire.DeviceClass] = {}
        self._rules: dict[str, wire.TaintRuleSpec] = {}
        self._slices: dict[str, Slice] = {}
        self._slices_by_pool: dict[tuple[str, str], set[str]] = {}
        self._pools: dict[tuple[str, str], Pool] = {}

    def set_class(self, name: str, value: wire.DeviceClass | None) -> bool:
        if swap(self._given_classes, name, value) == value:
            return False
        swap(self.classes, name, value.spec if value else None)
        if self._rules:
            self._pools.clear()
        self.named = {}
        for each in sorted(self.classes, key=self._precedence):
            if resource := self.classes[each].extended_resource_name:
                self.named.setdefault(resource, each)
        return True

    def set_rule(self, name: str, value: wire.TaintRule | None) -> bool:
        new = value.spec if value else None
        if changed := swap(self._rules, name, new) != new:
            self._pools.clear()
        return changed

    def set_slice(self, name: str, value: wire.Slice | None) -> bool:
        old, new = self._slices.get(name), Slice.read(value.spec) if value else None
        if old == new:
            return False
        swap(self._slices, name, new)
        if new and any(each.traits.costs for each in new.devices):
            self.costly.add(name)
        else:
            self.costly.discard(name)
        pools = [(each.driver, each.pool.name) if each else None for each in (old, new)]
        refile(self._slices_by_pool, name, *pools)
        for pool in filter(None, pools):
            self._pools.pop(pool, None)
        return True

    def serving(self, resources: Iterable[str]) -> dict[str, str]:
        """The class for each of these resources that has one."""
        found = {
            x: x.removeprefix(CLASS_PREFIX) if x.startswith(CLASS_PREFIX) else self.named.get(x, "")
            for x in resources
        }
        return {resource: name for resource, name in found.items() if name in self.classes}

    def pools(self) -> Iterator[Pool]:
        for key, names in sorted(self._slices_by_pool.items()):
            if key not in self._pools:
                self._pools[key] = Pool([self._slices[x] for x in sorted(names)], self._tainted)
            yield self._pools[key]

    def _precedence(self, name: str) -> tuple[float, str]:
        """Of rival classes the newest wins, and then the first by name."""
        created = self._given_classes[name].metadata.creation_timestamp
        return -created.timestamp() if created else 0, name

    def _tainted(self, device: Device) -> Device:
        taints = [rule.taint for rule in self._rules.values() if self._applies(rule, device)]
        return replace(device, taints=device.taints + repelling(taints)) if taints else device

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
