"""Counts one group's evictions until it starts, and stops it if they keep being in vain."""

import math
from collections.abc import Collection, Iterable, Sequence

from gangline.engine.cache.cache import Cache
from gangline.engine.diagnosis import Loss, Setback
from gangline.model.attempts import EVICTIONS
from gangline.model.pods import Pod

_ROUNDS_WITHOUT_PAUSE = 2
_FIRST_PAUSE_SECONDS = 600
# The pause then lasts for over a year.
_MAX_ROUNDS = 18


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

    def inherit(self, members: Iterable[Pod], now: float) -> None:
        if not self._inherits:
            return
        self._inherits = False
        if found := max(filter(None, map(_read, members)), default=None):
            self.rounds, self._inherited_at = min(found[0], _MAX_ROUNDS), min(found[1], now)
            self._undecided = True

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
        elif stayers := {pod.uid for pod in self._victims if cache.is_placed(pod)}:
            self._lost(Setback(Loss.VICTIM_STAYED), now, stayers)
        else:
            self._lost(Setback(Loss.ROOM_TAKEN if takers else Loss.OTHER), now, set())

    def attempt_failed(self, failure: str, now: float) -> None:
        if self._undecided:
            self._lost(Setback(Loss.ATTEMPT_FAILED, failure), now, set())

    def is_paused(self, cache: Cache, now: float) -> bool:
        culprits = self._culprits
        if now < self.paused_until and culprits:
            pods = (pod for pod in cache.pods.values() if pod.phase == "Active")
            if not any(pod.uid in culprits or _origin(pod) in culprits for pod in pods):
                self.paused_until = now
        if now >= self.paused_until and self.setback:
            self.setback = self.setback._replace(pause_seconds=0)
        return now < self.paused_until

    def _lost(self, setback: Setback, now: float, culprits: set[str]) -> None:
        self._undecided, self._culprits = False, culprits
        self._victims, self._residents = (), set()
        if self.rounds >= _ROUNDS_WITHOUT_PAUSE:
            pause = _FIRST_PAUSE_SECONDS * 2 ** (self.rounds - _ROUNDS_WITHOUT_PAUSE)
            self.paused_until = min(now, self._inherited_at) + pause
            setback = setback._replace(pause_seconds=pause)
        self.setback = setback

    def _pods_on_nodes(self, cache: Cache) -> list[Pod]:
        rows = map(cache.cluster.nodes.row, self._nodes)
        return [pod for row in rows if row is not None for pod in cache.cluster.pods_on(row)]


def _origin(pod: Pod) -> str:
    return pod.owner.uid if pod.owner else pod.uid


def _read(pod: Pod) -> tuple[int, int] | None:
    """Tenants can write anything there, and by that can only hold back their own group."""
    rounds, _, time = pod.annotations.get(EVICTIONS, "").partition("@")
    valid = all(text.isdecimal() and len(text) < 12 for text in (rounds, time))
    return (int(rounds), int(time)) if valid else None
