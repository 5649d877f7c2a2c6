"""A first pod runs alone until its followers come, but not for ever once they cannot start."""

import math
from typing import NamedTuple

from gangline.engine.cache.cache import Cache
from gangline.engine.cache.membership import membership_of
from gangline.engine.recovery.evidence import HalfStart
from gangline.engine.recovery.parts import Part
from gangline.model.groups import Group
from gangline.model.pods import Pod
from gangline.state.runs import is_first


class LoneLeader(NamedTuple):
    pod: Pod | None = None
    deadline: float = math.inf
    """When the followers that wait have had their time to start."""

    def half_start(self, part: Part) -> HalfStart:
        assert self.pod and self.pod.attempt
        # The leader's own attempt required only the leader.
        attempt = self.pod.attempt._replace(required=part.fewest)
        return HalfStart(attempt, self.deadline, part, [self.pod])


def lone_leader(root: Group, cache: Cache) -> LoneLeader | None:
    """None unless the gang's first pod leads, and no other has reached a node."""
    if not root.first_pod_leads:
        return None
    followers = (pod for pod in cache.groups.members(root.key) if not is_first(pod))
    if any(pod.node or pod.key in cache.assumed for pod in followers):
        return None
    membership = membership_of(root, cache.cluster)
    if not ((leader := membership.lone_leader) and leader.attempt):
        return LoneLeader()
    came = max((pod.created for pod in membership.waiting), default=math.inf)
    # Followers that came later may replace some that ran, which is no evidence.
    if not membership.ready or came > leader.started + cache.config.holds.follower_seconds:
        return LoneLeader()
    return LoneLeader(leader, came + cache.config.binding.release_after_seconds)
