"""ResourceQuotas, read into the model. Those with scopes count as absent."""

from typing import Any

from msgspec import field

from gangline.dialects.requests import amounts
from gangline.dialects.wire import Metadata, Reader, Wire
from gangline.model.kinds import RESOURCE_QUOTA
from gangline.model.quantity import Quantity, in_units
from gangline.model.resource_quotas import Allowance


class _Spec(Wire):
    hard: dict[str, Quantity] = {}
    scopes: tuple[str, ...] = ()
    scope_selector: dict[str, Any] = {}


class _Status(Wire):
    used: dict[str, Quantity] = {}


class _Quota(Wire):
    metadata: Metadata
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


def _allowances(wire: _Quota) -> tuple[Allowance, ...]:
    if wire.spec.scopes or wire.spec.scope_selector:
        return ()
    used, found = amounts(wire.status.used, "status.used"), []
    for name, hard in amounts(wire.spec.hard, "spec.hard").items():
        resource = name.removeprefix("requests.").removeprefix("limits.").removeprefix("count/")
        taken = in_units(resource, used[name]) if name in used else None
        found.append(Allowance(wire.metadata.name, name, resource, in_units(resource, hard), taken))
    return tuple(found)


RESOURCE_QUOTAS = Reader(RESOURCE_QUOTA, _Quota, _allowances)
