"""Manifests for storage. Extra keywords go into `spec`, or into the object if it has none."""

from collections.abc import Mapping, Sequence
from typing import Any

from gangline.testing.builders import Manifest

NO_PROVISIONER = "kubernetes.io/no-provisioner"
SELECTED_NODE = "volume.kubernetes.io/selected-node"


def storage_class(name: str, provisioner: str = NO_PROVISIONER, **fields: Any) -> Manifest:
    """One that waits for the first consumer."""
    defaults = {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}
    return _storage("StorageClass", name, **defaults | fields)


def claim(
    name: str,
    class_name: str = "",
    *,
    size: str = "1Gi",
    modes: Sequence[str] = ("ReadWriteOnce",),
    namespace: str = "default",
    annotations: Mapping[str, str] | None = None,
    **spec: Any,
) -> Manifest:
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "namespace": namespace, "annotations": dict(annotations or {})},
        "spec": {
            "storageClassName": class_name,
            "accessModes": list(modes),
            "resources": {"requests": {"storage": size}},
            **spec,
        },
    }


def volume(
    name: str,
    class_name: str = "",
    *,
    size: str = "1Gi",
    modes: Sequence[str] = ("ReadWriteOnce",),
    on: str | Mapping[str, str] | None = None,
    driver: str | None = "disk.example.com",
    labels: Mapping[str, str] | None = None,
    **spec: Any,
) -> Manifest:
    """`on` is the node that can reach it, or the labels of those that can."""
    if on:
        wanted = {"kubernetes.io/hostname": on} if isinstance(on, str) else on
        tests = [{"key": key, "operator": "In", "values": [each]} for key, each in wanted.items()]
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": tests}]}}
    if driver:
        spec["csi"] = {"driver": driver, "volumeHandle": name}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name, "labels": dict(labels or {})},
        "spec": {
            "storageClassName": class_name,
            "accessModes": list(modes),
            "capacity": {"storage": size},
            **spec,
        },
    }


def csi_node(name: str, limit: int, driver: str = "disk.example.com") -> Manifest:
    entry = {"name": driver, "nodeID": name, "allocatable": {"count": limit}}
    return _storage("CSINode", name, spec={"drivers": [entry]})


def mounts(*claims: str) -> list[Manifest]:
    """A pod's `volumes`."""
    return [
        {"name": f"volume-{number}", "persistentVolumeClaim": {"claimName": name}}
        for number, name in enumerate(claims)
    ]


def _storage(kind: str, name: str, **fields: Any) -> Manifest:
    return {"apiVersion": "storage.k8s.io/v1", "kind": kind, "metadata": {"name": name}, **fields}
