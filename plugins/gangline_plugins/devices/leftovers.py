"""Gives back what a failed attempt or a crash has left allocated or reserved."""

from collections.abc import Callable, Iterator

from msgspec import to_builtins

from gangline.plugin import Cluster, GroupKey, Pod, Write
from gangline_plugins.devices import wire
from gangline_plugins.devices.choices import FREED
from gangline_plugins.devices.claims import FENCE, FINALIZER, Claim
from gangline_plugins.devices.ledger import Ledger


class Leftovers:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._suspects: set[str] = set()
        self._returning: dict[str, str] = {}

    def suspect(self, key: str) -> None:
        claim = self._ledger.claims.get(key)
        held = claim and (claim.consumers or claim.made_for or key in self._ledger.choices)
        if claim and held and not claim.planned:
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
                # It becomes a suspect again when a booking ends.
                self._suspects.remove(key)
            elif choice:
                if not any(
                    x.holds_room for c in choice.consumers for x in _pods(claim, c, cluster)
                ):
                    yield [_fence(claim, choice.fence)]
            elif claim.made_for:
                yield from self._extended(claim, cluster, parked)
            elif waiting := _waiting(claim, cluster):
                # A pod that has yet to have its turn may use the allocation as it is.
                stale = {x: pods for x, pods in waiting.items() if all(map(parked, pods))}
                if stale or self.is_returning(claim):
                    self._returning[key] = claim.version
                    yield list(_giving_back(claim, stale or waiting))
            else:
                self._suspects.remove(key)
                self._returning.pop(key, None)

    def _extended(
        self, claim: Claim, cluster: Cluster, parked: Callable[[Pod], bool]
    ) -> Iterator[list[Write]]:
        """The garbage collector deletes such a claim only with its pod."""
        pod = cluster.pod(claim.made_for)
        if pod is None or pod.uid != claim.owner or claim.deleting:
            self._suspects.remove(claim.key)
        elif pod.unbound:
            if parked(pod):
                yield list(_deleting(claim, pod))
        elif claim.made_by_us and pod.node and pod.devices.extended_claim != claim.name:
            yield list(_deleting(claim, pod))
        else:
            self._suspects.remove(claim.key)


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


def _fencing(pod: Pod, claim: Claim) -> Write:
    """A bind that an earlier leader sent could still land, until the pod's version has changed."""
    patch: dict[str, object] = {"metadata": {"annotations": {FENCE: claim.version}}}
    if pod.devices.extended_claim == claim.name:
        patch["status"] = {"extendedResourceClaimStatus": None}
    return Write(wire.POD, pod.namespace, pod.name, patch, pod.version, subresource="status")


def _giving_back(claim: Claim, stale: dict[wire.Consumer, list[Pod]]) -> Iterator[Write]:
    yield from (_fencing(pod, claim) for pods in stale.values() for pod in pods)
    kept = [to_builtins(each) for each in claim.consumers if each not in stale]
    # Without the finalizer, the allocation is not a scheduler's.
    freed = not kept and FINALIZER in claim.finalizers
    status = FREED if freed else {"reservedFor": kept or None}
    target = (wire.CLAIM, claim.namespace, claim.name)
    yield Write(*target, {"status": status}, claim.version, subresource="status")


def _deleting(claim: Claim, pod: Pod) -> Iterator[Write]:
    """The devices are freed first, so that they do not depend on the right to delete."""
    target = (wire.CLAIM, claim.namespace, claim.name)
    if claim.allocation:
        if pod.unbound:
            yield _fencing(pod, claim)
        yield Write(*target, {"status": FREED}, claim.version, subresource="status")
    elif FINALIZER in claim.finalizers:
        others = [each for each in claim.finalizers if each != FINALIZER]
        yield Write(*target, {"metadata": {"finalizers": others}}, claim.version)
    else:
        yield Write(*target, {}, claim.version, verb="delete")
