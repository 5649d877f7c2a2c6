"""Manifests of Dynamic Resource Allocation. Extra keywords are fields, as they are written."""

from collections.abc import Mapping, Sequence
from typing import Any

from gangline.testing.builders import Manifest

DRIVER = "gpu.example.com"

# Of an A100 of 40 GiB: each profile's multiprocessors, memory slices and places.
MIG_PROFILES = {
    "1g.5gb": (14, 1, range(7)),
    "2g.10gb": (28, 2, (0, 2, 4)),
    "3g.20gb": (42, 4, (0, 4)),
    "4g.20gb": (56, 4, (0,)),
    "whole": (98, 8, (0,)),
}

_TYPES = {bool: "bool", int: "int", str: "string"}


def device_class(name: str = "gpu", driver: str = DRIVER, **spec: Any) -> Manifest:
    selectors = _selectors(f'device.driver == "{driver}"')
    return _manifest("DeviceClass", {"name": name}, {"selectors": selectors, **spec})


def device(name: str, attributes: Mapping[str, Any] | None = None, **fields: Any) -> Manifest:
    typed = {key: {_TYPES[type(value)]: value} for key, value in (attributes or {}).items()}
    return {"name": name, "attributes": typed, **fields}


def device_slice(
    name: str,
    devices: int | Sequence[Manifest],
    *,
    driver: str = DRIVER,
    pool: str = "",
    generation: int = 1,
    slices: int = 1,
    **where: Any,
) -> Manifest:
    """By default it is a pool of its own, on the node that it is named after."""
    listed = [device(f"d{i}") for i in range(devices)] if isinstance(devices, int) else devices
    spec = {
        "driver": driver,
        "pool": {"name": pool or name, "generation": generation, "resourceSliceCount": slices},
        "devices": list(listed),
        **(where or {"nodeName": name}),
    }
    return _manifest("ResourceSlice", {"name": name}, spec)


def counters(**amounts: Any) -> Manifest:
    """For a counter set, what a device consumes of one, or a device's `capacity`."""
    return {name.replace("_", "-"): {"value": str(each)} for name, each in amounts.items()}


def mig_slices(
    node: str, gpus: int, *, apart: bool = False, driver: str = DRIVER
) -> list[Manifest]:
    """GPUs with dynamic MIG. The counters are `apart` from the devices after Kubernetes 1.34."""
    pool: Manifest = {"pool": node, "slices": gpus + apart, "nodeName": node}
    slices, sets = [], []
    for gpu in (f"gpu-{number}" for number in range(gpus)):
        devices = []
        for kind, (cores, width, starts) in MIG_PROFILES.items():
            for start in starts:
                drawn = {f"memory_slice_{each}": 1 for each in range(start, start + width)}
                used = counters(multiprocessors=cores, memory=f"{5 * width}Gi", **drawn)
                name = f"{gpu}-{kind.partition('.')[0]}-{start}"
                attributes = {"profile": kind, "parentUUID": f"{node}-{gpu}"}
                consumed = [{"counterSet": gpu, "counters": used}]
                devices.append(device(name, attributes, consumesCounters=consumed))
        # The last device is the whole GPU, which consumes all that there is.
        sets.append({"name": gpu, "counters": used})
        own: Manifest = {} if apart else {"sharedCounters": sets[-1:]}
        slices.append(device_slice(f"{node}-{gpu}", devices, driver=driver, **pool, **own))
    if apart:
        slices.append(device_slice(node, [], driver=driver, sharedCounters=sets, **pool))
    return slices


def profile(name: str) -> str:
    """A selector for one of `MIG_PROFILES`, which may go by its first part, as in `3g`."""
    return f'device.attributes[device.driver].profile.startsWith("{name}")'


def request(
    name: str = "gpu", count: int | None = 1, *, of: str = "gpu", where: str = "", **fields: Any
) -> Manifest:
    """A `count` of None asks for all. `where` is a CEL expression."""
    amount = {"allocationMode": "All"} if count is None else {"count": count}
    exactly = {"deviceClassName": of, "selectors": _selectors(where), **amount, **fields}
    return {"name": name, "exactly": exactly}


def first_available(name: str, *requests: Manifest) -> Manifest:
    return {"name": name, "firstAvailable": [{"name": x["name"], **x["exactly"]} for x in requests]}


def device_claim(name: str, *requests: Manifest, **devices: Any) -> Manifest:
    """With no requests, for one device of the class `gpu`."""
    spec = {"devices": {"requests": list(requests) or [request()], **devices}}
    return _manifest("ResourceClaim", {"name": name, "namespace": "default"}, spec)


def claim_template(name: str, *requests: Manifest, **devices: Any) -> Manifest:
    claim = device_claim(name, *requests, **devices)
    return _manifest("ResourceClaimTemplate", claim["metadata"], {"spec": claim["spec"]})


def named(*claims: str) -> list[Manifest]:
    """For `resourceClaims`."""
    return [{"name": f"c{i}", "resourceClaimName": name} for i, name in enumerate(claims)]


def templated(*templates: str) -> list[Manifest]:
    """For `resourceClaims`. Each entry is named after its template."""
    return [{"name": name, "resourceClaimTemplateName": name} for name in templates]


def _selectors(expression: str) -> list[Manifest]:
    return [{"cel": {"expression": expression}}] if expression else []


def _manifest(kind: str, metadata: Manifest, spec: Manifest) -> Manifest:
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec}
