"""Where a request stands now: its rank among the queues, whom it may evict, and its limits."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from gangline.engine.precedence.quota_request import Alike, Charge, QuotaRequest
from gangline.engine.precedence.victim_scope import (
    BORROWS_FULLY,
    MAX_QUEUE_DEPTH,
    NO_OWN_QUEUE,
    NOBODY,
    ShareBudget,
    VictimScope,
)
from gangline.engine.sharing.accounts import Account
from gangline.engine.sharing.charges import Charges, added, by_key
from gangline.engine.sharing.ledger import Ledger
from gangline.engine.sharing.limits import Headroom
from gangline.engine.sharing.tree import QueueTree
from gangline.model.groups import GroupKey

# A queue that has always borrowed some share ranks as if it borrowed half as much again.
_HISTORY_WEIGHT = 0.5
_TOLERANCE = 1e-9
_COVERED = -1.0


class Promise(NamedTuple):
    """What the nominated pods of one tree will be charged."""

    account: Account
    charge: Charge
    must_be_covered: bool
    priority: int


class Entitlement(NamedTuple):
    rank: tuple[float, ...]
    """Lower goes first."""
    covered: int = 0
    """It has a bit for each depth of its queue's path at which it fits the guarantee."""
    classes: frozenset[int] | None = None
    """The classes of node on which it does, unless those are all that it could use."""


class Standing(NamedTuple):
    entitlement: Entitlement
    scope: VictimScope
    hinted: VictimScope
    """The scope without the parts that have no victim now. More groups have it in common."""
    over_limit: str = ""
    limited: bool = False


class _Lender(NamedTuple):
    """A queue that borrows, as its siblings see it."""

    account: Account
    queues: tuple[int, ...]
    share: float
    recent_share: float
    key: int
    """The quota key of which it borrows that share."""
    borrowed: int
    least: float
    """How much of the key its smallest victim has."""
    share_after: float
    """Its share without that victim. Whoever would end above this can take nothing of it."""


class _Own(NamedTuple):
    """The part of a standing that depends on no other family of queues."""

    standing: Standing
    final_shares: list[tuple[Account, float]]
    """The accounts on its path at which it would borrow, and their shares once it runs."""


class Standings:
    """It reads the accounts as they are, and keeps answers until `forget`."""

    def __init__(
        self, tree: QueueTree, accounts: dict[int, Account], ledger: Ledger, charges: Charges
    ) -> None:
        self.promises: Mapping[GroupKey, Promise] = {}
        self.reclaims_any_priority = True
        self.stale = False
        """Whether the Queues may have changed unseen."""
        self._tree = tree
        self._accounts = accounts
        self._ledger = ledger
        self._charges = charges
        self._standings: dict[QuotaRequest, Standing] = {}
        self._entitlements: dict[Account, dict[QuotaRequest, Entitlement]] = {}
        self._own: dict[Account, dict[QuotaRequest, _Own]] = {}
        self._as_lender: dict[Account, _Lender] = {}
        self._lenders: dict[int, list[_Lender]] = {}
        self._idle: dict[int, int] = {}
        self._tables: dict[tuple[int, int], bytes] = {}

    def forget(self, touched: Collection[Account]) -> None:
        self._standings, self._lenders, self._idle = {}, {}, {}
        if self._accounts[0] in touched:
            # Work in no queue is within the reach of every queue's priorities.
            self._own = {}
        for account in touched:
            self._entitlements.pop(account, None)
            self._own.pop(account, None)
            self._as_lender.pop(account, None)

    def account(self, request: QuotaRequest) -> Account:
        return self._accounts.get(request.queue) or self._accounts[0]

    def entitlement(self, request: QuotaRequest, own: GroupKey | None = None) -> Entitlement:
        """The nomination of the group `own` is not held against it."""
        if own in self.promises:
            return self._entitlement(request, own)
        known = self._entitlements.setdefault(self.account(request).path[0], {})
        if (found := known.get(request)) is None:
            found = known[request] = self._entitlement(request, None)
        return found

    def standing(self, request: QuotaRequest, own: GroupKey | None = None) -> Standing:
        if own in self.promises:
            return self._across_queues(request, self._own_part(request, own))
        if (found := self._standings.get(request)) is None:
            known = self._own.setdefault(self.account(request).path[0], {})
            if (part := known.get(request)) is None:
                part = known[request] = self._own_part(request, None)
            found = self._standings[request] = self._across_queues(request, part)
        return found

    def headroom(
        self, request: QuotaRequest, own: GroupKey | None, *, nominees: bool = True
    ) -> Headroom:
        leaf = self.account(request)
        headroom = Headroom(leaf, request.must_be_covered and bool(leaf.queue.id), self._tree)
        for root, each in self.promises.items() if headroom and nominees else ():
            if each.account.path[0] is leaf.path[0] and root != own:
                headroom.count(each.charge, each.account, each.must_be_covered)
        return headroom

    def _promised(self, account: Account, own: GroupKey | None) -> list[Charge]:
        return [
            x.charge
            for root, x in self.promises.items()
            if account in x.account.path and root != own
        ]

    def _entitlement(self, request: QuotaRequest, own: GroupKey | None) -> Entitlement:
        leaf, options = self.account(request), dict(_totals(request.largest))
        fits = {
            node_class: sum(
                1 << depth
                for depth, account in enumerate(leaf.path)
                if account.coverage.fits(
                    self._with_running(charge, request, depth), self._promised(account, own)
                )
            )
            for node_class, charge in options.items()
        }
        covered = max(fits.values(), key=lambda bits: (bits.bit_count(), bits))
        classes = frozenset(node_class for node_class, bits in fits.items() if bits == covered)
        rank = [
            _COVERED if covered >> depth & 1 else self._rank_of(account)
            for depth, account in enumerate(leaf.path)
        ]
        rank += rank[-1:] * (MAX_QUEUE_DEPTH - len(rank))
        return Entitlement(
            (not request.critical, *rank), covered, classes if len(classes) < len(fits) else None
        )

    def _with_running(self, charge: Charge, request: QuotaRequest, depth: int) -> Charge:
        """A gang whose running minimum borrows gains nothing by asking for the rest in pieces."""
        if request.joins is None:
            return charge
        borrowers = self.account(request).path[depth].coverage.borrowers
        units = [x for x in self._ledger.units_of(request.joins) if x.essential and x in borrowers]
        return added([(charge, 1), *((unit.charge, 1) for unit in units)])

    def _rank_of(self, account: Account) -> float:
        capacity, promised = self._charges.capacity, self._promised(account, None)
        more = by_key(added([(each, 1) for each in promised]))
        share, _ = account.dominant(capacity, more)
        return round(share + _HISTORY_WEIGHT * account.recent_share(capacity), 12)

    def _own_part(self, request: QuotaRequest, own: GroupKey | None) -> _Own:
        leaf, entitlement = self.account(request), self.entitlement(request, own)
        headroom, capacity = self.headroom(request, own), self._charges.capacity
        over_limit = headroom.objection(request.smallest) if headroom else ""
        below = -math.inf if request.optional else request.priority
        scope = VictimScope(below, NO_OWN_QUEUE if self.stale else leaf.queue.id, request.critical)
        hinted, final_shares = self._with_victims(scope, leaf), []
        for depth, account in enumerate(() if request.optional else leaf.path):
            if not entitlement.covered >> depth & 1:
                promised = [(each, 1) for each in self._promised(account, own)]
                totals = (added([(x, 1), *promised]) for _, x in _totals(request.largest))
                final = max(account.dominant(capacity, by_key(each))[0] for each in totals)
                final_shares.append((account, final))
        return _Own(Standing(entitlement, scope, hinted, over_limit, bool(headroom)), final_shares)

    def _across_queues(self, request: QuotaRequest, own: _Own) -> Standing:
        leaf, (entitlement, scope, hinted, over_limit, limited) = (
            self.account(request),
            own.standing,
        )
        if not (leaf.queue.id and request.largest) or over_limit:
            return own.standing
        budgets = [each for account, x in own.final_shares for each in self._budgets(account, x)]
        if hinted == NOBODY and not entitlement.covered and self._fall_short(budgets, request):
            budgets = []
        if not (budgets or entitlement.covered):
            return own.standing
        shares = self._table({x: bit for each, bit in budgets for x in each.queues})
        across = {
            "reclaims": self._reclaim_table(leaf, entitlement.covered),
            "shares": shares,
            "budgets": tuple(budget for budget, _ in budgets),
            "reclaims_below": math.inf if self.reclaims_any_priority else request.priority,
            "shares_up_to": self._lowest_unqueued_above(request.priority) if shares else math.inf,
        }
        path = (x for depth, x in enumerate(leaf.path) if entitlement.covered >> depth & 1)
        if shares or any(x.account is not each for each in path for x in self._lenders_at(each)):
            hinted = scope.but(**across)
        return Standing(entitlement, scope.but(**across), hinted, "", limited)

    def _with_victims(self, scope: VictimScope, leaf: Account) -> VictimScope:
        if scope.critical or not leaf.queue.id:
            return scope
        for queue, account in ((scope.queue, leaf), (NO_OWN_QUEUE, self._accounts[0])):
            if min(account.priorities, default=math.inf) < scope.below:
                return VictimScope(scope.below, queue)
        return NOBODY

    def _lenders_at(self, account: Account) -> list[_Lender]:
        """Of it and its siblings, those whose pods could be reclaimed or are leaving."""
        parent = account.path[-2].queue if account.queue.depth else self._tree.unqueued
        if (found := self._lenders.get(parent.id)) is None:
            children = (self._accounts[x.id] for x in parent.children or self._tree.top)
            lenders = [self._lender(x) for x in children if x.coverage.borrowers or x.leaving]
            found = self._lenders[parent.id] = sorted(lenders, key=lambda x: -x.share_after)
        return found

    def _lender(self, account: Account) -> _Lender:
        if (found := self._as_lender.get(account)) is None:
            capacity = self._charges.capacity
            share, key = account.dominant(capacity, {})
            least = account.coverage.least_borrowed(key)
            found = self._as_lender[account] = _Lender(
                account,
                tuple([each.id for each in account.queue.walk()]),
                share,
                account.recent_share(capacity),
                key,
                account.borrowed(key),
                least,
                share - least / max(capacity.get(key, 0), 1) / account.weight,
            )
        return found

    def _reclaim_table(self, leaf: Account, covered: int) -> bytes:
        if (table := self._tables.get((leaf.queue.id, covered))) is None:
            bits = {
                each.id: 1 << depth
                for depth, queue in enumerate(leaf.queue.path)
                if covered >> depth & 1
                for sibling in self._tree.siblings(queue)
                for each in sibling.walk()
            }
            table = self._tables[leaf.queue.id, covered] = self._table(bits)
        return table

    def _table(self, bits: Mapping[int, int]) -> bytes:
        table = bytearray(max(bits) + 2 if bits else 0)
        for queue, bit in bits.items():
            table[queue] = bit
        return bytes(table)

    def _budgets(self, account: Account, final: float) -> Iterator[tuple[ShareBudget, int]]:
        """What it may take of each sibling that would still borrow its own `final` share."""
        capacity, bit = self._charges.capacity, 1 << account.queue.depth
        for rival in self._lenders_at(account):
            if rival.share_after < final * (1 - _TOLERANCE) - _TOLERANCE:
                break
            if rival.account is account or rival.share <= final + _TOLERANCE:
                continue
            # The order would give the room straight back to a queue that has borrowed less.
            past = max(0, self._lender(account).recent_share - rival.recent_share)
            floor = (final + _HISTORY_WEIGHT * past) * capacity[rival.key] * rival.account.weight
            allowed = math.floor(rival.borrowed - floor * (1 - _TOLERANCE))
            if allowed > 0 and allowed >= rival.least:
                yield ShareBudget(rival.queues, rival.key, allowed), bit

    def _fall_short(self, budgets: list[tuple[ShareBudget, int]], request: QuotaRequest) -> bool:
        """Whether all that it may take, with all that is idle, is less than it needs."""
        if len(keys := {budget.key for budget, _ in budgets}) != 1:
            return False
        if (key := keys.pop()) not in self._idle:
            tops = (self._accounts[each.id] for each in (*self._tree.top, self._tree.unqueued))
            self._idle[key] = self._charges.capacity[key] - sum([x.staying[key] for x in tops])
        room = max(0, self._idle[key]) + sum([each.allowed for each, _ in budgets])
        return all(room < by_key(charge).get(key, 0) for _, charge in _totals(request.smallest))

    def _lowest_unqueued_above(self, priority: int) -> float:
        """Otherwise it, a higher borrower and unqueued work between them could evict in a ring."""
        unqueued = self._accounts[0]
        nominated = [each.priority for each in self.promises.values() if each.account is unqueued]
        running = [unit.priority for unit in unqueued.coverage.borrowers]
        return min((x for x in (*running, *nominated) if x > priority), default=math.inf)


def borrows_at(covered: int, leaf: Account) -> int:
    """The trait of a victim that is covered at these depths."""
    return 0 if covered == (1 << len(leaf.path)) - 1 else BORROWS_FULLY & ~covered


def _totals(pods: Sequence[Alike]) -> Iterator[tuple[int, Charge]]:
    """For each class of node, what the pods are charged if all that can go there do."""
    if len(pods) == 1:
        count = pods[0].pods
        yield from ((x, added([(charge, count)])) for x, charge in pods[0].charges)
        return
    options = [(each.pods, dict(each.charges)) for each in pods]
    for node_class in Counter(x for _, charges in options for x in charges) or (0,):
        there = [(x.get(node_class, next(iter(x.values()))), count) for count, x in options]
        yield node_class, added(there)
