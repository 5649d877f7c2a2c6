"""Room that is set aside for waiting pods: nominations after preemption, and holds."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain

from gangline.config import HoldConfig
from gangline.engine.decisions import Placement
from gangline.engine.events import (
    Events,
    HoldEnded,
    HoldGranted,
    HoldLost,
    RoomFreed,
    StatusChanged,
)
from gangline.engine.precedence.order import QueuedGroup, position, precedes
from gangline.engine.precedence.priority import EffectivePriority
from gangline.engine.precedence.victim_scope import NOBODY, VictimScope, VictimTraits
from gangline.model.groups import LONE, GroupKey
from gangline.model.pods import Pod


class Purpose(Enum):
    NOMINATION = auto()
    """The owner has evicted pods, and waits for them to leave."""
    HOLD = auto()
    """The owner has waited long, and waits for pods to end by themselves."""


@dataclass(slots=True, eq=False)
class Reservation:
    """A group that it binds must take the owner's pods to be on their nodes already."""

    purpose: Purpose
    owner: QueuedGroup
    seats: dict[str, str]
    """A node for each pod, by the pod's key."""
    stand_ins: dict[str, Pod] = field(default_factory=dict)
    """For each seat whose pod does not exist yet, a made-up pod that is like the one to come."""
    scope: VictimScope = NOBODY
    """A hold lets these backfill, because its owner can evict them."""
    until: float = -math.inf
    """A hold lets those backfill that will have ended by then. Stand-ins lapse then."""
    for_followers: bool = False
    """Whether its stand-ins are those of a gang whose first pod comes alone."""
    evicted_for: bool = False
    """Whether pods were evicted to make room for those."""
    superseded: frozenset[str] = frozenset()
    """The keys of waiting pods that are not the ones that its stand-ins stand for."""
    early: bool = False
    """A hold for a guarantee begins at once, and until it is due binds only borrowers."""

    @property
    def nodes(self) -> set[str]:
        return set(self.seats.values())

    def binds(self, other: QueuedGroup, now: float) -> bool:
        owner = self.owner
        if owner.key == other.key:
            return False
        if self.purpose is Purpose.NOMINATION:
            nominee = owner.traits.while_nominated(owner.priority)
            return not other.scope.without_shares.covers(nominee)
        if self.early and not other.traits.borrows:
            return False
        if not precedes(owner, other) or now + other.time_limit < self.until:
            return False
        return not self.scope.covers(other.traits)

    def counts_on_evicting(self, other: QueuedGroup, now: float) -> bool:
        """Whether a hold lets the group backfill only because its scope covers it."""
        ends_in_time = now + other.time_limit < self.until
        if self.early and not other.traits.borrows:
            return False
        return precedes(self.owner, other) and self.scope.covers(other.traits) and not ends_in_time


def replacement_key(root: GroupKey, pod: Pod) -> GroupKey:
    """What a pod and its replacement have in common. For a lone pod, that is its controller."""
    return GroupKey(LONE, pod.namespace, "", pod.owner.uid) if root.lone and pod.owner else root


class Reservations:
    def __init__(self, config: HoldConfig, events: Events) -> None:
        self.holds: dict[GroupKey, Reservation] = {}
        self.nominations: dict[GroupKey, Reservation] = {}
        """Other schedulers' are here too, each under the key of its pod alone."""
        self.nominees: dict[str, Reservation] = {}
        """The same nominations, by the key of each pod that has a seat."""
        self.version = 0
        """It changes with the nominations."""
        self.next_lapse = math.inf
        self._config = config
        self._events = events

    def against(self, group: QueuedGroup, now: float) -> list[Reservation]:
        everyone = chain(self.holds.values(), self.nominations.values())
        return [each for each in everyone if each.binds(group, now)]

    def expects_pods(self, root: GroupKey) -> bool:
        if (found := self.nominations.get(root)) is None or not found.stand_ins:
            return False
        # While the first pod itself is nominated, its followers' seats go with its own.
        return not found.for_followers or len(found.stand_ins) == len(found.seats)

    def nominate(self, nomination: Reservation) -> None:
        self.withdraw_nomination(nomination.owner.key)
        self._add(nomination)

    def expect(self, nomination: Reservation) -> None:
        """Keep seats for pods that are to come, beside any that its owner has."""
        if old := self.nominations.get(nomination.owner.key):
            nomination.seats |= old.seats
            nomination.stand_ins |= old.stand_ins
            nomination.until = max(nomination.until, old.until)
        self.next_lapse = min(self.next_lapse, nomination.until)
        self._add(nomination)

    def stop_expecting(self, keys: Iterable[str]) -> None:
        for key in list(keys):
            if (nomination := self.nominees.get(key)) and key in nomination.stand_ins:
                self._unseat(key)
                self._events.publish(StatusChanged(nomination.owner.key))
                self._events.publish(RoomFreed())

    def lapse(self, now: float) -> None:
        """Give up the seats whose pods have not come in time."""
        if now >= self.next_lapse:
            expecting = [each for each in self.nominations.values() if each.stand_ins]
            self.stop_expecting(
                x for each in expecting if now >= each.until for x in each.stand_ins
            )
            self.next_lapse = min((x.until for x in expecting if now < x.until), default=math.inf)

    def withdraw_nomination(self, root: GroupKey) -> None:
        if nomination := self.nominations.pop(root, None):
            self.version += 1
            for key in nomination.seats:
                del self.nominees[key]
            self._events.publish(RoomFreed())

    def use_seats(
        self, root: GroupKey, placements: Iterable[Placement], pods: Mapping[str, Pod]
    ) -> None:
        """Some members start, and the others keep the seats that those have not taken."""
        for pod, node in placements:
            if (nomination := self.nominations.get(root)) is None:
                return
            seats = nomination.seats
            alike = (key for key in seats if key in pods and pods[key].shape == pod.shape)
            taken = (
                pod.key
                if seats.get(pod.key) == node
                else next((x for x in alike if seats[x] == node), pod.key)
            )
            if pod.key in seats:
                seats[taken], taken = seats[pod.key], pod.key
            self._unseat(taken)
            self._events.publish(RoomFreed())

    def read_nomination(self, key: str, pod: Pod | None) -> None:
        """Believe the `nominatedNodeName` of the pod that now has this key, if it waits."""
        before = self.nominees.get(key)
        node = self._unseat(key)
        if pod and pod.unbound and pod.nominated_node:
            priority = EffectivePriority(pod.priority, pod.priority)
            alone = GroupKey(LONE, pod.namespace, pod.name)
            owner = QueuedGroup(alone, (), priority, VictimTraits.of([pod], pod.priority))
            self._add(Reservation(Purpose.NOMINATION, owner, {key: pod.nominated_node}))
            if before and (node, before.owner.priority) == (pod.nominated_node, priority):
                return
        if before:
            self._events.publish(RoomFreed())

    def group_changed(self, group: QueuedGroup, members: Collection[Pod]) -> None:
        """Gather its members' nominations under it, so that they have the group's priority.

        A new member takes over the seat of a stand-in of its shape.
        """
        if not self.nominations:
            return
        seats = {pod.key: self._unseat(pod.key) for pod in members if pod.key in self.nominees}
        nomination = self.nominations.get(group.key) or Reservation(Purpose.NOMINATION, group, {})
        for pod in (pod for pod in members if pod.unbound and pod.key not in seats):
            source = self.nominations.get(replacement_key(group.key, pod))
            if source is None or source.for_followers or pod.key in source.superseded:
                continue
            alike = (key for key, each in source.stand_ins.items() if each.shape == pod.shape)
            if key := next(alike, None):
                seats[pod.key] = self._unseat(key)
        nomination.owner = group
        nomination.seats |= seats
        if nomination.seats:
            self._add(nomination)

    def has_share_for(self, group: QueuedGroup, cluster_nodes: int) -> bool:
        """Whether a hold of one node would be granted."""
        smallest = Reservation(Purpose.HOLD, group, {"": ""})
        return smallest in self._granted(smallest, cluster_nodes)

    def hold(self, hold: Reservation, cluster_nodes: int) -> bool:
        """Returns whether it is granted. It can push other holds out of the share."""
        key, granted = hold.owner.key, set(self._granted(hold, cluster_nodes))
        if hold not in granted:
            self.end_hold(key)
            return False
        old, self.holds[key] = self.holds.get(key), hold
        self._events.publish(HoldGranted())
        for loser in [key for key, each in self.holds.items() if each not in granted]:
            self.end_hold(loser)
            self._events.publish(HoldLost(loser))
        if old and (old.seats, old.until, old.early) != (hold.seats, hold.until, hold.early):
            self._events.publish(RoomFreed())
        return True

    def end_hold(self, root: GroupKey) -> None:
        if self.holds.pop(root, None):
            for event in (StatusChanged(root), RoomFreed(), HoldEnded()):
                self._events.publish(event)

    def _add(self, nomination: Reservation) -> None:
        self.version += 1
        self.nominations[nomination.owner.key] = nomination
        self.nominees |= dict.fromkeys(nomination.seats, nomination)

    def _unseat(self, key: str) -> str:
        """Returns the node for which the pod was nominated, if any."""
        if (nomination := self.nominees.pop(key, None)) is None:
            return ""
        self.version += 1
        nomination.stand_ins.pop(key, None)
        if len(nomination.seats) == 1:
            del self.nominations[nomination.owner.key]
        return nomination.seats.pop(key)

    def _granted(self, new: Reservation, cluster_nodes: int) -> list[Reservation]:
        """Namespaces take turns within a priority, each with its holds in scheduling order.

        With queues, covered work comes first, and the queues take turns.
        """
        others = [hold for key, hold in self.holds.items() if key != new.owner.key]
        turns: dict[Reservation, tuple[int, ...]] = {}
        taken: Counter[int | str] = Counter()
        for hold in sorted([*others, new], key=lambda each: position(each.owner)):
            owner = hold.owner
            taken[tenant := owner.traits.queue or owner.key.namespace] += 1
            priority = 0 if owner.traits.queue else owner.priority.as_preemptor
            turns[hold] = (bool(owner.traits.borrows), -priority, taken[tenant])
        limit = self._config.max_share * cluster_nodes
        granted: list[Reservation] = []
        nodes: set[str] = set()
        for hold in sorted(turns, key=turns.__getitem__):
            nodes.update(hold.seats.values())
            if len(nodes) > limit and (granted or not (self._config.oversize_alone and limit)):
                break
            granted.append(hold)
        return granted
