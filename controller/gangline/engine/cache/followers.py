"""Stand-ins for the members that are made only once a gang's first pod has started."""

from msgspec.structs import replace

from gangline.engine.cache.membership import Membership
from gangline.model import rules
from gangline.model.device_claims import PodDevices
from gangline.model.nodes import Toleration
from gangline.model.pods import NO_PEER_RULES, Pod

# Their claims do not exist yet either.
_UNKNOWABLE = frozenset(
    [rules.VOLUME_CLAIMS, rules.RESOURCE_CLAIMS, rules.POD_AFFINITY, rules.TOPOLOGY_SPREAD]
)
_MAX_FOLLOWERS = 100_000


def is_follower(pod: Pod) -> bool:
    return "+" in pod.name


def look_ahead(membership: Membership) -> None:
    """From now on a first pod that waits is placed only together with its followers."""
    if membership.to_follow and membership.waiting:
        membership.waiting += followers_of(membership, membership.waiting[0])
        membership.to_follow = 0


def followers_of(membership: Membership, first: Pod) -> list[Pod]:
    """Each has what admission would give it, as far as the first pod shows that."""
    like = membership.group.follower or first
    devices = [Toleration(name, "Exists") for name, _ in like.shape.requests if "/" in name]
    tolerations = like.shape.tolerations
    if like is not first:
        written = membership.group.leader.shape.tolerations
        admitted = [each for each in first.shape.tolerations if each not in written]
        tolerations = (*tolerations, *admitted, *devices)
    model = replace(
        first,
        uid="",
        node="",
        running=False,
        labels={},
        annotations={},
        shape=replace(like.shape, tolerations=tolerations),
        peers=NO_PEER_RULES,
        volumes=(),
        claims=(),
        devices=PodDevices(like.devices.containers),
        rules=like.rules - _UNKNOWABLE,
    )
    # No real pod's name has a plus sign. The numbers rank them after the first pod.
    ranks = range(first.rank + 1, first.rank + 1 + min(membership.to_follow, _MAX_FOLLOWERS))
    return [replace(model, key=f"{first.key}+{x}", name=f"{first.name}+{x}") for x in ranks]
