"""Keeps room for pods that do not exist yet: replacements, and the followers of a first pod."""

import math
from collections.abc import Collection, Iterable, Sequence

from gangline.engine.cache.cache import Cache
from gangline.engine.cache.followers import followers_of
from gangline.engine.cache.membership import membership_of
from gangline.engine.cache.reservations import Purpose, Reservation, replacement_key
from gangline.engine.decisions import Placement
from gangline.engine.framework.calls import PluginError
from gangline.engine.moves.destinations import find_destinations, stand_in, stand_in_key
from gangline.engine.placement.evaluator import Evaluator
from gangline.engine.precedence.order import QueuedGroup
from gangline.engine.precedence.priority import EffectivePriority
from gangline.engine.sharing.sharing import Sharing
from gangline.model.attempts import EVICTIONS
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod
from gangline.state.trial import Trial

# Timestamps have whole seconds, and the API server's clock is not ours.
_SKEW_SECONDS = 2
# Finding room for them is not sliced.
_MAX_LOST = 64
_MAX_FOLLOWERS = 1024
# A tenant must not be able to keep room for long by its grace period.
_MAX_GRACE_SECONDS = 600


def with_followers(nomination: Reservation, seats: Iterable[Placement]) -> Reservation:
    for pod, node in seats:
        nomination.seats[pod.key], nomination.stand_ins[pod.key] = node, pod
        nomination.for_followers, nomination.until = True, math.inf
    return nomination


class Replacements:
    def __init__(self, cache: Cache, evaluator: Evaluator, sharing: Sharing) -> None:
        self._cache = cache
        self._evaluator = evaluator
        self._sharing = sharing
        self._config = cache.config.moves
        # By `replacement_key`, the first and the last of the recent moves.
        self._moved: dict[GroupKey, tuple[float, float]] = {}
        self._lost: dict[GroupKey, list[Pod]] = {}

    def reserve(self, destinations: Iterable[Placement], now: float) -> None:
        cache, by_key = self._cache, dict[GroupKey, list[Placement]]()
        for each in destinations:
            by_key.setdefault(self._key_of(each.pod), []).append(each)
        for key, placements in by_key.items():
            pods = [pod for pod, _ in placements]
            grace = max(pod.grace_seconds for pod in pods)
            reservation = Reservation(
                Purpose.NOMINATION,
                self._owner(key, pods),
                {stand_in_key(pod): node for pod, node in placements},
                {stand_in_key(pod): stand_in(pod) for pod in pods},
                until=now + min(grace, _MAX_GRACE_SECONDS) + self._config.replacement_seconds,
                superseded=frozenset(x.key for x in cache.groups.members_under(key) if x.unbound),
            )
            cache.reservations.expect(reservation)

    def cancel(self, pods: Iterable[Pod]) -> None:
        self._cache.reservations.stop_expecting(map(stand_in_key, pods))

    def note_moved(self, pods: Iterable[Pod], now: float) -> None:
        recent = now - self._config.cooldown_seconds
        self._moved = {key: times for key, times in self._moved.items() if times[1] > recent}
        for key in map(self._key_of, pods):
            self._moved[key] = self._moved.get(key, (now,))[0], now

    def cooling_down(self, pods: Iterable[Pod], now: float) -> list[Pod]:
        """Those that may be the replacements of pods that were moved a short time ago."""
        groups, recent = self._cache.groups, now - self._config.cooldown_seconds
        moved = [key for key, (_, last) in self._moved.items() if last > recent]
        owners = {key.instance for key in moved if key.lone}
        lone = [pod for pod in pods if pod.owner and pod.owner.uid in owners] if owners else []
        members = [pod for key in moved for pod in groups.members_under(key)]
        return [pod for pod in (*lone, *members) if self._is_cooling_down(pod, now)]

    def _is_cooling_down(self, pod: Pod, now: float) -> bool:
        first, last = self._moved.get(self._key_of(pod), (math.inf, -math.inf))
        arrived = max(pod.created, pod.started)
        return now < last + self._config.cooldown_seconds and arrived >= first - _SKEW_SECONDS

    def follow_lost(self, root: GroupKey, lost: Sequence[Pod], now: float) -> None:
        """`lost` are the members on unreachable nodes that the gang cannot do without."""
        cache = self._cache
        self.cancel(self._lost.pop(root, ()))
        if not 0 < len(lost) <= _MAX_LOST or cache.many_nodes_failed:
            return
        members = cache.groups.members_under(root)
        waiting = [pod for pod in members if pod.unbound and not cache.is_placed(pod)]
        wanted = [pod for pod in lost if pod.owner][len(waiting) :]
        if wanted and not cache.reservations.expects_pods(root):
            found = self._destinations(root, [*wanted, *waiting], wanted)
            self.reserve([each for each in found if each.pod.node], now)
            self._lost[root] = wanted

    def await_followers(
        self, owner: QueuedGroup, seats: Sequence[Placement], since: float, evicted: bool
    ) -> None:
        reservation = Reservation(Purpose.NOMINATION, owner, {}, evicted_for=evicted)
        with_followers(reservation, seats)
        reservation.until = since + self._cache.config.holds.follower_seconds
        self._cache.reservations.expect(reservation)

    def follow_first_pod(self, root: GroupKey, now: float) -> None:
        """Its followers' room goes with it, and is found again after a restart."""
        cache, reservations = self._cache, self._cache.reservations
        kept, group = reservations.nominations.get(root), cache.groups.get(root)
        leading = membership_of(group, cache.cluster) if group and group.first_pod_leads else None
        if not (leading and leading.placed):
            if kept and kept.for_followers and reservations.expects_pods(root):
                reservations.withdraw_nomination(root)
            return
        first = leading.placed[0]
        recent = now < first.started + cache.config.holds.follower_seconds
        if leading.to_follow and recent and not kept and cache.owns(first):
            followers = followers_of(leading, first)[:_MAX_FOLLOWERS]
            if seats := self._destinations(root, followers, ()):
                evicted = EVICTIONS in first.annotations
                self.await_followers(self._owner(root, [first]), seats, first.started, evicted)

    def _owner(self, key: GroupKey, pods: Sequence[Pod]) -> QueuedGroup:
        priority = max(self._cache.priorities.as_victims(pods).values())
        traits = self._sharing.traits(pods[0], priority, True)
        return QueuedGroup(key, (), EffectivePriority(priority, priority), traits)

    def _destinations(
        self, root: GroupKey, pods: Sequence[Pod], without: Collection[Pod]
    ) -> list[Placement]:
        cache, evaluator = self._cache, self._evaluator
        try:
            with Trial(cache.cluster, evaluator.plugins.unreserve) as trial:
                trial.remove(list(without))
                return find_destinations(pods, root, cache, evaluator, trial).found
        except PluginError:
            # The cycle of the real replacement will meet the same error, and report it.
            return []

    def _key_of(self, pod: Pod) -> GroupKey:
        return replacement_key(self._cache.groups.root_of(pod), pod)
