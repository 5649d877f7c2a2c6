"""The bound pods as columns, for the questions "who could be evicted?" and "who will end?"."""

import math
from collections.abc import Collection, Hashable, Iterable
from itertools import islice
from zlib import crc32

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gangline.engine.cache.cache import Cache
from gangline.engine.cache.limits import MAX_HOST_PORTS
from gangline.engine.events import CoverageChanged, GroupChanged, RulesChanged, RunningChanged
from gangline.engine.jobs.consent import is_movable
from gangline.engine.placement.evaluator import Evaluator
from gangline.engine.precedence.members import importance, is_head
from gangline.engine.precedence.victim_scope import (
    TRAIT_COLUMNS,
    VictimScope,
    is_evictable,
)
from gangline.engine.sharing.sharing import Sharing
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod, Shape
from gangline.plugin import Bools, Demand, Ints
from gangline.state.columns import saturating_sums

_FIELDS = np.dtype(
    [
        ("row", np.int64),
        ("shape", np.int64),
        ("traits", TRAIT_COLUMNS),
        # Pods that go together share a unit, and members of a gang share a gang. Both are slots.
        ("unit", np.int64),
        ("gang", np.int64),
        ("spare", np.int64),
        ("seniority", np.int64),
        ("leads", np.bool_),
        # Slots depend on history, so this hash of the pod's key breaks ties.
        ("tiebreak", np.int64),
        ("started", np.float64),
        ("ends_at", np.float64),
        ("leaves_at", np.float64),
        ("present", np.bool_),
        # It is part of its node, and never ends.
        ("fixed", np.bool_),
        # It is not leaving, its group is known, and nothing that would go with it is being bound.
        ("available", np.bool_),
        ("ours", np.bool_),
    ],
    align=True,
)
_SPARE_SHAPES = 256

Freed = dict[Hashable, Ints]
"""What some pods hold of each supply, per node."""


class RunningPods:
    """It catches up with the cache only when it is read, so binding pays nothing for it."""

    def __init__(
        self, cache: Cache, evaluator: Evaluator, sharing: Sharing, own_names: Collection[str]
    ) -> None:
        self.sharing = sharing
        self._cache = cache
        self._evaluator = evaluator
        self._own_names = own_names
        # The pods and groups that changed since the table was last read. None stands for all.
        self._changed: set[str | GroupKey] | None = None
        self._reset()
        cache.events.subscribe(lambda event: self._note(event.key), RunningChanged)
        cache.events.subscribe(lambda event: self._note(event.root), GroupChanged)
        cache.events.subscribe(lambda event: self._note(event.root), CoverageChanged)
        cache.events.subscribe(lambda _: self._forget_needs(), RulesChanged)

    def _note(self, key: str | GroupKey) -> None:
        if self._changed is not None:
            self._changed.add(key)
            if len(self._changed) > 2 * len(self._cache.pods) + 1000:
                self._changed = None

    def _reset(self) -> None:
        self.pods: list[Pod | None] = []
        self.slots: dict[str, int] = {}
        self._table = np.zeros(64, _FIELDS)
        self._spare_slots: list[int] = []
        self._shapes: dict[Shape, int] = {}
        self._forget_needs()

    def _forget_needs(self) -> None:
        # What one pod takes of each supply, by the id of each shape that takes any.
        self._needs: dict[Hashable, dict[int, int]] = {}
        self._arrays: dict[Hashable, Ints] = {}
        self._shapes_asked = 0
        self._needs_version = self._cache.cluster.nodes.version

    @property
    def table(self) -> NDArray[np.void]:
        self.catch_up()
        return self._table[: len(self.pods)]

    def catch_up(self) -> None:
        self.sharing.catch_up()
        cluttered = len(self._shapes) > 2 * len(self.slots) + _SPARE_SHAPES
        # Slots are renumbered only along with a change, so that they never move during a cycle.
        if self._changed is None or (self._changed and cluttered):
            self._reset()
            self._changed = set(self._cache.pods)
        if self._changed:
            moved, self._changed = self._changed, set()
            self._follow(moved)

    def leaving(self, now: float, patience: float) -> Bools:
        """The pods whose room is about to be free. One that is long overdue is not counted on."""
        leaves_at = self.table["leaves_at"]
        soon: Bools = self.table["present"] & (leaves_at < math.inf) & (now <= leaves_at + patience)
        return soon

    def within(self, scope: VictimScope) -> Bools:
        """The pods that the scope covers, including those that cannot be evicted just now."""
        covered: Bools = self.table["present"] & scope.mask(self.table["traits"])
        return covered

    def victims(self, scope: VictimScope, own: GroupKey | None = None) -> Bools:
        """The pods that a group with this scope could evict now, apart from its own."""
        found: Bools = self.table["available"] & scope.mask(self.table["traits"])
        return found & ~self.members_of(own) if own and found.any() else found

    def is_evicting(self, pod: Pod) -> bool:
        return pod.terminating or pod.uid in self._cache.evicting

    def with_their_units(self, pods: Iterable[Pod]) -> Bools:
        """These pods, and all that would have to go with them."""
        units = self.table["unit"]
        found: Bools = self.table["present"] & np.isin(units, units[self.slots_of(pods)])
        return found

    def members_of(self, root: GroupKey) -> Bools:
        return self.slots_of(self._cache.groups.members_under(root))

    def slots_of(self, pods: Iterable[Pod]) -> Bools:
        chosen = np.zeros(len(self.table), bool)
        chosen[[self.slots[pod.key] for pod in pods if pod.key in self.slots]] = True
        return chosen

    def need_of(self, supply: Hashable) -> Ints | None:
        """What one pod of each shape holds of a supply, by the shape's id. None if none has any."""
        if self._needs_version != self._cache.cluster.nodes.version:
            self._forget_needs()
        asked = self._shapes_asked == len(self._shapes)
        for shape in [] if asked else list(islice(self._shapes, self._shapes_asked, None)):
            self._arrays = {}
            # A bound pod may be past the limit. Not counting on its other ports to free is safe.
            within_limits = replace(shape, host_ports=shape.host_ports[:MAX_HOST_PORTS])
            for demand in self._evaluator.demands(within_limits):
                self._needs.setdefault(demand.name, {})[self._shapes_asked] = demand.need
            self._shapes_asked += 1
        if supply not in self._arrays and (needs := self._needs.get(supply)):
            self._arrays[supply] = np.zeros(len(self._shapes), np.int64)
            self._arrays[supply][list(needs)] = list(needs.values())
        return self._arrays.get(supply)

    def freed_by(self, chosen: Bools, supplies: set[Hashable]) -> Freed:
        rows, shapes = self.table["row"][chosen], self.table["shape"][chosen]
        freed: Freed = {}
        for name in supplies if len(rows) else ():
            if (need := self.need_of(name)) is not None:
                freed[name] = saturating_sums(rows, need[shapes], self._cache.cluster.nodes.size)
        return freed

    def freed_by_plugins(self, chosen: Bools, demands: Iterable[Demand]) -> Freed:
        """As `freed_by`, for stateful plugins' supplies. The pods must be on their nodes."""
        freed: Freed = {}
        for demand in demands:
            if demand.held_by and demand.name not in freed:
                rows, held = self.table["row"][chosen], demand.held_by(self.pods_in(chosen))
                freed[demand.name] = saturating_sums(rows, held, self._cache.cluster.nodes.size)
        return freed

    def pods_in(self, chosen: Bools | Ints) -> list[Pod]:
        slots = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return [pod for slot in slots.tolist() if (pod := self.pods[slot])]

    def _follow(self, moved: set[str | GroupKey]) -> None:
        cache, groups = self._cache, self._cache.groups
        trees = {groups.lineage(key).root for key in moved if isinstance(key, GroupKey)}
        jobs: set[GroupKey] = set()
        for key in moved:
            if isinstance(key, GroupKey):
                if not key.lone:
                    continue
                # A Job that stops being a gang turns its running pods into lone ones.
                key = f"{key.namespace}/{key.name}"
            pod = cache.pods.get(key)
            grouped = pod is not None and not groups.key_of(pod).lone
            if pod and grouped:
                trees.add(groups.root_of(pod))
            # The slot of a pod that has gone may be the unit of the others of its Job.
            last = pod or (self.pods[self.slots[key]] if key in self.slots else None)
            if job := last and groups.key_of(last).lone and groups.victim_of(last):
                jobs.add(job)
            if pod is None or not pod.holds_room:
                self._vacate(key)
            elif not (grouped or job):
                slot = self._slot(pod)
                self._write(pod, pod.priority, is_evictable(pod), unit=slot, available=True)
        for root in trees:
            self._write_tree(root)
        for whole in jobs:
            self._write_job(whole)

    def _write_job(self, job: GroupKey) -> None:
        """Its pods are scheduled one by one, and can only be evicted together."""
        cache = self._cache
        pods = [x for x in cache.groups.owners.pods_of(job) if cache.groups.key_of(x).lone]
        bound = [pod for pod in pods if pod.holds_room]
        available = not any(pod.key in cache.assumed for pod in pods)
        priority = max([pod.priority for pod in bound], default=0)
        for pod in bound:
            self._write(pod, priority, is_evictable(pod), self._slot(bound[0]), available)
        # It borrows whole if any part of it does.
        slots, traits = [self.slots[pod.key] for pod in bound], self._table["traits"]
        staying = [self.slots[pod.key] for pod in bound if not self.is_evicting(pod)]
        traits["borrows"][staying] = np.bitwise_or.reduce(traits["borrows"][staying])
        traits["young"][slots] = traits["young"][slots].all()

    def _write_tree(self, root: GroupKey) -> None:
        cache, groups = self._cache, self._cache.groups
        leaves = {key: groups.members(key) for key, _ in groups.tree(root)}
        live = [pod for pods in leaves.values() for pod in pods if pod.live]
        bound = [pod for pods in leaves.values() for pod in pods if pod.holds_room]
        if not bound:
            return
        priorities = cache.priorities.as_victims(live)
        wholes = {key: groups.evicted_with(key) for key in leaves}
        units: dict[GroupKey, int] = {}
        # A group that goes whole cannot go while it is being bound, or if one member must stay.
        pinned = {
            wholes[x] for x, pods in leaves.items() if any(y.key in cache.assumed for y in pods)
        }
        staying = {wholes[key] for key, pods in leaves.items() if not all(map(is_evictable, pods))}
        for key, pods in leaves.items():
            group, whole = groups.get(key), wholes[key]
            placed = [
                pod for pod in pods if pod.node and pod.live and pod.uid not in cache.evicting
            ]
            finished = sum(pod.phase == "Succeeded" for pod in pods)
            spare = len(placed) + finished - group.minimum if group and group.minimum else -1
            # A gang of one has no other member whose work would be wasted.
            breakable = spare >= 0 and not whole and len(placed) > 1
            gang = self._slot(placed[0]) if breakable else -1
            for pod in pods:
                if pod.holds_room:
                    unit = units.setdefault(whole, self._slot(pod)) if whole else self._slot(pod)
                    available = whole is None or whole not in pinned
                    priority = priorities.get(pod.key, pod.priority)
                    evictable = whole not in staying if whole else is_evictable(pod)
                    self._write(pod, priority, evictable, unit, available, gang, spare)
            if breakable and spare:
                self._write_seniority(placed)

    def _write_seniority(self, members: list[Pod]) -> None:
        ordered = sorted(members, key=importance, reverse=True)
        slots = [self.slots[pod.key] for pod in ordered]
        self._table["seniority"][slots] = range(len(slots))
        heads = list(map(is_head, ordered))
        self._table["leads"][slots] = heads if any(heads) else [x.rank == 0 for x in ordered]

    def _write(
        self,
        pod: Pod,
        priority: int,
        evictable: bool,
        unit: int,
        available: bool,
        gang: int = -1,
        spare: int = 0,
    ) -> None:
        slot, doubtful = self._slot(pod), self._cache.doubtful
        if doubtful and pod.groups and doubtful & self._cache.dialects_over(pod):
            available = False
        leaves_at = (
            pod.leaves_at if pod.terminating else self._cache.evicting.get(pod.uid, math.inf)
        )
        traits = self.sharing.traits(pod, priority, evictable)
        self._table[slot] = (
            self._cache.cluster.nodes.row(pod.node),
            self._shapes.setdefault(pod.shape, len(self._shapes)),
            traits._replace(movable=True) if is_movable(pod, self._cache) else traits,
            unit,
            gang,
            spare,
            0,
            False,
            crc32(pod.key.encode()),
            pod.started,
            pod.started + pod.time_limit,
            leaves_at,
            True,
            pod.part_of_node,
            available and leaves_at == math.inf,
            pod.scheduler in self._own_names,
        )

    def _slot(self, pod: Pod) -> int:
        if (slot := self.slots.get(pod.key)) is None:
            if self._spare_slots:
                slot = self._spare_slots.pop()
            else:
                slot = len(self.pods)
                self.pods.append(None)
                if slot == len(self._table):
                    self._table = np.concatenate([self._table, np.zeros(slot, _FIELDS)])
            self.slots[pod.key] = slot
        self.pods[slot] = pod
        return slot

    def _vacate(self, key: str) -> None:
        if (slot := self.slots.pop(key, None)) is not None:
            self.pods[slot] = None
            self._table[slot] = 0
            self._spare_slots.append(slot)
