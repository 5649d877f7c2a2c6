"""Works out what a waiting group asks of its queue."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence

from gangline.engine.cache.membership import Membership
from gangline.engine.precedence.quota_request import Alike
from gangline.engine.sharing.charges import Amounts, Charges
from gangline.model.pods import Pod


def alike(pods: Iterable[Pod], charges: Charges, paid: Container[str]) -> tuple[Alike, ...]:
    """A claim is charged once, and not at all if it is `paid` for by a running pod."""
    kinds: Counter[tuple[Amounts, tuple[int, ...]]] = Counter()
    seen: set[str] = set()
    for pod in pods:
        claims = [x for x in charges.claims_of(pod) if x not in paid and x not in seen]
        seen.update(claims)
        if amounts := charges.amounts(pod, claims):
            kinds[amounts, charges.classes_for(pod.shape)] += 1
    return tuple(
        Alike(count, tuple([(each, charges.charge(amounts, each)) for each in classes]))
        for (amounts, classes), count in sorted(kinds.items())
    )


def starters(root: Membership, charges: Charges) -> tuple[list[Pod], list[Pod]]:
    """The cheapest and the costliest pods with which a tree could start, or grow once it has."""
    if not root.group.composite and len(root.waiting) <= max(1, root.need):
        return root.waiting, root.waiting

    def size(pods: Sequence[Pod]) -> tuple[int, int]:
        amounts = [each for pod in pods for each in charges.amounts(pod, charges.claims_of(pod))]
        return sum([n for name, n in amounts if "/" in name]), sum([n for _, n in amounts])

    def negated(pods: Sequence[Pod]) -> tuple[int, int]:
        accelerators, everything = size(pods)
        return -accelerators, -everything

    return _next_pods(root, size), _next_pods(root, negated)


def _next_pods(
    membership: Membership, key: Callable[[Sequence[Pod]], tuple[int, int]]
) -> list[Pod]:
    if not membership.group.composite:
        return sorted(membership.waiting, key=lambda pod: key([pod]))[: max(1, membership.need)]
    lacking = membership.minimum - sum(child.started for child in membership.children)
    children = [x for x in membership.children if x.ready and (lacking <= 0 or not x.started)]
    choices = sorted(filter(None, (_next_pods(child, key) for child in children)), key=key)
    return [pod for pods in choices[: max(1, lacking)] for pod in pods]
