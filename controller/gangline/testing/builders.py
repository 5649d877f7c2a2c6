"""Manifests as plain dicts. Extra keywords go into `spec` as they are."""

from collections.abc import Mapping, Sequence
from typing import Any

from gangline.dialects import links
from gangline.model.kinds import COMPOSITE_POD_GROUP, POD_GROUP, QUEUE

Manifest = dict[str, Any]

GPU = "nvidia.com/gpu"
GROUP_LABEL = links.GROUP_LABEL


def node(
    name: str,
    *,
    cpu: str = "96",
    memory: str = "768Gi",
    gpus: int = 8,
    pods: int = 110,
    labels: Mapping[str, str] | None = None,
    taints: Sequence[Mapping[str, str]] | None = None,
    **spec: Any,
) -> Manifest:
    """A ready node, with the status that its kubelet would report."""
    room = {"cpu": cpu, "memory": memory, "pods": str(pods), **_gpus(gpus)}
    if taints:
        spec["taints"] = [dict(taint) for taint in taints]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}},
        "spec": spec,
        "status": {
            "capacity": dict(room),
            "allocatable": room,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def pod(
    name: str,
    *,
    group: str | None = None,
    cpu: str = "1",
    memory: str = "1Gi",
    gpus: int = 0,
    node: str | None = None,
    namespace: str = "default",
    labels: Mapping[str, str] | None = None,
    scheduler: str = "gangline",
    **spec: Any,
) -> Manifest:
    """A pod of one container. With `node` it is already bound.

    A real API server refuses a bare `priority`: give it a `priorityClassName` instead.
    """
    all_labels = dict(labels or {})
    if group:
        all_labels[GROUP_LABEL] = group
    resources = {"requests": {"cpu": cpu, "memory": memory, **_gpus(gpus)}}
    if gpus:
        # The API server wants an extended resource's limit to equal its request.
        resources["limits"] = _gpus(gpus)
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "labels": all_labels},
        "spec": {
            "schedulerName": scheduler,
            "containers": [{"name": "main", "image": "pause", "resources": resources}],
            **({"nodeName": node} if node else {}),
            **spec,
        },
    }


def pod_group(
    name: str, min_count: int | None = None, *, namespace: str = "default", **spec: Any
) -> Manifest:
    """A PodGroup with the gang policy, or with the basic policy when there is no `min_count`."""
    policy = {"basic": {}} if min_count is None else {"gang": {"minCount": min_count}}
    return {
        "apiVersion": POD_GROUP.api_version,
        "kind": POD_GROUP.name,
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"schedulingPolicy": policy, **spec},
    }


def composite(
    name: str, min_group_count: int | None = None, *, namespace: str = "default", **spec: Any
) -> Manifest:
    """A CompositePodGroup. Children name it in `parentCompositePodGroupName`."""
    gang_policy = {"gang": {"minGroupCount": min_group_count}}
    policy = {"basic": {}} if min_group_count is None else gang_policy
    group = pod_group(name, namespace=namespace, schedulingPolicy=policy, **spec)
    return group | {"kind": COMPOSITE_POD_GROUP.name}


def gang(
    name: str,
    size: int,
    *,
    min_count: int | None = None,
    group_spec: Mapping[str, Any] | None = None,
    namespace: str = "default",
    **pod_kwargs: Any,
) -> list[Manifest]:
    """A PodGroup followed by its pods `name-0`, `name-1`... By default it needs them all."""
    minimum = size if min_count is None else min_count
    group = pod_group(name, minimum, namespace=namespace, **(group_spec or {}))
    members = [
        pod(f"{name}-{rank}", group=name, namespace=namespace, **pod_kwargs) for rank in range(size)
    ]
    return [group, *members]


def queue(name: str, *, gpus: int | None = None, limit: int | None = None, **spec: Any) -> Manifest:
    """A Queue for the namespace of its name, with a guarantee and a limit of GPUs."""
    amounts = {key: x for key, x in (("guarantee", gpus), ("limit", limit)) if x is not None}
    quotas = [{"resource": GPU, **amounts}] if amounts else []
    return {
        "apiVersion": QUEUE.api_version,
        "kind": QUEUE.name,
        "metadata": {"name": name},
        "spec": {"namespaces": [name], "quotas": quotas, **spec},
    }


def priority_class(name: str, value: int, **fields: Any) -> Manifest:
    return {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": name},
        "value": value,
        **fields,
    }


def _gpus(count: int) -> dict[str, str]:
    return {GPU: str(count)} if count else {}
