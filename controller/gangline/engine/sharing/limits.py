"""What is left under the limits that bind one group: its queue's, and its ancestors'."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gangline.engine.precedence.quota_request import Alike, Charge
from gangline.engine.sharing.accounts import Account
from gangline.engine.sharing.charges import by_key
from gangline.engine.sharing.tree import QueueTree
from gangline.model.queues import BORROW_LABEL, written_quota

# In place of a quota key: work that must be covered is charged for what no guarantee covers.
_NO_GUARANTEE = -1


class Cap(NamedTuple):
    account: Account
    key: int
    guarantee: bool = False
    """Whether it is the guarantee, which caps the work that must not borrow."""


class Headroom:
    def __init__(self, leaf: Account, must_be_covered: bool, tree: QueueTree) -> None:
        self.extra: Counter[Cap] = Counter()
        """What is counted beyond the pods on nodes, such as nominated ones."""
        self._leaf = leaf
        self._must_be_covered = must_be_covered
        self._keys = tree.keys

    def __bool__(self) -> bool:
        return self._must_be_covered or any(each.queue.limits for each in self._leaf.path)

    def draws(self, charge: Charge, of: Account | None = None, strict: bool = True) -> Counter[Cap]:
        """What a charge takes under each cap. It may be that `of` another leaf."""
        amounts, found = by_key(charge), Counter[Cap]()
        for account in self._leaf.path if charge else ():
            if of and account not in of.path:
                break
            for key in account.queue.limits.keys() & amounts:
                found[Cap(account, key)] = amounts[key]
            if self._must_be_covered and strict:
                terms = account.coverage.terms(charge)
                for key, amount in ((_NO_GUARANTEE, 1),) if terms is None else terms:
                    found[Cap(account, key, guarantee=True)] = amount
        return found

    def count(self, charge: Charge, of: Account, strict: bool, sign: int = 1) -> None:
        for cap, amount in self.draws(charge, of, strict).items():
            if cap.key != _NO_GUARANTEE:
                self.extra[cap] += sign * amount

    def left(self, cap: Cap) -> int:
        account, key, guarantee = cap
        if guarantee:
            room = account.queue.guarantees.get(key, 0) - account.unborrowed[key]
        else:
            room = account.queue.limits[key] - account.used[key]
        return room - self.extra[cap]

    def exceeded_by(self, charge: Charge) -> str:
        return next(self._excesses(self.draws(charge)), "")

    def overdrawn_for(self, charge: Charge) -> str:
        """For the whole charge of a plan, which has been counted already."""
        drawn = self.draws(charge)
        return next((self.describe(x, drawn[x], drawn[x]) for x in drawn if self.left(x) < 0), "")

    def objection(self, pods: Sequence[Alike]) -> str:
        """Why these pods cannot start on any nodes. The empty string promises nothing."""
        forced = self.forced(pods)
        if excess := next(self._excesses(forced), ""):
            return excess
        for each in pods:
            options = [self.draws(charge) for _, charge in each.charges]
            if all(options) and sum(map(self._most, options)) < each.pods:
                cap, amount = min(options[0].items(), key=lambda x: self.left(x[0]) // x[1])
                return self.describe(cap, amount * each.pods)
        return ""

    def forced(
        self, pods: Iterable[Alike], of: Account | None = None, strict: bool = True
    ) -> Counter[Cap]:
        """What these pods take, whichever nodes they get."""
        total: Counter[Cap] = Counter()
        for each in pods:
            first, *others = (self.draws(charge, of, strict) for _, charge in each.charges)
            total.update(
                {x: n * each.pods for x, n in first.items() if all(x in y for y in others)}
            )
        return total

    def most(self, one: Alike) -> int | None:
        """How many such pods fit, if that is the same on all nodes. None if nothing caps them."""
        forced = self.forced([one._replace(pods=1)])
        return self._most(forced) if forced else None

    def could_bind(self, pods: Iterable[Alike]) -> bool:
        """Whether any way of placing all these pods would exceed a cap."""
        worst: Counter[Cap] = Counter()
        for each in pods:
            caps = {x: n for _, charge in each.charges for x, n in self.draws(charge).items()}
            worst.update({cap: amount * each.pods for cap, amount in caps.items()})
        return any(self._excesses(worst))

    def describe(self, cap: Cap, asked: int, counted: int = 0) -> str:
        account, key, guarantee = cap
        queue = account.queue
        if key == _NO_GUARANTEE:
            return f"it is labelled {BORROW_LABEL}: false, and Queue {queue.name} cannot cover it"
        ceiling = queue.guarantees[key] if guarantee else queue.limits[key]
        amounts = (asked, max(0, self.left(cap) + counted), ceiling)
        needs, left, total = (written_quota(self._keys[key].resource, x) for x in amounts)
        what = f"guarantee of {total} for work that must not borrow" if guarantee else ""
        return (
            f"it needs {needs} {self._keys[key]}, and Queue {queue.name} has {left} left "
            f"of its {what or f'limit of {total}'}"
        )

    def _most(self, draws: Counter[Cap]) -> int:
        return max(0, min(self.left(cap) // amount for cap, amount in draws.items()))

    def _excesses(self, draws: Counter[Cap]) -> Iterator[str]:
        return (
            self.describe(cap, amount) for cap, amount in draws.items() if amount > self.left(cap)
        )
