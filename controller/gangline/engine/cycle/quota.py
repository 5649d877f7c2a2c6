"""Makes one cycle keep to its queue: the limits, the guarantee, and a fair part of free room."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from msgspec import structs

from gangline.engine.decisions import Reason, Waiting
from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.diagnose import room_needed
from gangline.engine.placement.request import Covered, PodSet
from gangline.engine.precedence.order import QueuedGroup
from gangline.engine.precedence.quota_request import Alike, Charge
from gangline.engine.preemption.planner import PreemptionPlan
from gangline.engine.sharing.charges import added, by_key
from gangline.engine.sharing.limits import Headroom
from gangline.engine.sharing.requests import alike
from gangline.engine.sharing.sharing import Books, Sharing
from gangline.engine.sharing.standing import Standing
from gangline.model.pods import Pod
from gangline.plugin import Bools, Demand, Ints, Mask

_LIMITS = frozenset(["the limits of its queue"])
# While other queues wait, a borrower's optional members take this part of the cluster at a time.
_PART_AT_ONCE = 1 / 32
_UNLIMITED = 2**60


class Quota:
    """Inside a `with` block it follows the trial. It does nothing for a group with no request."""

    def __init__(self, sharing: Sharing, assignment: Assignment, queued: QueuedGroup) -> None:
        self.standing = sharing.standing(queued)
        self.left_out = False
        """Whether some waiting members are kept out of this cycle."""
        self._sharing = sharing
        self._assignment = assignment
        self._queued = queued
        self._headroom: Headroom | None = None
        self._in_trial: dict[str, tuple[Charge, list[str]]] = {}
        self._claims: set[str] = set()

    def __enter__(self) -> Self:
        if self.standing and self._queued.request:
            if headroom := self._books.standings.headroom(self._queued.request, self._queued.key):
                self._headroom = headroom
                self._assignment.evaluator.cluster.observer = self._follow
                self._filter_by_limits(headroom)
            if self.standing.entitlement.covered and self._queued.request.largest:
                self._pack_as_covered(self.standing)
        return self

    def __exit__(self, *_: object) -> None:
        self._assignment.evaluator.cluster.observer = None

    @property
    def _books(self) -> Books:
        assert self._sharing.books
        return self._sharing.books

    def over_limit(self) -> Waiting | None:
        why = self.standing and self.standing.over_limit
        return Waiting(Reason.OVER_QUOTA, why, room_needed(self._assignment)) if why else None

    def overdrawn(self) -> Waiting | None:
        """For a plan that is in the trial. A claim can turn out to take more than its least."""
        total = added(Counter(charge for charge, _ in self._in_trial.values()).items())
        if self._headroom and (why := self._headroom.overdrawn_for(total)):
            self._assignment.undo()
            why = f"with the devices that it would get, {why}"
            return Waiting(Reason.OVER_QUOTA, why, room_needed(self._assignment))
        return None

    def judge(self, found: PreemptionPlan) -> QueuedGroup | Waiting:
        """The group as this plan would charge it, unless that passes a limit."""
        assignment, sharing = self._assignment, self._sharing
        placements = assignment.placements(found.moves)
        if not (self.standing and any(pod.claims for pod, _ in placements)):
            return sharing.as_placed(self._queued, placements)
        # What a claim takes is known only while its devices are reserved.
        with assignment.without(found.victims + found.leaving):
            assignment.redo(found.moves)
            return self.overdrawn() or sharing.as_placed(self._queued, placements)

    def leave_room_for_others(self, nominated: int) -> None:
        """Keep out the optional members that would exceed a limit, or pass other queues."""
        root, request = self._assignment.root, self._queued.request
        least = max(1, self._assignment.least(root), nominated)
        if not request or root.composite or sum(len(x.pods) for x in root.pod_sets) <= least:
            return
        # An elastic gang chooses its domain by all its members, so that it can grow there.
        settled = root.running or not (root.required or root.preferred)
        for pod_set in (
            root.pod_sets if settled and self._sharing.waiting.has_rivals(request.queue) else ()
        ):
            self._keep(pod_set, max(least, self._fair_count(pod_set)))
        if self._headroom and len(root.pod_sets) == 1 and not root.pod_sets[0].pods[0].claims:
            (pod_set,) = root.pod_sets
            if (one := self._one_of(pod_set)) and (most := self._headroom.most(one)) is not None:
                self._keep(pod_set, max(least, most))
                pod_set.stateful, pod_set.limits = pod_set.stateful - _LIMITS, None
                self._filter_by_limits(self._headroom)

    def keep_to_guarantee(self) -> bool:
        """Reclaim only where it is covered. Returns whether that closes any node."""
        nodes = self._guaranteed_nodes(self.standing) if self.standing else None
        for pod_set in self._assignment.root.pod_sets if nodes is not None else ():
            assert nodes is not None
            if self._has_a_choice(pod_set):
                pod_set.within = Mask(nodes, "are outside its queue's guarantee", settled=True)
        return nodes is not None

    def open_all_nodes(self) -> None:
        for pod_set in self._assignment.root.pod_sets:
            pod_set.within = None

    def evict_only_for_its_due(self) -> None:
        """Members that start singly may reclaim for as many as are covered, or else for one."""
        root = self._assignment.root
        least = max(1, self._assignment.least(root))
        for pod_set in () if root.composite else root.pod_sets:
            self._keep(pod_set, max(least, self._covered_count(pod_set)))

    def for_autoscalers(self, waiting: Waiting) -> Waiting:
        """They buy nodes for every `Unschedulable` pod, so no more may be than the limits admit."""
        queued, standings = self._queued, self._books.standings if self._headroom else None
        if not (standings and queued.request) or waiting.reason is not Reason.UNSCHEDULABLE:
            return waiting
        headroom = standings.headroom(queued.request, queued.key)
        self._sharing.waiting.count_unschedulable(queued, headroom, standings)
        if why := headroom.objection(queued.request.smallest):
            return replace(
                waiting, reason=Reason.OVER_QUOTA, why=f"{why}, after the work ahead of it"
            )
        root, admitted = self._assignment.root, set[str]()
        pods = [pod for each in root.membership.walk() for pod in each.waiting]
        if len(pods) <= self._assignment.least(root):
            return waiting
        for pod in sorted(pods, key=lambda pod: (pod.rank, pod.name)):
            one = alike([pod], self._books.charges, self._books.ledger.users)
            if not headroom.objection(one):
                admitted.add(pod.key)
                headroom.extra.update(headroom.forced(one))
        return (
            replace(waiting, admitted=frozenset(admitted)) if len(admitted) < len(pods) else waiting
        )

    def _keep(self, pod_set: PodSet, count: int) -> None:
        if count < len(pod_set.pods):
            pod_set.pods, self.left_out = pod_set.pods[:count], True

    def _one_of(self, pod_set: PodSet) -> Alike | None:
        books = self._books
        return next(iter(alike(pod_set.pods[:1], books.charges, books.ledger.users)), None)

    def _has_a_choice(self, pod_set: PodSet) -> bool:
        """Whether it is charged differently on the nodes where its group is covered."""
        one, classes = self._one_of(pod_set), self.standing and self.standing.entitlement.classes
        return bool(one and classes and not classes.isdisjoint(dict(one.charges)))

    def _covered_count(self, pod_set: PodSet) -> int:
        request, standings = self._queued.request, self._books.standings
        assert request and self.standing
        if (one := self._one_of(pod_set)) is None:
            return len(pod_set.pods)
        covered = self.standing.entitlement.covered

        def exceeds(count: int) -> bool:
            more = structs.replace(request, largest=(one._replace(pods=count),))
            return standings.entitlement(more, self._queued.key).covered != covered

        return bisect_left(range(1, len(pod_set.pods) + 1), True, key=exceeds) if covered else 0

    def _fair_count(self, pod_set: PodSet) -> int:
        if count := self._covered_count(pod_set):
            return count
        one, capacity = self._one_of(pod_set), self._books.charges.capacity
        amounts = by_key(one.charges[0][1]) if one else {}
        fitting = (capacity[key] / amount for key, amount in amounts.items())
        return math.ceil(min(fitting, default=len(pod_set.pods) / _PART_AT_ONCE) * _PART_AT_ONCE)

    def _guaranteed_nodes(self, standing: Standing) -> Bools | None:
        classes = standing.entitlement.classes
        return np.isin(self._books.charges.classes, list(classes)) if classes else None

    def _pack_as_covered(self, standing: Standing) -> None:
        size = self._assignment.nodes.size
        lent: dict[Hashable, Ints] = {
            x: tally.array(size) for x, tally in self._books.ledger.lent.items()
        }
        nodes = self._guaranteed_nodes(standing)
        for pod_set in self._assignment.root.pod_sets:
            pod_set.covered = Covered(lent, nodes)

    def _filter_by_limits(self, headroom: Headroom) -> None:
        pod_sets, books = self._assignment.root.pod_sets, self._books
        pods = [pod for each in pod_sets for pod in each.pods]
        if headroom.could_bind(alike(pods, books.charges, books.ledger.users)):
            for pod_set in filter(self._one_of, pod_sets):
                pod_set.stateful, pod_set.limits = pod_set.stateful | _LIMITS, self._demands

    def _unpaid_claims(self, pod: Pod) -> list[str]:
        books = self._books
        paid = self._claims.union(books.ledger.users) if pod.claims else ()
        return [claim for claim in books.charges.claims_of(pod) if claim not in paid]

    def _demands(self, pod: Pod) -> list[Demand]:
        charges, headroom = self._books.charges, self._headroom
        assert headroom is not None
        amounts, demands = charges.amounts(pod, self._unpaid_claims(pod)), {}
        for node_class in charges.classes_for(pod.shape):
            for cap, need in headroom.draws(charges.charge(amounts, node_class)).items():
                if cap not in demands:
                    free = np.full(len(charges.classes), _UNLIMITED)
                    reason = f"would take Queue {cap.account.queue.name} over its quota"
                    name = (cap.account.queue.id, cap.key, cap.guarantee)
                    demands[cap] = Demand(name, min(need, _UNLIMITED), free, reason)
                left = max(0, min(headroom.left(cap), _UNLIMITED - 1))
                demands[cap].free[charges.classes == node_class] = left
        return list(demands.values())

    def _follow(self, pods: Sequence[Pod], rows: Sequence[int], sign: int) -> None:
        """Others' reservations are in the trial too, and are not counted here."""
        books, headroom, request = self._books, self._headroom, self._queued.request
        assert headroom is not None and request
        leaf, groups = books.standings.account(request), self._assignment.evaluator.cluster.groups
        for pod, row in zip(pods, rows, strict=True):
            if entry := books.ledger.charged.get(pod.key):
                strict = bool(entry.unit and entry.unit.must_be_covered)
                headroom.count(entry.charge, entry.account, strict, sign)
            elif sign > 0 and groups.root_of(pod) == self._queued.key:
                claims = self._unpaid_claims(pod)
                amounts = books.charges.amounts(pod, claims)
                charge = books.charges.charge(amounts, int(books.charges.classes[row]))
                self._in_trial[pod.key] = charge, claims
                self._claims.update(claims)
                headroom.count(charge, leaf, strict=True)
            elif counted := self._in_trial.pop(pod.key, None):
                self._claims.difference_update(counted[1])
                headroom.count(counted[0], leaf, strict=True, sign=-1)
