"""Books devices for pods. If none are left for a member, earlier ones of its group choose again.

So two members that each ask for "2 devices, else 1" get one each on a node that has 2.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from gangline.plugin import Bools, Ints, Pod
from gangline_plugins.devices.choices import Choice
from gangline_plugins.devices.claims import Take, Use
from gangline_plugins.devices.feasibility import FITS, STEPS_PER_NODE, UNKNOWN, verdict_of
from gangline_plugins.devices.inventory import Supply
from gangline_plugins.devices.ledger import Ledger
from gangline_plugins.devices.members import Members
from gangline_plugins.devices.search import ClaimOnNode, OutOfStepsError, Search
from gangline_plugins.devices.stock import Stock
from gangline_plugins.devices.wants import Wants

# All the searches of one cycle share these steps, beyond the few that each has.
_SHARED_STEPS = 20_000
# The search recurses for each device, so only the latest members choose again.
_MAX_DEVICES = 200


class _Seat(NamedTuple):
    row: int
    uses: list[Use]
    """The claims for which it may choose again."""
    slack: list[tuple[Supply, Ints, Ints]]
    """On which rows its choice has cost a supply more than any choice must, and how much."""


class Siblings:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # A heavy plan is assumed in slices, so seats outlast a cycle, until their writes are made.
        self._by_group: dict[Hashable, dict[str, _Seat]] = {}
        self._groups: dict[str, Hashable] = {}
        self._members: Members | None = None
        self._seats: dict[str, _Seat] = {}
        self._displaced: dict[str, dict[str, Choice]] = {}
        self._verdicts: dict[Hashable, int] = {}
        self._slack: dict[Supply, Ints] = {}
        self._islands: Ints | None = None
        self._spare_steps = 0
        self.flexible = False
        """Whether the members of this cycle may choose again."""

    def begin(self, members: Members) -> None:
        self._members, self._islands, self._spare_steps = members, None, _SHARED_STEPS
        self._seats, self._displaced, self._verdicts, self._slack = {}, {}, {}, {}
        for group in dict.fromkeys(map(_group_of, members.pods)) if self._by_group else ():
            for key, seat in self._by_group.get(group, {}).items():
                if key not in members.uses:
                    self._count(key, seat, 1)
        several = len(members.pods) > 1 and not members.rigid
        self.flexible = bool(self._seats or several) and not any(x.costly for x in members.wants)

    def book(self, stock: Stock, pod: Pod, row: int, uses: Sequence[Use]) -> bool:
        """Returns whether the claims fit on the node. If not, nothing is booked."""
        ledger, members = self._ledger, self._members
        open_uses = ledger.unallocated(uses)
        if not (members and members.stock is stock and pod.key in members.uses):
            if (chosen := stock.choose(open_uses, row)) is not None:
                ledger.book(pod, uses, chosen)
            return chosen is not None
        own = members.own(open_uses)
        chosen = stock.choose(open_uses, row, members.supplies, widest=len(own) < len(open_uses))
        if chosen is None and self.flexible:
            chosen = self._together(stock, open_uses, row)
        if chosen is None:
            return False
        before = [(each, each.free.copy()) for each in members.supplies if self.flexible]
        if displaced := {key: ledger.choices[key] for key in chosen if key in ledger.choices}:
            self._displaced[pod.key] = displaced
        ledger.book(pod, uses, chosen)
        if self.flexible and own and isinstance(wants := stock.wants(own), Wants):
            seat = _Seat(row, own, [_slack(x, free, row, wants) for x, free in before])
            self._groups[pod.key] = group = _group_of(pod)
            self._by_group.setdefault(group, {})[pod.key] = seat
            self._count(pod.key, seat, 1)
        return True

    def release(self, pod: Pod) -> list[str]:
        """Returns the keys of the claims that it had booked."""
        displaced = self._displaced.pop(pod.key, {})
        self._unseat(pod.key)
        keys, choices = self._ledger.release(pod), self._ledger.choices
        if all(key in choices for key in displaced):
            self._ledger.choose(displaced)
        return keys

    def fix(self, pod: Pod) -> None:
        """Its choice is about to be written."""
        self._unseat(pod.key)
        self._displaced.clear()

    def slack(self, supply: Supply) -> Ints | int:
        """How much more of a supply could be free, if the members chose otherwise."""
        return np.maximum(self._slack[supply], 0) if supply in self._slack else 0

    def near_seats(self, stock: Stock) -> Bools | None:
        """The nodes on which members have taken devices, and those that share devices with them."""
        if not self._seats:
            return None
        islands = self._islands_in(stock)
        seated = np.zeros(len(islands), bool)
        seated[islands[[each.row for each in self._seats.values()]]] = True
        return seated[islands]

    def fit_together(self, stock: Stock, uses: Sequence[Use], rows: Ints) -> tuple[Bools, Bools]:
        """Where in `rows` the claims fit if others choose again, and where the search gave up."""
        inventory, wants = stock.inventory, stock.wants(uses)
        assert isinstance(wants, Wants)
        islands, reachability = self._islands_in(stock), inventory.reachability
        alone, seated = np.bincount(islands) == 1, {each.row for each in self._seats.values()}
        verdicts = []
        for row in rows.tolist():
            key: Hashable = (wants, row, inventory.stamps[row])
            if not alone[islands[row]]:
                wide = (near := reachability.near(row))[~reachability.local[near]].tobytes()
                kind = (wants.feasibility.kinds[row], wide) if wide and row not in seated else row
                key = (wants, kind, inventory.version)
            if key not in self._verdicts:
                search, _ = self._search(stock, uses, row, STEPS_PER_NODE + self._spare_steps // 8)
                steps = search.steps
                self._verdicts[key] = verdict_of(search)
                self._spare_steps = max(0, self._spare_steps - steps + search.steps)
            verdicts.append(self._verdicts[key])
        return np.array(verdicts) == FITS, np.array(verdicts) == UNKNOWN

    def _together(self, stock: Stock, uses: Sequence[Use], row: int) -> dict[str, Choice] | None:
        if not isinstance(stock.wants(uses), Wants):
            return None
        search, claims = self._search(stock, uses, row, _SHARED_STEPS)
        try:
            picks = search.run()
        except OutOfStepsError:
            return None
        return None if picks is None else stock.choices(claims, picks)

    def _search(
        self, stock: Stock, uses: Sequence[Use], row: int, steps: int
    ) -> tuple[Search, list[tuple[Use, int]]]:
        ledger, islands = self._ledger, self._islands_in(stock)
        claims, lifted = [(use, row) for use in uses], list[Take]()
        for seat in reversed(self._seats.values()):
            if islands[seat.row] == islands[row] and len(lifted) + len(claims) < _MAX_DEVICES:
                movable = [each for each in seat.uses if self._is_movable(stock, each, seat.row)]
                claims[:0] = [(use, seat.row) for use in movable]
                lifted += [take for use in movable for take in ledger.holding(use.claim.key)]
        wanted = {x.claim.key: y for x, _ in claims if isinstance(y := stock.wants([x]), Wants)}
        # The largest are the hardest to fit.
        claims.sort(key=lambda each: -wanted[each[0].claim.key].size)
        places = [(wanted[use.claim.key], at) for use, at in claims]
        orders = {each: stock.preferences.devices(*each, (), False) for each in set(places)}
        on_nodes = [ClaimOnNode(wants.recipes[0], at, orders[wants, at]) for wants, at in places]
        return Search(on_nodes, stock.inventory, steps, lifted), claims

    def _is_movable(self, stock: Stock, use: Use, row: int) -> bool:
        choice = self._ledger.choices.get(use.claim.key)
        unwritten = choice and not choice.writes and len(self._ledger.holders(use.claim.key)) == 1
        able = stock.inventory.nodes.get(row) and isinstance(stock.wants([use]), Wants)
        return bool(unwritten and able)

    def _islands_in(self, stock: Stock) -> Ints:
        if self._islands is None:
            assert self._members
            links = (x for each in self._members.supplies for x in stock.inventory.links(each))
            self._islands = stock.inventory.reachability.islands(links)
        return self._islands

    def _unseat(self, key: str) -> None:
        if (group := self._groups.pop(key, None)) is None:
            return
        seat = self._by_group[group].pop(key)
        if not self._by_group[group]:
            del self._by_group[group]
        if key in self._seats:
            self._count(key, seat, -1)

    def _count(self, key: str, seat: _Seat, sign: int) -> None:
        if sign > 0:
            self._seats[key] = seat
        else:
            del self._seats[key]
        for supply, rows, amounts in seat.slack:
            if supply not in self._slack:
                self._slack[supply] = np.zeros_like(supply.free)
            self._slack[supply][rows] += sign * amounts


def _group_of(pod: Pod) -> Hashable:
    return pod.groups or pod.key


def _slack(supply: Supply, before: Ints, row: int, wants: Wants) -> tuple[Supply, Ints, Ints]:
    lost = before - supply.free
    lost[row] -= wants.need(supply)
    rows = np.flatnonzero(lost)
    return supply, rows, lost[rows]
