"""The affinity terms of pods on nodes, filed so that any number of them cost a lookup little."""

from collections.abc import Collection, Iterable
from functools import lru_cache

from gangline.plugin import (
    AffinityTerm,
    Cluster,
    Ints,
    Nodes,
    Pod,
    PodSelector,
    Requirement,
    SelectorIndex,
    Tally,
)

# A term is widened if more selectors than this would be tried for one label of a pod.
_MAX_CROWD = 1024
_MAX_SELECTOR_SIZE = 4096
_MAX_SCOPES = 8
_FEW_KEYS = 8

Parts = tuple[tuple[PodSelector, int], ...]


@lru_cache(maxsize=256)
def parts_of(selector: PodSelector) -> Parts:
    """Selectors with signs. A pod's matches add up to 1 if `selector` matches it, and else to 0.

    A job that wants its rack to itself repels "any job, but not mine". Written as "any job" less
    "my job", thousands of such terms share their first part, and their second is looked up.
    """
    labels = selector.labels or ()
    for index in reversed(range(len(labels))):
        if (last := labels[index]).operator == "NotIn":
            rest = labels[:index] + labels[index + 1 :]
            excepted = (*rest, Requirement(last.key, "In", last.values))
            where = selector.namespaces, selector.namespace_labels
            return (PodSelector(rest, *where), 1), (PodSelector(excepted, *where), -1)
    return ((selector, 1),) if selector.labels is not None else ()


class Selectors:
    """A set of selectors, filed by namespace first, because many tenants use the same labels."""

    def __init__(self) -> None:
        self._filed: dict[str | None, SelectorIndex[PodSelector]] = {}

    def __bool__(self) -> bool:
        return bool(self._filed)

    def add(self, selector: PodSelector) -> None:
        for scope in _scopes(selector):
            self._filed.setdefault(scope, SelectorIndex()).add(selector, selector)

    def remove(self, selector: PodSelector) -> None:
        for scope in self._filed.keys() & _scopes(selector):
            self._filed[scope].remove(selector, selector)
            if not self._filed[scope]:
                del self._filed[scope]

    def is_crowded(self, selector: PodSelector) -> bool:
        indexes = filter(None, map(self._filed.get, _scopes(selector)))
        return any(index.crowd(selector) >= _MAX_CROWD for index in indexes)

    def matching(self, pod: Pod, cluster: Cluster) -> list[PodSelector]:
        namespace = cluster.namespace_labels(pod.namespace)
        return [
            selector
            for scope in (pod.namespace, None)
            if scope in self._filed
            for selector in self._filed[scope].candidates(pod.labels)
            if selector.matches(pod.labels, pod.namespace, namespace)
        ]


class HeldTerms:
    def __init__(self, *, required: bool) -> None:
        """Past the limits, a required term is widened, and a preferred one is left out."""
        self.selectors = Selectors()
        self._required = required
        # How many pods hold each term, and as what it was filed.
        self._held: dict[AffinityTerm, tuple[int, Parts]] = {}
        self._weights: dict[PodSelector, dict[str, Tally]] = {}

    def moved(self, terms: Iterable[AffinityTerm], row: int, sign: int) -> None:
        for term in terms:
            holders, parts = (
                self._held.pop(term) if term in self._held else (0, self._parts(term.pods))
            )
            if holders + sign:
                self._held[term] = holders + sign, parts
            # A running pod that requires another's company pulls at it a little, as upstream.
            weight = sign * (term.weight or 1)
            for selector, part_sign in parts:
                self._add(selector, term.topology_key, row, weight * part_sign)

    def weights_on(self, pod: Pod, cluster: Cluster) -> dict[str, Ints]:
        """By topology key: on each node, the summed weights of the terms that match the pod."""
        nodes, sums = cluster.nodes, dict[str, Ints]()
        for selector in self.selectors.matching(pod, cluster):
            tallies = self._weights[selector]
            few = len(tallies) < _FEW_KEYS
            for key in tallies if few else sorted(tallies.keys() & _label_keys(nodes)):
                sums[key] = sums.get(key, 0) + tallies[key].array(nodes.size)
        return sums

    def _parts(self, selector: PodSelector) -> Parts:
        if _size(selector) <= _MAX_SELECTOR_SIZE:
            parts = parts_of(selector)
            if all(x in self._weights or not self.selectors.is_crowded(x) for x, _ in parts):
                return parts
        return ((_widened(selector), 1),) if self._required and selector.labels is not None else ()

    def _add(self, selector: PodSelector, key: str, row: int, weight: int) -> None:
        if (tallies := self._weights.get(selector)) is None:
            tallies = self._weights[selector] = {}
            self.selectors.add(selector)
        tally = tallies.get(key) or tallies.setdefault(key, Tally())
        tally.add(row, weight)
        if not tally:
            del tallies[key]
        if not tallies:
            del self._weights[selector]
            self.selectors.remove(selector)


def _scopes(selector: PodSelector) -> Collection[str | None]:
    """None stands for any namespace."""
    listed = selector.namespace_labels is None and len(selector.namespaces) <= _MAX_SCOPES
    return selector.namespaces if listed else (None,)


def _size(selector: PodSelector) -> int:
    requirements = (*(selector.labels or ()), *(selector.namespace_labels or ()))
    return sum([1 + len(each.values) for each in requirements])


def _widened(selector: PodSelector) -> PodSelector:
    """It keeps one label that matching pods must have, so that few distinct ones come of it."""
    kept = [
        each if len(each.values) == 1 else Requirement(each.key, "Exists")
        for each in selector.labels or ()
        if each.operator in ("In", "Exists")
    ]
    if None in _scopes(selector) or len(selector.namespaces) > 1:
        return PodSelector(tuple(kept[-1:]), frozenset(), ())
    return PodSelector(tuple(kept[-1:]), selector.namespaces)


def _label_keys(nodes: Nodes) -> set[str]:
    present = filter(None, map(nodes.get, range(nodes.size)))
    return nodes.cached(_label_keys, lambda: {key for node in present for key in node.labels})
