"""What each queue has, borrows and waits for, and what is wrong with its spec."""

from collections import Counter, defaultdict

from gangline.engine.cache.cache import Cache
from gangline.engine.sharing.accounts import Account
from gangline.engine.sharing.charges import by_key
from gangline.engine.sharing.requests import alike
from gangline.engine.sharing.sharing import Books
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod
from gangline.model.queues import QueueReport, QuotaReport


def queue_reports(books: Books, cache: Cache, now: float) -> list[QueueReport]:
    """Each parent comes before its children."""
    waiting, groups = _waiting(books, cache)
    reports = []
    for node in (node for top in books.tree.top for node in top.walk()):
        account = books.accounts[node.id]
        drawn = (key for key in books.tree.keys if account.used[key] or waiting[account][key])
        quotas = [
            QuotaReport(
                books.tree.keys[key],
                node.guarantees.get(key, 0),
                node.limits.get(key),
                account.used[key],
                account.borrowed(key),
                waiting[account][key],
            )
            for key in dict.fromkeys([*node.guarantees, *drawn])
        ]
        faults = list(books.tree.faults(node, books.charges.capacity))
        queue, history = cache.queues[node.name], account.history(now)
        reports.append(QueueReport(queue, node.depth, quotas, groups[account], history, faults))
    return reports


def _waiting(books: Books, cache: Cache) -> tuple[dict[Account, Counter[int]], Counter[Account]]:
    """A pod that could use several models counts for each."""
    trees: dict[GroupKey, list[Pod]] = {}
    for pod in map(cache.pods.__getitem__, cache.arrivals):
        if cache.owns(pod) and not pod.gated and pod.key not in cache.assumed:
            trees.setdefault(cache.groups.root_of(pod), []).append(pod)
    amounts: dict[Account, Counter[int]] = defaultdict(Counter)
    groups: Counter[Account] = Counter()
    for root, pods in trees.items():
        path = books.ledger.queue_of(root, pods)[0].path
        groups.update(path)
        for each in alike(pods, books.charges, books.ledger.users):
            one = {key: n for _, charge in each.charges for key, n in by_key(charge).items()}
            for account in path:
                amounts[account].update({key: amount * each.pods for key, amount in one.items()})
    return amounts, groups
