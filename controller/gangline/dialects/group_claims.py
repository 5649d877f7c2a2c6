"""The device claims that a group's pods share."""

from collections.abc import Iterable
from typing import Any

from gangline.dialects.pod_wire import ResourceClaim
from gangline.dialects.wire import Wire, owned_by
from gangline.model.device_claims import DeviceClaim, MadeClaim
from gangline.model.groups import Group
from gangline.model.kinds import RESOURCE_CLAIM

MADE_BY_GANGLINE = "gangline.dev/group-claim"
"""A label on the claims that Gangline makes, so that it can watch just those."""

_MAX_NAME = 253


class ClaimEntry(Wire, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""

    def __post_init__(self) -> None:
        if bool(self.resource_claim_name) == bool(self.resource_claim_template_name):
            raise ValueError("Exactly one of resourceClaimName and its template name must be set")


def made_by_cluster(
    entries: Iterable[ClaimEntry | ResourceClaim],
    statuses: Iterable[MadeClaim | ResourceClaim] = (),
) -> tuple[DeviceClaim, ...]:
    """The claims of a pod or a group, whose status names those that were made from templates."""
    made = {each.name: each.resource_claim_name for each in statuses}
    return tuple(_claim(entry, made.get(entry.name, "")) for entry in entries)


def made_by_gangline(entries: Iterable[ClaimEntry], group: str) -> tuple[DeviceClaim, ...]:
    claims = tuple(_claim(entry, f"{group}-{entry.name}") for entry in entries)
    for claim in claims:
        if len(claim.claim or "") > _MAX_NAME:
            raise ValueError(
                f"spec.resourceClaims: the group's name and {claim.name} "
                f"make a claim's name longer than {_MAX_NAME} characters"
            )
    return claims


def claim_for(group: Group, entry: DeviceClaim, template: dict[str, Any]) -> dict[str, Any]:
    """`template` is the `spec` of a ResourceClaimTemplate. The claim is deleted with its owner."""
    given = template.get("metadata") or {}
    return {
        "apiVersion": RESOURCE_CLAIM.api_version,
        "kind": RESOURCE_CLAIM.name,
        "metadata": {
            "name": entry.claim,
            "labels": (given.get("labels") or {}) | {MADE_BY_GANGLINE: entry.name},
            "annotations": given.get("annotations") or {},
            "ownerReferences": owned_by(group),
        },
        "spec": template.get("spec") or {},
    }


def _claim(entry: ClaimEntry | ResourceClaim, made: str | None) -> DeviceClaim:
    name = entry.resource_claim_name or made
    return DeviceClaim(entry.name, name, entry.resource_claim_template_name)
