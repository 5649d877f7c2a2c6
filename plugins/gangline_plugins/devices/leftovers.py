"""Gives back what a failed attempt or a crash has left allocated or reserved."""

from collections.abc import Callable, Iterator

from msgspec import to_builtins

from gangline.plugin import Cluster, GroupKey, Kind, Pod, Write
from gangline_plugins.devices import wire
from gangline_plugins.devices.claims import FENCE, FINALIZER, Claim
from gangline_plugins.devices.ledger import Ledger

_POD = Kind("v1", "Pod", "pods")


class Leftovers:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._suspects: set[str] = set()
        self._returning: dict[str, str] = {}

    def suspect(self, key: str) -> None:
        claim = self._ledger.claims.get(key)
        if claim and (claim.consumers or key in self._ledger.choices):
            self._suspects.add(key)
        else:
            self._suspects.discard(key)
        if key in self._returning and not (claim and self.is_returning(claim)):
            del self._returning[key]

    def is_returning(self, claim: Claim) -> bool:
        """Whether a write that frees it could still land."""
        return self._returning.get(claim.key) == claim.version

    def writes(self, cluster: Cluster, parked: Callable[[Pod], bool]) -> Iterator[list[Write]]:
        for key in sorted(self._suspects):
            claim, choice = self._ledger.claims[key], self._ledger.choices.get(key)
            if self._ledger.holders(key):
                # The end of each booking brings it back.
                self._suspects.remove(key)
            elif choice:
                if not any(
                    x.holds_room for c in choice.consumers for x in _pods(claim, c, cluster)
                ):
                    yield [_fence(claim, choice.fence)]
            elif waiting := _waiting(claim, cluster):
                # A pod that has yet to have its turn may use the allocation as it is.
                stale = {x: pods for x, pods in waiting.items() if all(map(parked, pods))}
                if stale or self.is_returning(claim):
                    self._returning[key] = claim.version
                    yield list(_giving_back(claim, stale or waiting))
            else:
                self._suspects.remove(key)
                self._returning.pop(key, None)


def _waiting(claim: Claim, cluster: Cluster) -> dict[wire.Consumer, list[Pod]]:
    """The consumers that have pods, and none of them on a node."""
    found = {}
    for consumer in claim.consumers:
        pods = _pods(claim, consumer, cluster)
        if not any(x.holds_room for x in pods) and (unbound := [x for x in pods if x.unbound]):
            found[consumer] = unbound
    return found


def _pods(claim: Claim, consumer: wire.Consumer, cluster: Cluster) -> list[Pod]:
    if consumer.is_pod:
        pod = cluster.pod(f"{claim.namespace}/{consumer.name}")
        return [pod] if pod and pod.uid == consumer.uid else []
    dialect = f"{consumer.resource}.{consumer.api_group}"
    members = list(cluster.members(GroupKey(dialect, claim.namespace, consumer.name)))
    group = cluster.group_of(members[0]) if members else None
    return members if group and group.uid == consumer.uid else []


def _fence(claim: Claim, mark: str) -> Write:
    """Once the watch shows this, it has shown each earlier write that will ever land."""
    patch = {"metadata": {"uid": claim.uid, "annotations": {FENCE: mark}}}
    return Write(wire.CLAIM, claim.namespace, claim.name, patch)


def _giving_back(claim: Claim, stale: dict[wire.Consumer, list[Pod]]) -> Iterator[Write]:
    # A bind that an earlier leader sent could still land, until the pod's version has changed.
    mark = {"metadata": {"annotations": {FENCE: claim.version}}}
    for pod in (pod for pods in stale.values() for pod in pods):
        yield Write(_POD, pod.namespace, pod.name, mark, pod.version, subresource="status")
    kept = [to_builtins(each) for each in claim.consumers if each not in stale]
    status: dict[str, object] = {"reservedFor": kept or None}
    # Without the finalizer, the allocation is not a scheduler's.
    if not kept and FINALIZER in claim.finalizers:
        status["allocation"] = None
    target = (wire.CLAIM, claim.namespace, claim.name)
    yield Write(*target, {"status": status}, claim.version, subresource="status")
