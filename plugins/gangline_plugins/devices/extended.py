"""Extended resources that a DeviceClass serves, and the claim that a pod gets for them."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, count
from typing import Any, NamedTuple

import numpy as np
from msgspec import to_builtins

from gangline.plugin import Bools, ContainerDevices, Nodes, Pod, Write
from gangline_plugins.devices import wire
from gangline_plugins.devices.catalogue import Catalogue
from gangline_plugins.devices.claims import (
    EXTENDED,
    FINALIZER,
    MADE_BY_US,
    PLANNED,
    Claim,
    Spec,
    Use,
)
from gangline_plugins.devices.ledger import Ledger

# What is left of a claim's name is for its suffix.
_MAX_PREFIX = 200

Served = tuple[tuple[str, str], ...]
"""Resources, each with its class."""


class Variant(NamedTuple):
    """What a pod gets through DRA on some nodes. Their device plugins give it the rest."""

    served: Served
    nodes: Bools | None
    """None for all."""


PLAIN = (Variant((), None),)


class Extended:
    def __init__(self, catalogue: Catalogue, ledger: Ledger) -> None:
        self._catalogue = catalogue
        self._ledger = ledger

    def variants(self, pod: Pod, nodes: Nodes) -> Sequence[Variant]:
        if not (self._catalogue.classes and pod.devices.containers):
            return PLAIN
        names = sorted({name for each in pod.devices.containers for name, _ in each.resources})
        served = tuple(self._catalogue.serving(names).items())
        return nodes.cached((Extended, served), lambda: _variants(served, nodes))

    def on_node(self, pod: Pod, row: int, nodes: Nodes) -> list[Use]:
        here = next(x for x in self.variants(pod, nodes) if x.nodes is None or x.nodes[row])
        return self.uses(pod, here.served)

    def uses(self, pod: Pod, served: Served) -> list[Use]:
        """The claim that the pod would get, unless it needs none."""
        if not served:
            return []
        name = (pod.node and pod.devices.extended_claim) or self._new_name(pod)
        claim = Claim(
            key=f"{pod.namespace}/{name}",
            namespace=pod.namespace,
            name=name,
            uid="",
            version=PLANNED,
            owner=pod.uid,
            deleting=False,
            finalizers=(FINALIZER,),
            fence="",
            spec=spec_for(pod.devices.containers, served),
            config=(),
            allocation=None,
            consumers=(),
            made_for=pod.key,
        )
        return [Use(claim, wire.Consumer("", "pods", pod.name, pod.uid), served)]

    def _new_name(self, pod: Pod) -> str:
        """Each attempt has a claim of its own, so none waits for the last one's to be deleted."""
        prefix = pod.name[:_MAX_PREFIX].rstrip(".-")
        seeds = (f"{pod.key} {pod.uid} {pod.version} {number}".encode() for number in count())
        suffixes = (hashlib.blake2b(each, digest_size=4).hexdigest() for each in seeds)
        names = (f"{prefix}-extended-resources-{each}" for each in suffixes)
        return next(x for x in names if f"{pod.namespace}/{x}" not in self._ledger.claims)


def creating(pod: Pod, claim: Claim) -> Write:
    owner = {"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid}
    metadata = {
        "name": claim.name,
        "labels": MADE_BY_US,
        "annotations": {EXTENDED: "true"},
        "finalizers": claim.finalizers,
        "ownerReferences": [owner | {"controller": True}],
    }
    body = {
        "metadata": metadata,
        "spec": {"devices": {"requests": to_builtins(claim.spec.requests)}},
    }
    return Write(wire.CLAIM, claim.namespace, claim.name, body, verb="create")


def claim_status(pod: Pod, use: Use) -> dict[str, Any]:
    """The pod status by which the kubelet finds each container's devices."""
    mappings = [
        {"containerName": container, "resourceName": resource, "requestName": request}
        for container, resource, request in _requests(pod.devices.containers, use.served)[1]
    ]
    return {"resourceClaimName": use.claim.name, "requestMappings": mappings}


def spec_for(containers: tuple[ContainerDevices, ...], served: Served) -> Spec:
    return _requests(containers, served)[0]


@lru_cache(maxsize=1024)
def _requests(
    containers: tuple[ContainerDevices, ...], served: Served
) -> tuple[Spec, list[tuple[str, str, str]]]:
    """An init container borrows the devices of those that start after it has ended."""
    requests, mappings = [], []
    for resource, device_class in served:
        made: list[tuple[ContainerDevices, str, int]] = []
        asking = [each for each in containers if resource in dict(each.resources)]
        for container in sorted(asking, key=lambda each: not each.lasting):
            wanted = dict(container.resources)[resource]
            idle = [
                (name, amount)
                for other, name, amount in (() if container.lasting else made)
                if other.position > container.position or not other.lasting
            ]
            totals = list(accumulate((amount for _, amount in idle), initial=0))
            names = [name for (name, _), sum_ in zip(idle, totals, strict=False) if sum_ < wanted]
            if (lacking := wanted - totals[-1]) > 0:
                number = list(dict(container.resources)).index(resource)
                names.append(name := f"container-{container.position}-request-{number}")
                made.append((container, name, lacking))
                ask = wire.Ask(device_class_name=device_class, count=lacking)
                requests.append(wire.Request(name, ask))
            mappings += [(container.name, resource, name) for name in names]
    return Spec(tuple(requests), ()), mappings


def _variants(served: Served, nodes: Nodes) -> Sequence[Variant]:
    served = tuple(x for x in served if (nodes.allocatable(x[0]) * ~nodes.advertise(x[0])).any())
    if not served:
        return PLAIN
    by_dra = np.array([~nodes.advertise(resource) for resource, _ in served]).T
    patterns, ids = np.unique(by_dra, axis=0, return_inverse=True)
    return [
        Variant(
            tuple(each for each, used in zip(served, pattern, strict=True) if used),
            ids.ravel() == index if len(patterns) > 1 else None,
        )
        for index, pattern in enumerate(patterns)
    ]
