"""The devices that have been chosen for a claim, and the writes that make the choice real."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from msgspec import to_builtins

from gangline.plugin import NodeSelector, NodeTerm, Requirement, Write
from gangline_plugins.devices import wire
from gangline_plugins.devices.catalogue import Device
from gangline_plugins.devices.claims import FINALIZER, Allocation, Claim
from gangline_plugins.devices.recipes import Option


@dataclass(slots=True, eq=False)
class Choice:
    picks: Sequence[tuple[Option, Device]]
    allocation: Allocation
    writes: list[Write] = field(default_factory=list)
    """Once there are any they may land, and the devices stay taken until the watch has told."""
    consumers: Sequence[wire.Consumer] = ()
    """Whom the writes reserve the claim for."""
    fence: str = ""
    """The version that the writes began from."""


def choice_of(picks: Sequence[tuple[Option, Device]], node: str) -> Choice:
    kept = frozenset([device.id for option, device in picks if not option.ask.admin_access])
    return Choice(picks, Allocation(kept, _nodes_for([device for _, device in picks], node)))


def allocating(claim: Claim, choice: Choice, consumers: Sequence[wire.Consumer]) -> Iterator[Write]:
    """The status cannot set a finalizer, so this takes two writes."""
    target = (wire.CLAIM, claim.namespace, claim.name)
    if FINALIZER not in claim.finalizers:
        patch = {"metadata": {"finalizers": [*claim.finalizers, FINALIZER]}}
        yield Write(*target, patch, claim.version)
    reserved = [to_builtins(each) for each in consumers]
    yield Write(
        *target,
        {"status": {"allocation": _result(claim, choice), "reservedFor": reserved}},
        claim.version,
        undo={"status": {"allocation": None, "reservedFor": None}},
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
    if any(each.reach.node or each.binds_to_node for each in devices):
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


def _result(claim: Claim, choice: Choice) -> dict[str, Any]:
    results = []
    for option, device in choice.picks:
        driver, pool, name = device.id
        result: dict[str, Any] = {
            "request": option.name,
            "driver": driver,
            "pool": pool,
            "device": name,
        }
        if option.ask.admin_access:
            result["adminAccess"] = True
        if option.ask.tolerations:
            result["tolerations"] = to_builtins(option.ask.tolerations)
        results.append(result)
    devices = {"results": results}
    if config := list(_config(claim, list(dict.fromkeys(option for option, _ in choice.picks)))):
        devices["config"] = config
    nodes = choice.allocation.nodes
    return {"devices": devices} | ({"nodeSelector": to_builtins(nodes)} if nodes else {})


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
