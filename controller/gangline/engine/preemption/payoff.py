"""Counts one group's evictions until it starts, and stops it if they keep being in vain."""

import math
from collections.abc import Collection, Sequence

from gangline.engine.cache.cache import Cache
from gangline.engine.diagnosis import Loss, Setback
from gangline.model.attempts import EVICTIONS
from gangline.model.pods import Pod

_ROUNDS_WITHOUT_PAUSE = 2
_FIRST_PAUSE_SECONDS = 600
# The pause then lasts for over a year.
_MAX_ROUNDS = 18
# Work that has lost all its pods has not gone, if its controller makes them again within this.
_RETURN_SECONDS = 5


class Payoff:
    def __init__(self, *, inherits: bool = True) -> None:
        """With `inherits`, it takes over the count that an earlier leader left on the pods."""
        self.rounds = 0
        self.setback: Setback | None = None
        self.paused_until = -math.inf
        self._inherits = inherits
        self._undecided = False
        self._inherited_at = math.inf
        self._nodes: Collection[str] = ()
        self._residents: set[str] = set()
        self._victims: Sequence[Pod] = ()
        # The uids of the controllers or pods that are to blame. The pause ends when they are gone.
        self._culprits: set[str] = set()
        self._return_seconds = 0
        self._full_pause_until = -math.inf

    def inherit(self, members: Sequence[Pod], cache: Cache, now: float) -> None:
        """The replacement of a pod that failed to start inherits too."""
        counts = list(filter(None, map(_read, members))) if self._inherits else []
        self._inherits = False
        for owner in {pod.owner.uid for pod in members if pod.owner} if cache.rejected else ():
            count = (rejected := cache.rejected.get(owner)) and _read(rejected)
            # It is forgotten once the pause that it led to is as long past.
            if count and now < count[1] + 2 * _pause(count[0]):
                counts.append(count)
        if counts and max(counts)[0] > self.rounds:
            self.rounds, time = max(counts)
            self._undecided, self._inherited_at = True, min(time, now)

    def annotations(self, now: float) -> dict[str, str]:
        """They count the round that is about to begin."""
        return {EVICTIONS: f"{self.rounds + 1}@{math.ceil(now)}"}

    def evicted(self, victims: Sequence[Pod], nodes: Collection[str], cache: Cache) -> None:
        self.rounds = min(self.rounds + 1, _MAX_ROUNDS)
        self._undecided, self._inherited_at = True, math.inf
        self._victims, self._nodes = victims, nodes
        self._residents = {pod.uid for pod in self._pods_on_nodes(cache)}
        self.setback = self.setback and self.setback._replace(pause_seconds=0)

    def room_lost(self, cache: Cache, now: float) -> None:
        """The group does not fit, and has nobody left to wait for."""
        if not self._undecided:
            return
        takers = [pod for pod in self._pods_on_nodes(cache) if pod.uid not in self._residents]
        if foreign := [pod for pod in takers if not cache.owns(pod)]:
            scheduler = min(pod.scheduler for pod in foreign)
            self._lost(Setback(Loss.ROOM_TAKEN, scheduler), now, set(map(_origin, foreign)))
            self._return_seconds = _RETURN_SECONDS if any(pod.owner for pod in foreign) else 0
        elif stayers := {pod.uid for pod in self._victims if _stays(pod, cache, now)}:
            self._lost(Setback(Loss.VICTIM_STAYED), now, stayers)
        else:
            self._lost(Setback(Loss.ROOM_TAKEN if takers else Loss.OTHER), now, set())

    def attempt_failed(self, failure: str, now: float) -> None:
        if self._undecided:
            self._lost(Setback(Loss.ATTEMPT_FAILED, failure), now, set())

    def is_paused(self, cache: Cache, now: float) -> bool:
        culprits = self._culprits
        if now < self._full_pause_until and culprits:
            pods = (pod for pod in cache.pods.values() if pod.phase == "Active")
            if any(pod.uid in culprits or _origin(pod) in culprits for pod in pods):
                self.paused_until = self._full_pause_until
            else:
                self.paused_until = min(self.paused_until, now + self._return_seconds)
                if now >= self.paused_until:
                    self._culprits = set()
        if now >= self.paused_until and self.setback:
            self.setback = self.setback._replace(pause_seconds=0)
        return now < self.paused_until

    def _lost(self, setback: Setback, now: float, culprits: set[str]) -> None:
        self._undecided, self._culprits = False, culprits
        self._victims, self._residents, self._return_seconds = (), set(), 0
        if self.rounds >= _ROUNDS_WITHOUT_PAUSE:
            pause = _pause(self.rounds)
            self.paused_until = self._full_pause_until = min(now, self._inherited_at) + pause
            setback = setback._replace(pause_seconds=pause)
        self.setback = setback

    def _pods_on_nodes(self, cache: Cache) -> list[Pod]:
        rows = map(cache.cluster.nodes.row, self._nodes)
        pods = (pod for row in rows if row is not None for pod in cache.cluster.pods_on(row))
        # During a cycle, the pods of others' reservations are on their nodes too.
        return [pod for pod in pods if pod.node or pod.key in cache.assumed]


def _stays(victim: Pod, cache: Cache, now: float) -> bool:
    """One that is within its grace period is not to blame."""
    current = cache.pods.get(victim.key, victim)
    return cache.is_placed(victim) and not (current.terminating and now <= current.leaves_at)


def _pause(rounds: int) -> float:
    return float(_FIRST_PAUSE_SECONDS * 2 ** (rounds - _ROUNDS_WITHOUT_PAUSE))


def _origin(pod: Pod) -> str:
    return pod.owner.uid if pod.owner else pod.uid


def _read(pod: Pod) -> tuple[int, int] | None:
    """Tenants can write anything there, and by that can only hold back their own group."""
    rounds, _, time = pod.annotations.get(EVICTIONS, "").partition("@")
    valid = all(text.isdecimal() and len(text) < 12 for text in (rounds, time))
    return (min(int(rounds), _MAX_ROUNDS), int(time)) if valid else None
