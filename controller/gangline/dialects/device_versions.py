"""The beta forms of DRA objects, which files still hold, rewritten as `resource.k8s.io/v1`."""

from typing import Any

Body = dict[str, Any]

_V1 = "resource.k8s.io/v1"
_KINDS = ("DeviceClass", "ResourceClaim", "ResourceClaimTemplate", "ResourceSlice")


def as_v1(body: Body) -> Body:
    """Any other object is returned as it is. What is malformed is left for its reader to name."""
    version = body["apiVersion"]
    if version not in (f"{_V1}beta1", f"{_V1}beta2") or body["kind"] not in _KINDS:
        return body
    body = body | {"apiVersion": _V1}
    if version.endswith("beta2"):
        return body
    match body:
        case {"kind": "ResourceSlice", "spec": {"devices": [*devices]} as spec}:
            return body | {"spec": {**spec, "devices": list(map(_device, devices))}}
        case {"kind": "ResourceClaim", "spec": spec}:
            return body | {"spec": _claim(spec)}
        case {"kind": "ResourceClaimTemplate", "spec": {"spec": claim} as spec}:
            return body | {"spec": {**spec, "spec": _claim(claim)}}
    return body


def _device(device: Any) -> Any:
    match device:
        case {"basic": {**basic}, **rest}:
            return rest | basic
    return device


def _claim(spec: Any) -> Any:
    match spec:
        case {"devices": {"requests": [*requests]} as devices}:
            return {**spec, "devices": {**devices, "requests": list(map(_request, requests))}}
    return spec


def _request(request: Any) -> Any:
    match request:
        case {"name": name, **ask} if ask.get("deviceClassName"):
            return {"name": name, "exactly": ask}
    return request
