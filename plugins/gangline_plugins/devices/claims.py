"""ResourceClaims, and which of them a pod uses."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Self

from msgspec import Struct

from gangline.plugin import DeviceClaim, Group, NodeSelector, Pod, Refusal
from gangline_plugins.devices import wire
from gangline_plugins.devices.capacity import Amounts, amounts_of

FINALIZER = "resource.kubernetes.io/delete-protection"
FENCE = "gangline.dev/given-back"
EXTENDED = "resource.kubernetes.io/extended-resource-claim"
MADE_BY_US = {"app.kubernetes.io/managed-by": "gangline"}
MAX_CONSUMERS = 256
PLANNED = "planned"


class Spec(Struct, frozen=True, cache_hash=True):
    """What decides which devices a claim can have. Equal specs share all work."""

    requests: tuple[wire.Request, ...]
    constraints: tuple[wire.Constraint, ...]


class Take(NamedTuple):
    device: wire.DeviceId
    share: Amounts | None = None
    """What it consumes of each capacity. None if it has the device to itself."""


class Allocation(NamedTuple):
    takes: tuple[Take, ...]
    """What it keeps from other claims, which admin access does not."""
    nodes: NodeSelector | None
    conditional: bool = False
    """Whether a device has binding conditions."""

    @classmethod
    def of(cls, takes: Iterable[Take], nodes: NodeSelector | None, conditional: bool) -> Self:
        return cls(
            tuple(sorted(takes, key=lambda x: (x.device, x.share or ()))), nodes, conditional
        )


class Unready(NamedTuple):
    """A binding condition that is not true yet, or a failure condition that is."""

    device: wire.DeviceId
    condition: str
    failed: bool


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
    unready: tuple[Unready, ...] = ()
    """Failures come first."""
    made_for: str = ""
    """The key of the pod whose extended resources it stands for, if any."""
    made_by_us: bool = False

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
            tuple(sorted(_unready(claim), key=lambda each: not each.failed)),
            _made_for(claim) if metadata.annotations.get(EXTENDED) == "true" else "",
            MADE_BY_US.items() <= metadata.labels.items(),
        )

    @property
    def planned(self) -> bool:
        """Whether it is ours to create, and the watch has not shown it."""
        return not self.uid and self.version == PLANNED

    def continues(self, earlier: Self) -> bool:
        return self.owner == earlier.owner if earlier.planned else self.uid == earlier.uid

    def __str__(self) -> str:
        return f"ResourceClaim {self.name}"


class Use(NamedTuple):
    claim: Claim
    consumer: wire.Consumer
    """Whom the claim is reserved for on this pod's behalf: the pod, or its group."""
    served: tuple[tuple[str, str], ...] = ()
    """The extended resources that the claim stands for, each with its class."""

    def __str__(self) -> str:
        return " and ".join(resource for resource, _ in self.served) or str(self.claim)


class Lack(NamedTuple):
    refusal: Refusal
    claim: str = ""
    """The key of the claim whose change could end it."""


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
    results = allocation.devices.results
    takes = [Take(_id(each), _share(each)) for each in results if not each.admin_access]
    conditional = any(each.binding_conditions for each in results)
    return Allocation.of(takes, allocation.node_selector, conditional)


def _id(given: wire.Result | wire.DeviceStatus) -> wire.DeviceId:
    return given.driver, given.pool, given.device


def _share(result: wire.Result) -> Amounts | None:
    try:
        return amounts_of(result.consumed_capacity or {}) if result.share_id else None
    except ValueError:
        # How much it has is not known, so nothing more is given out.
        return None


def _unready(claim: wire.Claim) -> Iterator[Unready]:
    status = claim.status
    for result in status.allocation.devices.results if status.allocation else ():
        if not (result.binding_conditions or result.binding_failure_conditions):
            continue
        device = _id(result)
        own = (x for x in status.devices if (_id(x), x.share_id) == (device, result.share_id))
        true = {each.type for x in own for each in x.conditions or () if each.status == "True"}
        yield from (
            Unready(device, x, True) for x in result.binding_failure_conditions if x in true
        )
        yield from (Unready(device, x, False) for x in result.binding_conditions if x not in true)


def _made_for(claim: wire.Claim) -> str:
    owners = (each for each in claim.metadata.owner_references if each.controller)
    return next((f"{claim.metadata.namespace}/{each.name}" for each in owners), "")
