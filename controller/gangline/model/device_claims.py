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
