"""ResourceQuotas, as far as they keep pods from being created."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gangline.model.pods import Pod


class Allowance(NamedTuple):
    """One line of a ResourceQuota."""

    quota: str
    name: str
    """As the quota spells it, such as `requests.cpu`."""
    resource: str
    """Requests stand in for limits. They are never larger, so no quota is blamed wrongly."""
    hard: int
    used: int | None

    def taken_by(self, pods: Iterable[Pod]) -> int:
        return sum(pod.shape.request(self.resource) for pod in pods)

    def refuses(self, pods: Sequence[Pod], freed: Sequence[Pod] = ()) -> bool:
        wanted = self.taken_by(pods)
        return wanted > 0 and (self.used or 0) - self.taken_by(freed) + wanted > self.hard
