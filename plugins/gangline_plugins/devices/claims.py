"""ResourceClaims, and which of them a pod uses."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from msgspec import Struct

from gangline.plugin import DeviceClaim, Group, NodeSelector, Pod, Refusal
from gangline_plugins.devices import wire

FINALIZER = "resource.kubernetes.io/delete-protection"
FENCE = "gangline.dev/given-back"
MAX_CONSUMERS = 256


class Spec(Struct, frozen=True, cache_hash=True):
    """What decides which devices a claim can have. Equal specs share all work."""

    requests: tuple[wire.Request, ...]
    constraints: tuple[wire.Constraint, ...]


class Allocation(NamedTuple):
    devices: frozenset[wire.DeviceId]
    """Those that it keeps from other claims, which admin access does not."""
    nodes: NodeSelector | None
    shares: bool = False
    """Whether it has only part of some device."""


class Claim(Struct, frozen=True, gc=False):
    key: str
    namespace: str
    name: str
    uid: str
    version: str
    owner: str
    deleting: bool
    finalizers: tuple[str, ...]
    fence: str
    spec: Spec
    config: tuple[wire.Config, ...]
    allocation: Allocation | None
    consumers: tuple[wire.Consumer, ...]
    served: tuple[str, ...] = ()
    """The request for which each of its devices was allocated."""

    @classmethod
    def read(cls, key: str, claim: wire.Claim) -> Self:
        metadata, devices, status = claim.metadata, claim.spec.devices, claim.status
        return cls(
            key,
            metadata.namespace,
            metadata.name,
            metadata.uid,
            metadata.resource_version,
            metadata.controller_uid or "",
            metadata.deleting,
            metadata.finalizers,
            metadata.annotations.get(FENCE, ""),
            Spec(devices.requests, devices.constraints),
            devices.config,
            _allocation(status.allocation) if status.allocation else None,
            status.reserved_for,
            tuple([x.request for x in status.allocation.devices.results])
            if status.allocation
            else (),
        )

    def __str__(self) -> str:
        return f"ResourceClaim {self.name}"


class Use(NamedTuple):
    claim: Claim
    consumer: wire.Consumer
    """Whom the claim is reserved for on this pod's behalf: the pod, or its group."""


class Lack(NamedTuple):
    refusal: Refusal
    claim: str = ""
    """The key of the claim whose change could end it."""


def claim_keys(pod: Pod) -> set[str]:
    return {f"{pod.namespace}/{entry.claim}" for entry in pod.claims if entry.claim}


def uses_of(pod: Pod, group: Group | None, claims: Mapping[str, Claim]) -> list[Use] | Lack:
    uses: dict[str, Use] = {}
    for entry in pod.claims:
        use = _use(pod, entry, group if group and group.claims else None, claims)
        if isinstance(use, Lack):
            return use
        if use:
            uses.setdefault(use.claim.key, use)
    return list(uses.values())


def _use(
    pod: Pod, entry: DeviceClaim, group: Group | None, claims: Mapping[str, Claim]
) -> Use | Lack | None:
    common = next((each for each in group.claims if each.matches(entry)), None) if group else None
    name = entry.claim
    if group and common and common.template:
        if group.makes_claims:
            advice = f"give it resourceClaimName: {common.claim} in place of the template"
            reason = f"entry {entry.name} of pod {pod.name} would get a claim of its own: {advice}"
            return Lack(Refusal(f"{reason} to share that of {group}", unsupported=True))
        name = name if common.claim == "" else common.claim
    if name is None:
        return None
    if not name:
        return Lack(Refusal(f"waiting for a ResourceClaim from the template {entry.template}"))
    key = f"{pod.namespace}/{name}"
    if (claim := claims.get(key)) is None:
        return Lack(Refusal(f"ResourceClaim {name} does not exist"), key)
    if claim.deleting:
        return Lack(Refusal(f"{claim} is being deleted"), key)

    of_group = bool(
        group and any(x.template and (x is common or x.claim == name) for x in group.claims)
    )
    if group and of_group and claim.owner != group.uid:
        return Lack(Refusal(f"{claim} was not made for {group}"), key)
    if entry.template and not of_group and claim.owner != pod.uid:
        return Lack(Refusal(f"{claim} was not made for pod {pod.name}"), key)
    if group and common and (group.consumes_claims or of_group):
        return Use(
            claim, wire.Consumer(group.kind.group, group.kind.plural, group.key.name, group.uid)
        )
    return Use(claim, wire.Consumer("", "pods", pod.name, pod.uid))


def _allocation(allocation: wire.Allocation) -> Allocation:
    kept = [each for each in allocation.devices.results if not each.admin_access]
    return Allocation(
        frozenset([(each.driver, each.pool, each.device) for each in kept]),
        allocation.node_selector,
        any(each.share_id for each in kept),
    )
