"""Claims on devices, as pods and groups list them."""

from msgspec import Struct


class DeviceClaim(Struct, frozen=True):
    """An entry of `spec.resourceClaims`."""

    name: str
    claim: str | None
    """The ResourceClaim: empty until it is made from the template, None if none is needed."""
    template: str = ""

    def matches(self, other: "DeviceClaim") -> bool:
        """Whether the two are written alike, which is how a pod uses a claim of its group."""
        same_source = self.template == other.template and (
            self.template or self.claim == other.claim
        )
        return self.name == other.name and bool(same_source)


class MadeClaim(Struct, frozen=True, rename="camel"):
    """An entry of `status.resourceClaimStatuses`."""

    name: str
    resource_claim_name: str | None = None


class ContainerDevices(Struct, frozen=True, cache_hash=True):
    """A container that asks for devices, in one way or the other."""

    name: str
    position: int
    """Init containers come first."""
    lasting: bool
    """False for an init container that is no sidecar."""
    resources: tuple[tuple[str, int], ...]
    """Its extended resources, sorted by name."""
    claims: tuple[str, ...]
    """The entries of the pod's `resourceClaims` that it uses."""


class PodDevices(Struct, frozen=True):
    containers: tuple[ContainerDevices, ...] = ()
    extended_claim: str = ""
    """The ResourceClaim that its status names for its extended resources."""
    costs_recorded: bool = False
    """Whether its status says what its devices cost the node. Once bound, its shape includes it."""


NO_DEVICES = PodDevices()
