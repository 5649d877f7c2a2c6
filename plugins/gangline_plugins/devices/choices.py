"""The devices that have been chosen for a claim, and the writes that make the choice real."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import product
from typing import Any, NamedTuple
from uuid import NAMESPACE_OID, uuid5

from msgspec import to_builtins

from gangline.plugin import NodeSelector, NodeTerm, Requirement, Write
from gangline_plugins.devices import wire
from gangline_plugins.devices.capacity import Amounts, written
from gangline_plugins.devices.claims import FINALIZER, Allocation, Claim, Take
from gangline_plugins.devices.recipes import Option
from gangline_plugins.devices.slices import Device

FREED = {"allocation": None, "reservedFor": None, "devices": None}
"""A claim's status once it is given back. What drivers have reported cannot stay without it."""


class Chosen(NamedTuple):
    option: Option
    device: Device
    share: Amounts | None


@dataclass(slots=True, eq=False)
class Choice:
    picks: Sequence[Chosen]
    allocation: Allocation
    writes: list[Write] = field(default_factory=list)
    """Once there are any they may land, and the devices stay taken until the watch has told."""
    consumers: Sequence[wire.Consumer] = ()
    """Whom the writes reserve the claim for."""
    fence: str = ""
    """The version that the writes began from."""


def choice_of(picks: Sequence[Chosen], node: str) -> Choice:
    takes = [Take(x.device.id, x.share) for x in picks if not x.option.ask.admin_access]
    devices = [each.device for each in picks]
    conditional = any(each.traits.conditions for each in devices)
    return Choice(picks, Allocation.of(takes, _nodes_for(devices, node), conditional))


def allocating(claim: Claim, choice: Choice, now: float) -> Iterator[Write]:
    """The status cannot set a finalizer, so this takes two writes."""
    target = (wire.CLAIM, claim.namespace, claim.name)
    if FINALIZER not in claim.finalizers:
        patch = {"metadata": {"finalizers": [*claim.finalizers, FINALIZER]}}
        yield Write(*target, patch, claim.version)
    reserved = [to_builtins(each) for each in choice.consumers]
    yield Write(
        *target,
        {"status": {"allocation": _result(claim, choice, now), "reservedFor": reserved}},
        claim.version,
        undo={"status": FREED},
        subresource="status",
        undo_if={"status": {"reservedFor": reserved}},
    )


def joining(claim: Claim, consumers: Iterable[wire.Consumer]) -> Write:
    """It names no version, so that pods can join at once. The server refuses a free claim."""
    reserved = [to_builtins(each) for each in consumers]
    patch = {"metadata": {"uid": claim.uid}, "status": {"reservedFor": reserved}}
    return Write(
        wire.CLAIM, claim.namespace, claim.name, patch, subresource="status", strategic=True
    )


def _nodes_for(devices: list[Device], node: str) -> NodeSelector | None:
    if any(each.reach.node or each.traits.binds_to_node for each in devices):
        return NodeSelector(
            (NodeTerm(match_fields=(Requirement("metadata.name", "In", (node,)),)),)
        )
    selectors = dict.fromkeys(x.reach.selector for x in devices if x.reach.selector)
    terms = (
        NodeTerm(
            tuple(dict.fromkeys(each for term in together for each in term.match_expressions)),
            tuple(dict.fromkeys(each for term in together for each in term.match_fields)),
        )
        for together in product(*(each.node_selector_terms for each in selectors))
    )
    return NodeSelector(tuple(terms)) if selectors else None


def _result(claim: Claim, choice: Choice, now: float) -> dict[str, Any]:
    seed = f"{claim.key} {claim.uid} {claim.version} {now}"
    devices = {"results": [_entry(each, f"{seed} {i}") for i, each in enumerate(choice.picks)]}
    if config := list(_config(claim, list(dict.fromkeys(each.option for each in choice.picks)))):
        devices["config"] = config
    result: dict[str, Any] = {"devices": devices}
    if nodes := choice.allocation.nodes:
        result["nodeSelector"] = to_builtins(nodes)
    if choice.allocation.conditional:
        result["allocationTimestamp"] = datetime.fromtimestamp(int(now), UTC).isoformat()
    return result


def _entry(chosen: Chosen, seed: str) -> dict[str, Any]:
    option, device, share = chosen
    optional = {
        "adminAccess": option.ask.admin_access,
        "tolerations": to_builtins(option.ask.tolerations),
        "shareID": share is not None and str(uuid5(NAMESPACE_OID, seed)),
        "consumedCapacity": {name: written(amount) for name, amount in share or ()},
        "bindingConditions": device.traits.conditions,
        "bindingFailureConditions": device.traits.failures,
        "skipNodeOperations": device.traits.skips,
    }
    driver, pool, name = device.id
    entry = {"request": option.name, "driver": driver, "pool": pool, "device": name}
    return entry | {name: value for name, value in optional.items() if value}


def _config(claim: Claim, options: list[Option]) -> Iterator[dict[str, Any]]:
    by_class: dict[str, list[Option]] = {}
    for option in options:
        by_class.setdefault(option.ask.device_class_name, []).append(option)
    for alike in by_class.values():
        for config in alike[0].class_config:
            names = [option.name for option in alike]
            yield {"source": "FromClass", "requests": names, "opaque": config.opaque}
    for config in claim.config:
        if not config.requests or any(option.is_among(config.requests) for option in options):
            yield {"source": "FromClaim", **to_builtins(config)}
