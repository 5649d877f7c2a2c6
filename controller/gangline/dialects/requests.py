"""A pod's resource requests, added up as the kubelet does when it admits the pod."""

from collections import Counter
from collections.abc import Mapping

from gangline.dialects.pod_wire import (
    ClaimCosts,
    Container,
    ContainerStatus,
    PodSpec,
    PodStatus,
    Resources,
)
from gangline.model.device_claims import ContainerDevices
from gangline.model.quantity import MAX_AMOUNT, Quantity, in_units, thousandths

# Thousandths by resource. For a Counter, `+` adds and `|` takes the larger of each.
Amounts = Counter[str]


def amounts(quantities: Mapping[str, Quantity] | None, field: str) -> Amounts:
    parsed: Amounts = Counter()
    for resource, quantity in (quantities or {}).items():
        try:
            parsed[resource] = thousandths(quantity)
        except ValueError as error:
            raise ValueError(f"{field}[{resource}]: {error}") from None
    return parsed


def pod_requests(spec: PodSpec, status: PodStatus) -> tuple[tuple[str, int], ...]:
    total = _containers(spec, status)
    if spec.resources:
        _apply_pod_level(total, spec, spec.resources, status)
    total += amounts(spec.overhead, "spec.overhead")
    for claim in status.node_allocatable_resource_claim_statuses if spec.node_name else ():
        total += _device_costs(claim)
    total["pods"] = 1000
    # The cap is one more than that on nodes, so that an absurd request still fits nowhere.
    return tuple(
        (resource, min(in_units(resource, amount), MAX_AMOUNT + 1))
        for resource, amount in sorted(total.items())
    )


def container_devices(spec: PodSpec) -> tuple[ContainerDevices, ...]:
    found = []
    for position, container in enumerate((*spec.init_containers, *spec.containers)):
        asked = +_asked(container.resources, "resources")
        extended = sorted((name, in_units(name, n)) for name, n in asked.items() if "/" in name)
        claims = tuple([each.name for each in container.resources.claims])
        if extended or claims:
            lasting = container.sidecar or position >= len(spec.init_containers)
            found.append(
                ContainerDevices(container.name, position, lasting, tuple(extended), claims)
            )
    return tuple(found)


def _device_costs(claim: ClaimCosts) -> Amounts:
    field = "status.nodeAllocatableResourceClaimStatuses"
    total = amounts(claim.resources, field)
    for each in claim.mapping + claim.overhead:
        for quantity in (
            each.quantity,
            each.per_pod,
            *[each.per_container] * len(claim.containers),
        ):
            total += amounts({each.name: quantity}, field)
    return total


def _containers(spec: PodSpec, status: PodStatus) -> Amounts:
    statuses = {each.name: each for each in status.container_statuses}
    statuses |= {each.name: each for each in status.init_container_statuses}

    def held(container: Container, field: str) -> Amounts:
        asked = _asked(container.resources, f"{field}.resources")
        return _during_resize(asked, statuses.get(container.name), status.resize_refused)

    sidecars: Amounts = Counter()
    peak_at_start: Amounts = Counter()
    for index, container in enumerate(spec.init_containers):
        field = f"spec.initContainers[{index}]"
        if container.sidecar:
            sidecars += held(container, field)
        else:
            # An init container runs beside the sidecars that are listed before it.
            peak_at_start |= sidecars + _asked(container.resources, f"{field}.resources")
    running = sidecars
    for index, container in enumerate(spec.containers):
        running += held(container, f"spec.containers[{index}]")
    return running | peak_at_start


def _asked(resources: Resources, field: str) -> Amounts:
    """Requests, which default to limits."""
    limits = amounts(resources.limits, f"{field}.limits")
    return Counter({**limits, **amounts(resources.requests, f"{field}.requests")})


def _during_resize(
    asked: Amounts,
    status: ContainerStatus | PodStatus | None,
    refused: bool,
    overhead: Mapping[str, Quantity] | None = None,
) -> Amounts:
    """A pod-level status includes the `overhead`, which the result must not."""
    if status is None or (status.resources is None and status.allocated_resources is None):
        return asked
    actual = status.resources.requests if status.resources else None
    held = amounts(actual, "status: resources.requests")
    held |= amounts(status.allocated_resources, "status: allocatedResources")
    held -= amounts(overhead, "spec.overhead")
    return held if refused else held | asked


def _apply_pod_level(total: Amounts, spec: PodSpec, pod: Resources, status: PodStatus) -> None:
    named_by_containers = {
        resource
        for container in spec.containers + spec.init_containers
        for resource in (*container.resources.requests, *container.resources.limits)
    }
    asked = _asked(pod, "spec.resources")
    held = _during_resize(asked, status, status.resize_refused, spec.overhead)
    for resource in asked:
        if resource.startswith("hugepages-") or (
            # A pod-level limit stands in for a request only where no container has one.
            resource in ("cpu", "memory")
            and (resource in pod.requests or resource not in named_by_containers)
        ):
            total[resource] = held[resource]
