"""Which attempts are half-started, by what a tree's pods show and what we saw happen to them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gangline.engine.cache.cache import Cache
from gangline.engine.recovery.parts import Part, is_stranded
from gangline.model.attempts import COMPLETED, Attempt
from gangline.model.groups import Group, GroupKey
from gangline.model.pods import Pod

# A kubelet that restarts can reject pods that have run for days. Only early losses are evidence.
_EARLY_SECONDS = 300


class HalfStart(NamedTuple):
    attempt: Attempt
    deadline: float
    part: Part
    pods: list[Pod]
    """The attempt's pods in that part that hold nodes."""


@dataclass(slots=True)
class _Loss:
    """We saw this attempt lose members. It is kept here, because deleted pods leave no trace."""

    attempt: Attempt
    deadline: float
    groups: set[GroupKey] = field(default_factory=set)


@dataclass(slots=True)
class _Record:
    attempt: Attempt
    peers: set[str] = field(default_factory=set)
    bound: list[Pod] = field(default_factory=list)
    """Its pods that reached a node, in whatever state they are now."""
    lost: list[Pod] = field(default_factory=list)
    """Its pods that a kubelet rejected, or whose node went before they ran."""


class Evidence:
    """A witness is a pod of an attempt that still waits, or that was lost.

    It is excused once the attempt has completed without it. Otherwise a gang that shrinks later
    would look half-started.
    """

    def __init__(self, cache: Cache, patience: float) -> None:
        self._cache = cache
        self._patience = patience
        self._losses: dict[str, _Loss] = {}
        self._excused: dict[tuple[str, str], set[str]] = {}
        """For each pod's key and uid, the ids of the attempts that completed without it."""

    def __bool__(self) -> bool:
        return bool(self._losses or self._excused)

    def saw_loss(self, attempt: Attempt, pods: Collection[Pod], now: float) -> None:
        loss = self._losses.setdefault(attempt.id, _Loss(attempt, self._deadline(attempt, now)))
        loss.attempt = attempt._replace(peers=tuple(pod.uid for pod in pods))
        loss.groups.update(map(self._cache.groups.key_of, pods))

    def unrecorded_excuses(self) -> Iterator[tuple[Pod, str]]:
        """Pods that would mislead a successor, each with the annotation that it should have."""
        for (key, uid), ids in self._excused.items():
            pod = self._cache.pods.get(key)
            if pod and pod.uid == uid and not ids <= _recorded_excuses(pod):
                yield pod, ",".join(sorted(ids))

    def weigh(
        self, root: Group, members: Sequence[Pod], parts: Sequence[Part], now: float
    ) -> list[HalfStart]:
        assumed = self._cache.assumed
        # The attempt's annotation is on the pods only once the watch has shown our binds.
        lagging = any(pod.key in assumed for pod in members)
        waiting = [pod for pod in members if pod.unbound and pod.key not in assumed]
        losses, excused = self._losses, self._excused
        self._losses, self._excused = {}, excused if lagging else {}
        found = []
        for id_, record in self._records(root, members, losses).items():
            loss = losses.get(id_) or _Loss(record.attempt, self._deadline(record.attempt, now))
            absent = [pod for pod in waiting if pod.uid in record.peers]
            absent += record.lost if now <= loss.deadline + _EARLY_SECONDS else []
            witnesses = [
                pod
                for pod in absent
                if id_ not in excused.get((pod.key, pod.uid), ())
                and id_ not in _recorded_excuses(pod)
            ]
            for part in parts:
                if groups := self._lacking(record, loss, witnesses, part, part.group is root):
                    kept = self._losses.setdefault(id_, _Loss(loss.attempt, loss.deadline))
                    kept.groups |= groups
                    pods = [pod for pod in part.among(record.bound + record.lost) if pod.live]
                    found.append(HalfStart(record.attempt, loss.deadline, part, pods))
                    against = {pod.key for pod in part.among(witnesses)}
                    absent = [pod for pod in absent if pod.key not in against]
            if lagging or any(pod.live for pod in record.bound):
                for pod in absent:
                    self._excused.setdefault((pod.key, pod.uid), set()).add(id_)
        return sorted(found, key=lambda each: each.deadline)

    def _lacking(
        self, record: _Record, loss: _Loss, witnesses: list[Pod], part: Part, whole: bool
    ) -> set[GroupKey]:
        """The groups of the part in which the attempt lacks members, if it is half-started."""
        key_of = self._cache.groups.key_of
        seen = loss.groups & part.minimums.keys()
        bound = [pod for pod in part.among(record.bound) if not (seen and pod.terminating)]
        # A lost pod can be the first of its attempt that the watch shows.
        lost = any(pod.node for pod in part.among(witnesses))
        unseen_binds = (seen or lost) and any(key in self._cache.assumed for key in part.members)
        if not (unseen_binds or any(pod.live for pod in bound)):
            return set()
        if part.worth(map(key_of, bound)) >= (record.attempt.required if whole else part.fewest):
            return set()
        return seen | set(map(key_of, part.among(witnesses)))

    def _records(
        self, root: Group, members: Sequence[Pod], losses: dict[str, _Loss]
    ) -> dict[str, _Record]:
        """Sorts the members by attempt, without those of an earlier group of the same name."""
        found = {id_: _Record(x.attempt, set(x.attempt.peers)) for id_, x in losses.items()}
        for pod in members:
            if (attempt := pod.attempt) and attempt.group_uid == root.uid:
                record = found.get(attempt.id) or found.setdefault(attempt.id, _Record(attempt))
                lost = pod.rejected or is_stranded(pod, self._cache)
                (record.lost if lost else record.bound).append(pod)
                record.peers.update(attempt.peers)
        return found

    def _deadline(self, attempt: Attempt, now: float) -> float:
        # A start in the future is forged, or from a clock that is ahead.
        return min(attempt.started, now) + self._patience


def _recorded_excuses(pod: Pod) -> set[str]:
    return set(pod.annotations.get(COMPLETED, "").split(","))
