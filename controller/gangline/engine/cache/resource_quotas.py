"""The ResourceQuotas of each namespace."""

from collections.abc import Sequence

from gangline.model.pods import Pod
from gangline.model.quantity import written_amount
from gangline.model.resource_quotas import Allowance


class ResourceQuotas:
    def __init__(self) -> None:
        self._by_namespace: dict[str, dict[str, tuple[Allowance, ...]]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_namespace)

    def set(self, namespace: str, name: str, allowances: tuple[Allowance, ...] | None) -> None:
        quotas = self._by_namespace.pop(namespace, {})
        quotas.pop(name, None)
        if quotas := quotas | ({name: allowances} if allowances else {}):
            self._by_namespace[namespace] = quotas

    def of(self, namespace: str) -> list[Allowance]:
        quotas = self._by_namespace.get(namespace, {})
        return [each for name in sorted(quotas) for each in quotas[name]]

    def refusing(self, missing: Sequence[Pod], freed: Sequence[Pod] = ()) -> Allowance | None:
        """The first that has no room for these pods of one namespace."""
        allowances = self.of(missing[0].namespace) if missing else ()
        return next((each for each in allowances if each.refuses(missing, freed)), None)


def refusal(allowance: Allowance, missing: Sequence[Pod]) -> str:
    wanted, used, hard = (
        written_amount(allowance.resource, amount)
        for amount in (allowance.taken_by(missing), allowance.used or 0, allowance.hard)
    )
    return (
        f"ResourceQuota {allowance.quota} keeps {len(missing)} of its pods from being created: "
        f"they need {wanted} of {allowance.name}, and {used} of {hard} is used"
    )
