"""Charges the pods on nodes to their queues' accounts, and follows them as they come and go."""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count

from gangline.config import SharingConfig
from gangline.engine.cache.cache import Cache
from gangline.engine.events import CoverageChanged
from gangline.engine.precedence.quota_request import Charge
from gangline.engine.precedence.victim_scope import BORROWS_FULLY, CRITICAL_PRIORITY
from gangline.engine.sharing.accounts import Account
from gangline.engine.sharing.charges import Charges, added, by_key
from gangline.engine.sharing.naming import Naming
from gangline.engine.sharing.units import Part, Unit, age_of, parts_of
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod
from gangline.model.queues import DEVICE_CLASS_PREFIX
from gangline.plugin import Tally


@dataclass(slots=True, eq=False)
class Charged:
    """One pod on a node."""

    pod: Pod
    node: str
    root: GroupKey
    account: Account
    charge: Charge
    accelerators: tuple[tuple[str, int], ...]
    claims: list[str]
    priority: int
    leaving: bool
    placed_at: float
    """When we placed it, or minus infinity. Its `startTime` comes only later."""
    unit: Unit | None = None


@dataclass(slots=True)
class _Tree:
    account: Account
    pods: list[Charged]
    units: list[Unit] = field(default_factory=list)


class Ledger:
    """It holds for one tree of queues."""

    def __init__(
        self,
        cache: Cache,
        config: SharingConfig,
        accounts: dict[int, Account],
        naming: Naming,
        charges: Charges,
    ) -> None:
        self.charged: dict[str, Charged] = {}
        self.lent: dict[str, Tally] = {}
        """What the borrowers have of each resource, per node."""
        self.users: dict[str, dict[str, None]] = {}
        """The pods that use each claim. The first pays for it."""
        self.touched: set[Account] = set()
        """The accounts that have changed. Whoever follows them clears it."""
        self.placed_in: dict[str, tuple[str, float]] = {}
        """By uid, the queue of each pod of ours, which no label changes, and when we placed it."""
        self._cache = cache
        self._config = config
        self._accounts = accounts
        self._naming = naming
        self._charges = charges
        self._trees: dict[GroupKey, _Tree] = {}
        self._maturing: list[tuple[float, int, Unit]] = []
        self._serial = count()

    @property
    def next_due(self) -> float:
        return self._maturing[0][0] if self._maturing else math.inf

    def units_of(self, root: GroupKey) -> Sequence[Unit]:
        return self._trees[root].units if root in self._trees else ()

    def queue_of(self, root: GroupKey, pods: Sequence[Pod]) -> tuple[Account, str]:
        """The account of a tree with these members, and why no more of them may start, if so."""
        queue, objection = self._naming.resolve(root, pods)
        for pod in pods:
            if placed := self.placed_in.get(pod.uid or pod.key):
                listing = self._naming.listing(root.namespace)
                if kept := next((each for each in listing if each.name == placed[0]), None):
                    queue, objection = kept, self._naming.objection(kept)
                break
        return self._accounts[queue.id], objection

    def is_critical(self, namespace: str, priority: int) -> bool:
        return priority >= CRITICAL_PRIORITY and namespace in self._config.system_namespaces

    def follow(self, changed: Iterable[str | GroupKey], now: float) -> None:
        """Take in what has become of these pods and trees."""
        groups, roots = self._cache.groups, dict[GroupKey, None]()
        for key in changed:
            if isinstance(key, GroupKey):
                roots[key] = roots[groups.lineage(key).root] = None
                continue
            pod, known = self._cache.pods.get(key), self.charged.get(key)
            if pod and known and self._is_as_charged(pod, known):
                # A borrower is a victim only once its bind has been seen, which is news to others.
                if pod.node != known.pod.node and known.unit and known.unit.borrows:
                    self.touched.update(known.account.path)
                    self._cache.events.publish(CoverageChanged(known.root))
                known.pod = pod
                continue
            roots |= {known.root: None} if known else {}
            roots |= {groups.root_of(pod): None} if pod else {}
        while roots:
            root, _ = roots.popitem()
            roots |= dict.fromkeys(self._recharge(root, now))

    def mature(self, now: float) -> None:
        """End the minimum runtimes that are over."""
        while self.next_due <= now:
            unit = heapq.heappop(self._maturing)[2]
            if unit in self.units_of(unit.root):
                unit.young = False
                self.touched.update(self._trees[unit.root].account.path)
                self._cache.events.publish(CoverageChanged(unit.root))

    def _is_as_charged(self, pod: Pod, known: Charged) -> bool:
        old, cache = known.pod, self._cache
        return (
            (pod.node if pod.holds_room else cache.assumed.get(pod.key)) == known.node
            and (pod.terminating or pod.uid in cache.evicting) == known.leaving
            and (pod.started == old.started or not known.account.queue.min_runtime)
            and self._keeps_its_place(pod, known)
            and pod.needs_the_same_as(old)
        )

    def _keeps_its_place(self, pod: Pod, known: Charged) -> bool:
        """A gang is as old as its first member, so the others start without a new count."""
        age, before, unit = age_of([pod]), age_of([known.pod]), known.unit
        only = unit and len(self.units_of(known.root)) == 1
        return age == before or bool(unit and only and unit.age <= age < before)

    def _recharge(self, root: GroupKey, now: float) -> list[GroupKey]:
        """Returns the other trees that must pay now for a claim that this one has paid for."""
        old, pods = self._trees.pop(root, None), self._placed_members(root)
        if not (old or pods):
            return []
        account, objection = self.queue_of(root, pods)
        for pod in () if objection else filter(self._cache.owns, pods):
            self.placed_in.setdefault(
                pod.uid or pod.key, (account.queue.name, -math.inf if pod.node else now)
            )
        for each in (*(old.account.path if old else ()), *account.path):
            each.advance(now)
            self.touched.add(each)
        claims = [claim for each in (old.pods if old else ()) for claim in each.claims]
        payers = {claim: next(iter(self.users[claim])) for claim in claims if claim in self.users}
        priorities = self._cache.priorities.as_victims(pods)
        self._follow_users(old.pods if old else (), pods)
        for entry in old.pods if old else ():
            self._count(entry, -1)
        new = _Tree(account, [])
        for pod in pods:
            new.pods.append(self._entry(pod, root, account, priorities[pod.key], now))
            self._count(new.pods[-1], 1)
        present = {pod.uid or pod.key for pod in pods}
        for entry in old.pods if old else ():
            if (uid := entry.pod.uid or entry.pod.key) not in present:
                self.placed_in.pop(uid, None)
        if pods:
            self._trees[root] = new
        self._replace_units(root, old, new, now)
        firsts = ((next(iter(self.users[x])), was) for x, was in payers.items() if x in self.users)
        heirs = [self.charged[key] for key, was in firsts if key != was and key in self.charged]
        return [each.root for each in heirs if each.root != root]

    def _follow_users(self, old: Iterable[Charged], pods: Iterable[Pod]) -> None:
        """A user that stays keeps its place, so that a claim changes its payer only once."""
        uses = [(claim, pod.key) for pod in pods for claim in self._charges.claims_of(pod)]
        current = (each for each in old if self.charged.get(each.pod.key) is each)
        for claim, key in {(x, each.pod.key) for each in current for x in each.claims} - {*uses}:
            del self.users[claim][key]
            if not self.users[claim]:
                del self.users[claim]
        for claim, key in uses:
            self.users.setdefault(claim, {})[key] = None

    def _placed_members(self, root: GroupKey) -> list[Pod]:
        cache, groups = self._cache, self._cache.groups
        if root.lone:
            pod = cache.pods.get(str(root))
            members: Iterable[Pod] = [pod] if pod and groups.key_of(pod) == root else []
        else:
            members = groups.members_under(root) if groups.lineage(root).root == root else []
        return [pod for pod in members if pod.holds_room or pod.key in cache.assumed]

    def _entry(
        self, pod: Pod, root: GroupKey, account: Account, priority: int, now: float
    ) -> Charged:
        cache, charges, uid = self._cache, self._charges, pod.uid or pod.key
        node, claims = pod.node or cache.assumed[pod.key], charges.claims_of(pod)
        paid = [each for each in claims if next(iter(self.users[each])) == pod.key]
        offered = cache.cluster.nodes.resources
        accelerators = [(x, 1000 * n) for x, n in pod.shape.requests if "/" in x and x in offered]
        # Quotas can know one device by several names, and its hours count under one.
        accelerators += [max(x.items(), key=_by_name) for x in map(charges.devices_in, paid) if x]
        return Charged(
            pod,
            node,
            root,
            account,
            charges.charge(charges.amounts(pod, paid), charges.class_of(node)),
            tuple(accelerators),
            claims,
            priority,
            leaving=pod.terminating or pod.uid in cache.evicting,
            placed_at=self.placed_in[uid][1] if uid in self.placed_in else -math.inf,
        )

    def _count(self, entry: Charged, sign: int) -> None:
        key, amounts, priorities = entry.pod.key, by_key(entry.charge), entry.account.priorities
        if sign > 0:
            self.charged[key] = entry
        elif self.charged.get(key) is entry:
            del self.charged[key]
        priorities[entry.priority] += sign
        if not priorities[entry.priority]:
            del priorities[entry.priority]
        for account in entry.account.path:
            account.leaving += sign * entry.leaving
            for id_, amount in amounts.items():
                account.used[id_] += sign * amount
                account.staying[id_] += 0 if entry.leaving else sign * amount
            for resource, amount in entry.accelerators:
                account.accelerators[resource] += sign * amount

    def _replace_units(self, root: GroupKey, old: _Tree | None, new: _Tree, now: float) -> None:
        """Units that are the same stay as they are, so that a large group changes cheaply."""
        staying = [each.pod for each in new.pods if not each.leaving]
        strict = bool(staying) and self._naming.refuses_to_borrow(root, staying)
        same_queue = old is not None and old.account is new.account
        kept = {_likeness(each): each for each in old.units} if old and same_queue else {}
        fresh = []
        for part in parts_of(root, staying, self._cache.cluster) if staying else ():
            entries = [self.charged[pod.key] for pod in part.pods]
            if not (unit := self._unit(root, part, entries, strict)).charge:
                continue
            if earlier := kept.pop(_likeness(unit), None):
                unit = earlier
            else:
                fresh.append(unit)
            new.units.append(unit)
            for entry in entries:
                entry.unit = unit
        moved: set[Unit] = set()
        for unit in kept.values() if same_queue else old.units if old else ():
            assert old
            self._leave(unit, old.account, moved)
        for unit in fresh:
            self._enter(unit, new.account, moved, now)
        for unit in moved:
            if unit in self.units_of(unit.root):
                self._judge(unit, self._trees[unit.root].account)
        self._cache.events.publish(CoverageChanged(root))

    def _unit(self, root: GroupKey, part: Part, entries: list[Charged], strict: bool) -> Unit:
        first = min(part.pods, key=lambda pod: (pod.rank, pod.name))
        priority, row = max([each.priority for each in entries]), self._cache.cluster.nodes.row
        age = age_of(part.pods)
        since = min([max(each.pod.started, each.placed_at) for each in entries])
        runtime = entries[0].account.queue.min_runtime
        # Pods of one burst have the same age. Covering them node by node leaves others whole nodes.
        place = self.charged[first.key].node
        charge, groups = added([(each.charge, 1) for each in entries]), self._cache.groups
        goes_whole = groups.evicted_with(groups.key_of(first)) == root
        return Unit(
            root,
            (not strict, part.optional, -priority, *age, first.rank, place, first.key, root),
            charge,
            frozenset([charge] if goes_whole else [each.charge for each in entries]),
            tuple(
                (resource, at, amount)
                for each in entries
                if (at := row(each.node)) is not None
                for resource, amount in each.pod.shape.requests
            ),
            strict,
            part.essential,
            priority,
            age,
            young_until=since + runtime if runtime else -math.inf,
        )

    def _enter(self, unit: Unit, leaf: Account, moved: set[Unit], now: float) -> None:
        unit.young = now < unit.young_until
        if unit.young and unit.young_until < math.inf:
            heapq.heappush(self._maturing, (unit.young_until, next(self._serial), unit))
        moved.add(unit)
        for depth in reversed(range(len(leaf.path))):
            self._add(unit, leaf, depth, moved)
        _count_unborrowed(unit, leaf, 1)

    def _leave(self, unit: Unit, leaf: Account, moved: set[Unit]) -> None:
        self._lend(unit, 0)
        _count_unborrowed(unit, leaf, -1)
        # From the top down, so that it is in no ancestor when a lower level changes.
        for account in leaf.path:
            self._pass_up(account.coverage.remove(unit), account, moved)

    def _add(self, unit: Unit, leaf: Account, depth: int, moved: set[Unit]) -> None:
        """An ancestor first covers what is covered below it."""
        account, below = leaf.path[depth], leaf.path[depth + 1 : depth + 2]
        order = (any(unit in each.coverage.borrowers for each in below), *unit.order)
        self._pass_up(account.coverage.add(unit, order), account, moved)

    def _pass_up(self, flipped: list[Unit], account: Account, moved: set[Unit]) -> None:
        moved.update(flipped)
        for unit in flipped if account.queue.depth else ():
            parent = account.path[-2]
            if unit in parent.coverage:
                self._pass_up(parent.coverage.remove(unit), parent, moved)
                self._add(unit, account, parent.queue.depth, moved)
                self._pass_up([unit], parent, moved)

    def _judge(self, unit: Unit, leaf: Account) -> None:
        borrows = BORROWS_FULLY
        for depth, account in enumerate(leaf.path):
            if unit not in account.coverage.borrowers:
                borrows &= ~(1 << depth)
        if borrows & ((1 << len(leaf.path)) - 1) == 0 or self._is_protected(unit, leaf):
            borrows = 0
        if borrows != unit.borrows:
            self._lend(unit, borrows)
            self._cache.events.publish(CoverageChanged(unit.root))

    def _is_protected(self, unit: Unit, leaf: Account) -> bool:
        """The guarantee of a Queue that cannot be read could be any."""
        unknown = not leaf.queue.id or bool(leaf.queue.spec.problem)
        return unknown or self.is_critical(unit.root.namespace, unit.priority)

    def _lend(self, unit: Unit, borrows: int) -> None:
        if sign := (borrows == BORROWS_FULLY) - (unit.borrows == BORROWS_FULLY):
            for resource, row, amount in unit.lent:
                self.lent.setdefault(resource, Tally()).add(row, sign * min(amount, 2**48))
            self.lent = {resource: tally for resource, tally in self.lent.items() if tally}
        unit.borrows = borrows


def _by_name(amount: tuple[str, int]) -> tuple[bool, int, str]:
    return not amount[0].startswith(DEVICE_CLASS_PREFIX), amount[1], amount[0]


def _likeness(unit: Unit) -> tuple[object, ...]:
    return unit.order, unit.charge, unit.pieces, unit.lent, unit.young_until, unit.essential


def _count_unborrowed(unit: Unit, leaf: Account, sign: int) -> None:
    for account in leaf.path if unit.must_be_covered else ():
        for key, amount in account.coverage.terms(unit.charge) or ():
            account.unborrowed[key] += sign * amount
