"""Keeps the queues' accounts up to date, and answers for them. With no Queue it does nothing."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gangline.config import SharingConfig
from gangline.engine.cache.cache import Cache
from gangline.engine.cache.followers import look_ahead
from gangline.engine.cache.membership import membership_of
from gangline.engine.decisions import LostWork, Placement, Plan
from gangline.engine.events import (
    ClusterChanged,
    CoverageChanged,
    GroupChanged,
    QueuesChanged,
    RunningChanged,
    SharesChanged,
)
from gangline.engine.framework.registry import Plugins
from gangline.engine.precedence.order import QueuedGroup
from gangline.engine.precedence.quota_request import Alike, Charge, QuotaRequest
from gangline.engine.precedence.victim_scope import BORROWS_FULLY, VictimTraits
from gangline.engine.sharing.accounts import Account
from gangline.engine.sharing.charges import Charges, added
from gangline.engine.sharing.ledger import Ledger
from gangline.engine.sharing.naming import Naming
from gangline.engine.sharing.reclaim import ReclaimBrake
from gangline.engine.sharing.requests import alike, starters
from gangline.engine.sharing.standing import Promise, Standing, Standings, borrows_at
from gangline.engine.sharing.tree import QueueTree
from gangline.engine.sharing.waiting import WaitingDemand
from gangline.model.groups import GroupKey
from gangline.model.kinds import DEVICE_CLASS, QUEUE, RESOURCE_CLAIM
from gangline.model.pods import Pod
from gangline.model.queues import History, TeamQueue
from gangline.telemetry.logs import get_logger

# Usage fades all the time, and the order follows that in so many steps to a half-life.
_STEPS_PER_HALF_LIFE = 24
_log = get_logger(__name__)


class Books(NamedTuple):
    """All that holds for one set of Queues. It is made anew when the spec of any changes."""

    queues: dict[str, TeamQueue]
    tree: QueueTree
    accounts: dict[int, Account]
    naming: Naming
    charges: Charges
    ledger: Ledger
    standings: Standings


class Sharing:
    def __init__(self, cache: Cache, plugins: Plugins, config: SharingConfig) -> None:
        self.books: Books | None = None
        self.config = config
        self.brake = ReclaimBrake(config)
        self.waiting = WaitingDemand()
        self.now = -math.inf
        self._cache = cache
        self._plugins = plugins
        self._tree: QueueTree | None = None
        self._changed: dict[str | GroupKey, None] = {}
        self._queues_changed = self._nodes_changed = False
        self._nodes_version = self._nominations_version = -1
        self._faded_at = -math.inf
        cache.events.subscribe(lambda event: self._note(event.key), RunningChanged)
        cache.events.subscribe(lambda event: self._note(event.root), GroupChanged)
        cache.events.subscribe(self._note_queues, QueuesChanged)

    def _note(self, key: str | GroupKey) -> None:
        if self.books:
            self._changed[key] = None

    def _note_queues(self, _: QueuesChanged) -> None:
        self._queues_changed = True

    def devices_changed(self, kind: object, key: str = "") -> None:
        """A plugin that counts devices has heard of this object, or has polled."""
        if not (self.books and self.books.charges.counts_devices):
            return
        self._nodes_changed |= kind != RESOURCE_CLAIM
        # What is charged for a device depends on the classes that reach it.
        self._queues_changed |= kind == DEVICE_CLASS
        for user in self.books.ledger.users.get(key, ()) if kind == RESOURCE_CLAIM else ():
            self._changed[self.books.ledger.charged[user].root] = None

    def next_due(self) -> float:
        if not (self.books and self.waiting):
            return math.inf
        step = self.config.usage_half_life_seconds / _STEPS_PER_HALF_LIFE
        return min(self.books.ledger.next_due, self._faded_at + max(1, step))

    def advance(self, now: float) -> None:
        self.now = max(self.now, now)
        if self.books and self.next_due() <= now:
            self._faded_at = now
            self.books.ledger.mature(now)
            for account in self.books.accounts.values():
                account.advance(now)
                self.books.ledger.touched.add(account)
        self.catch_up()

    def catch_up(self) -> Books | None:
        """It reads no trial, so it may be called during one."""
        if self._nodes_changed and self.books:
            self._queues_changed |= self.books.charges.units_have_changed()
        if self._queues_changed:
            self._queues_changed = False
            self._open_books()
        if (books := self.books) is None:
            return None
        if self._nodes_changed or self._nodes_version != self._cache.cluster.nodes.version:
            self._follow_nodes(books)
        ledger = books.ledger
        if self._changed:
            changed, self._changed = self._changed, {}
            ledger.follow(changed, self.now)
        if ledger.next_due <= self.now:
            ledger.mature(self.now)
        if self._nominations_version != self._cache.reservations.version:
            self._follow_nominations(books)
        if ledger.touched:
            touched, ledger.touched = ledger.touched, set()
            books.standings.forget(touched)
            self._follow_shares(touched)
        return books

    # Waiting groups

    def objection(self, root: GroupKey) -> str:
        """Why a tree is in no queue that it could start in, or the empty string."""
        cache = self._cache
        if QUEUE.resource in cache.doubtful and QUEUE.resource not in cache.dialects:
            return f"{QUEUE.resource} cannot be read, so its queue is not known"
        if (books := self.catch_up()) is None:
            return ""
        return books.ledger.queue_of(root, self._live_members(root))[1]

    def request_for(self, root: GroupKey, priority: int) -> QuotaRequest | None:
        books, cache = self.catch_up(), self._cache
        if books is None or (group := cache.groups.get(root)) is None:
            return None
        ledger, members = books.ledger, self._live_members(root)
        account, objection = ledger.queue_of(root, members)
        if objection or cache.groups.lineage(root).problem:
            return None
        membership = membership_of(group, cache.cluster)
        look_ahead(membership)
        cheapest, costliest = starters(membership, books.charges)
        smallest = alike(cheapest, books.charges, ledger.users)
        return QuotaRequest(
            account.queue.id,
            priority,
            smallest,
            smallest if costliest is cheapest else alike(costliest, books.charges, ledger.users),
            must_be_covered=books.naming.refuses_to_borrow(root, members),
            critical=ledger.is_critical(root.namespace, priority),
            optional=group.minimum is not None and membership.started,
            joins=root if any(unit.essential for unit in ledger.units_of(root)) else None,
        )

    def standing(self, queued: QueuedGroup) -> Standing | None:
        books = self.catch_up()
        return (
            books.standings.standing(queued.request, queued.key)
            if books and queued.request
            else None
        )

    def rank(self, request: QuotaRequest) -> tuple[float, ...]:
        return self.books.standings.entitlement(request).rank if self.books else ()

    def current(self, queued: QueuedGroup) -> QueuedGroup:
        """The group with the rank, the scope and the traits that its queue gives it now."""
        if queued.request is None or (standing := self.standing(queued)) is None:
            return queued
        assert self.books
        leaf, scope = self.books.standings.account(queued.request), standing.scope
        borrows = borrows_at(standing.entitlement.covered, leaf) if leaf.queue.id else 0
        traits = queued.traits._replace(
            queue=leaf.queue.id,
            borrows=0 if queued.request.critical else borrows,
            young=leaf.queue.min_runtime > 0,
        )
        if scope.crosses_queues and self.now >= self.insists_at(queued):
            scope = scope.but(insists=True)
        return replace(queued, rank=standing.entitlement.rank, scope=scope, traits=traits)

    def insists_at(self, queued: QueuedGroup) -> float:
        return queued.since + self.config.max_reclaim_delay_seconds

    def as_placed(self, queued: QueuedGroup, placements: Iterable[Placement]) -> QueuedGroup:
        """`current`, for what exactly these placements would be charged."""
        if queued.request is None or (books := self.catch_up()) is None:
            return queued
        charge = self.charge_of(books, placements)
        exact = (Alike(1, ((0, charge),)),) if charge else ()
        return self.current(replace(queued, request=replace(queued.request, largest=exact)))

    def is_admitted(self, queued: QueuedGroup) -> bool:
        """Whether it would fit its limits beside the groups that wait for nodes ahead of it."""
        if not (queued.request and self.books):
            return True
        headroom = self.books.standings.headroom(queued.request, queued.key)
        self.waiting.count_unschedulable(queued, headroom, self.books.standings)
        return not headroom.objection(queued.request.smallest)

    def objection_to(self, plan: Plan, absent: Collection[Pod]) -> str:
        """Why a plan may not be bound once the `absent` pods have left, or the empty string."""
        if (books := self.catch_up()) is None:
            return ""
        root, ledger = plan.group.key, books.ledger
        entries = [ledger.charged[x.key] for x, _ in plan.placements if x.key in ledger.charged]
        if entries and not absent:
            leaf, unit = entries[0].account, entries[0].unit
            strict, objection = (
                bool(unit and unit.must_be_covered),
                books.naming.objection(leaf.queue),
            )
        else:
            members = self._live_members(root)
            leaf, objection = ledger.queue_of(root, members)
            strict = books.naming.refuses_to_borrow(root, members)
        headroom = books.standings.headroom(
            QuotaRequest(leaf.queue.id, 0, (), (), strict), root, nominees=bool(absent)
        )
        if objection or not headroom:
            return objection
        for entry in filter(None, (ledger.charged.get(pod.key) for pod in absent)):
            headroom.count(
                entry.charge, entry.account, bool(entry.unit and entry.unit.must_be_covered), -1
            )
        if absent:
            return headroom.exceeded_by(self.charge_of(books, plan.placements))
        return headroom.overdrawn_for(added([(each.charge, 1) for each in entries]))

    def charge_of(self, books: Books, placements: Iterable[tuple[Pod, str]]) -> Charge:
        charges, seen, each = books.charges, set[str](), []
        for pod, node in placements:
            claims = [
                x for x in charges.claims_of(pod) if x not in books.ledger.users and x not in seen
            ]
            seen.update(claims)
            each.append((charges.charge(charges.amounts(pod, claims), charges.class_of(node)), 1))
        return added(each)

    # Running pods

    def traits(self, pod: Pod, priority: int, evictable: bool) -> VictimTraits:
        entry = self.books.ledger.charged.get(pod.key) if self.books else None
        if entry is None:
            return VictimTraits(priority, evictable)
        queue, unit = entry.account.queue.id, entry.unit
        if entry.leaving and queue and entry.charge:
            # Whoever could reclaim from its queue may count on its room.
            return VictimTraits(priority, evictable, queue, BORROWS_FULLY)
        if unit is None:
            return VictimTraits(priority, evictable, queue)
        return VictimTraits(priority, evictable, queue, unit.borrows, unit.young)

    def note_loss(self, loss: LostWork) -> None:
        leaf = self.books.accounts.get(loss.queue) if self.books else None
        for account in leaf.path if leaf else ():
            for resource, seconds in loss.seconds.items():
                account.lost_seconds[resource] = account.lost_seconds.get(resource, 0) + seconds

    def read_stored_history(self) -> None:
        """A standby counts use by itself, but only the leader knows what evictions have lost."""
        for account in self.books.accounts.values() if self.books else ():
            if queue := self._cache.queues.get(account.queue.name):
                account.lost_seconds = dict(queue.history.lost_seconds)
                for resource, seconds in queue.history.used_seconds.items():
                    own = account.used_seconds.get(resource, 0)
                    account.used_seconds[resource] = max(own, seconds)

    def _live_members(self, root: GroupKey) -> Sequence[Pod]:
        return [pod for pod in self._cache.groups.members_under(root) if pod.live]

    def _open_books(self) -> None:
        cache, old, config = self._cache, self.books, self.config
        self.books, self._changed = None, {}
        if cache.queues:
            tree = self._tree = QueueTree(cache.queues, self._tree)
            accounts = {
                x.id: Account(x, tree, self._history(x.name, old), config.usage_half_life_seconds)
                for x in tree.by_id.values()
            }
            for account in accounts.values():
                account.path = tuple([accounts[each.id] for each in account.queue.path])
            naming, charges = Naming(tree, cache), Charges(tree, cache.cluster, self._plugins)
            ledger = Ledger(cache, config, accounts, naming, charges)
            standings = Standings(tree, accounts, ledger, charges)
            standings.stale = QUEUE.resource in cache.doubtful
            standings.reclaims_any_priority = not self._plugins.blind_to_reclaim
            self.books = Books(
                dict(cache.queues), tree, accounts, naming, charges, ledger, standings
            )
            self._charge_all(self.books, old)
        if self.books and not old and (blind := self._plugins.blind_to_reclaim):
            _log.warning(
                "Reclaim keeps to victims of a lower priority, as these plugins have not opted in",
                plugins=", ".join(blind),
            )
        for pod in cache.pods.values() if old or self.books else ():
            if pod.holds_room:
                cache.events.publish(CoverageChanged(cache.groups.root_of(pod)))
        self._ask_again()

    def _history(self, name: str, old: Books | None) -> History:
        queue = self._cache.queues.get(name)
        same = old and (queue is None or (name in old.queues and old.queues[name].uid == queue.uid))
        if old and same:
            return old.accounts[old.tree.ids[name]].history(self.now)
        return queue.history if queue else History()

    def _charge_all(self, books: Books, old: Books | None) -> None:
        cache, ledger = self._cache, books.ledger
        for uid, (name, time) in old.ledger.placed_in.items() if old else ():
            # Work leaves a catch-all for a Queue that has been made for it.
            catch_all = (
                old and name in old.queues and old.queues[name].spec.namespace_selector == ()
            )
            if name and not catch_all:
                ledger.placed_in[uid] = name, time
        stored_at = {account: account.time for account in books.accounts.values()}
        for account in stored_at:
            account.advance(self.now)
        ledger.follow([pod.key for pod in cache.pods.values() if cache.is_placed(pod)], self.now)
        # What has run since the history was last stored, while no leader was counting.
        for entry in ledger.charged.values():
            for account in entry.account.path:
                seconds = self.now - max(stored_at[account], entry.pod.started)
                for resource, amount in entry.accelerators if seconds > 0 else ():
                    used = account.used_seconds.get(resource, 0)
                    account.used_seconds[resource] = used + seconds * amount / 1000
        self._nodes_version, self._nominations_version = cache.cluster.nodes.version, -1
        self._faded_at = self.now

    def _ask_again(self) -> None:
        cache = self._cache
        for root in dict.fromkeys(cache.groups.root_of(cache.pods[x]) for x in cache.arrivals):
            cache.events.publish(GroupChanged(root))
        cache.events.publish(ClusterChanged())

    def _follow_nodes(self, books: Books) -> None:
        cluster, before = self._cache.cluster, books.charges.capacity
        self._nodes_changed, self._nodes_version = False, cluster.nodes.version
        classes = set(books.charges.classes.tolist())
        moved = {cluster.nodes.names[row] for row in books.charges.follow_nodes().tolist()}
        for entry in books.ledger.charged.values() if moved else ():
            if entry.node in moved:
                self._changed[entry.root] = None
        if before != books.charges.capacity:
            books.ledger.touched.update(books.accounts.values())
        if classes != set(books.charges.classes.tolist()):
            self._ask_again()

    def _follow_nominations(self, books: Books) -> None:
        cache, seated = self._cache, dict[GroupKey, list[tuple[Pod, str]]]()
        self._nominations_version = cache.reservations.version
        for nomination in cache.reservations.nominations.values():
            for key, node in nomination.seats.items():
                # A mover's stand-in is not charged, since the mover itself still is.
                follower = nomination.stand_ins.get(key) if nomination.for_followers else None
                pod = follower or cache.pods.get(key)
                if pod and pod.unbound and key not in cache.assumed:
                    seated.setdefault(cache.groups.root_of(pod), []).append((pod, node))
        promises = {
            root: Promise(
                books.ledger.queue_of(root, members := self._live_members(root))[0],
                self.charge_of(books, seats),
                books.naming.refuses_to_borrow(root, members),
                min([pod.priority for pod in members], default=0),
            )
            for root, seats in seated.items()
        }
        for _, each in promises.items() ^ books.standings.promises.items():
            books.ledger.touched.update(each.account.path)
        books.standings.promises = promises

    def _follow_shares(self, touched: set[Account]) -> None:
        """Whom a reservation binds depends on how its owner stands now."""
        reservations = self._cache.reservations
        families = {x.id for each in touched if not each.queue.depth for x in each.queue.walk()}
        for each in (*reservations.holds.values(), *reservations.nominations.values()):
            if each.owner.request and each.owner.request.queue in families:
                before, each.owner = each.owner, self.current(each.owner)
                if each.owner.key in reservations.holds and before.traits != each.owner.traits:
                    self._cache.events.publish(GroupChanged(each.owner.key))
        self._cache.events.publish(SharesChanged(families))
