"""Pod affinity and anti-affinity, required and preferred, including those of running pods."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from enum import Enum, auto

import numpy as np

from gangline.plugin import (
    AffinityTerm,
    Apart,
    Bools,
    Cluster,
    Demand,
    Finding,
    Floats,
    Ints,
    Mask,
    Near,
    Plugin,
    Pod,
    Relation,
    SelectorIndex,
    Tally,
    hook,
    rules,
)
from gangline_plugins._contenders import contenders


class _Role(Enum):
    REPELS = auto()
    ATTRACTS = auto()
    PREFERS = auto()


_Held = tuple[_Role, AffinityTerm]

_REPELLED = "break the pod's anti-affinity"
_UNLIMITED = 2**31


class _Terms:
    """Filed by namespace first, because many tenants use the same labels."""

    def __init__(self) -> None:
        self._filed: dict[str | None, SelectorIndex[_Held]] = {}

    def __bool__(self) -> bool:
        return bool(self._filed)

    def add(self, held: _Held) -> None:
        for scope in self._scopes(held[1]):
            self._filed.setdefault(scope, SelectorIndex()).add(held[1].pods, held)

    def remove(self, held: _Held) -> None:
        for scope in self._scopes(held[1]):
            self._filed[scope].remove(held[1].pods, held)
            if not self._filed[scope]:
                del self._filed[scope]

    def matching(self, pod: Pod, cluster: Cluster) -> list[_Held]:
        return [
            held
            for scope in (pod.namespace, None)
            if scope in self._filed
            for held in self._filed[scope].candidates(pod.labels)
            if _matches(held[1], pod, cluster)
        ]

    @staticmethod
    def _scopes(term: AffinityTerm) -> Iterable[str | None]:
        """None stands for any namespace."""
        return term.pods.namespaces if term.pods.namespace_labels is None else (None,)


class PodAffinity(Plugin):
    evaluates = (rules.POD_AFFINITY,)
    weight = 4

    def __init__(self, args: object) -> None:
        super().__init__(args)
        # Where the pods are that hold each term.
        self._holders: dict[_Held, Tally] = {}
        self._index = _Terms()

    @hook
    def pods_moved(self, pods: Sequence[Pod], rows: Sequence[int], sign: int) -> None:
        for pod, row in zip(pods, rows, strict=True):
            for held in _terms(pod):
                if held not in self._holders:
                    self._holders[held] = Tally()
                    self._index.add(held)
                self._holders[held].add(row, sign)
                if not self._holders[held]:
                    del self._holders[held]
                    self._index.remove(held)

    @hook
    def classify(self, pods: Sequence[Pod], cluster: Cluster) -> list[Hashable] | None:
        """Labels matter only through the terms that match them, so rank labels split no class."""
        among = _Terms()
        for pod in {pod.peers: pod for pod in pods}.values():
            for held in _terms(pod):
                among.add(held)
        if not (among or self._index):
            return None
        keys: list[Hashable] = []
        for pod in pods:
            own = _terms(pod)
            seen_by = frozenset(
                [*among.matching(pod, cluster), *self._index.matching(pod, cluster)]
            )
            keys.append((own, seen_by) if own or seen_by else None)
        return keys

    @hook
    def filter(self, pod: Pod, cluster: Cluster) -> Iterator[Finding]:
        nodes = cluster.nodes
        for term in pod.peers.anti_affinity:
            crowded = _in_domain(cluster.count((term.pods,)), term, cluster)
            yield Mask(~crowded, _REPELLED, evicting_helps=True, settled=True)
            if _matches(term, pod, cluster):
                one_each = np.where(nodes.label(term.topology_key).present, 1, _UNLIMITED)
                yield Demand(term, 1, one_each, _REPELLED, evicting_helps=False)
        for role, term in self._index.matching(pod, cluster):
            if role is _Role.REPELS:
                guarded = _in_domain(self._holders[role, term].array(nodes.size), term, cluster)
                reason = "break the anti-affinity of other pods"
                yield Mask(~guarded, reason, evicting_helps=True, settled=True)
        if pod.peers.affinity:
            for term in pod.peers.affinity:
                labelled = nodes.label(term.topology_key).present
                yield Mask(labelled, f"lack the label {term.topology_key}", settled=True)
            satisfied, may_lead = _company(pod, cluster)
            allowed = np.all(satisfied, axis=0) | may_lead
            yield Mask(allowed, "do not match the pod affinity")

    @hook
    def score(self, pod: Pod, cluster: Cluster) -> Floats | None:
        size = cluster.nodes.size
        pulls = [(term, cluster.count((term.pods,)), term.weight) for term in pod.peers.preferences]
        pulls += [
            # A running pod that requires this one's company pulls at it a little, as upstream.
            (term, self._holders[role, term].array(size), term.weight or 1)
            for role, term in self._index.matching(pod, cluster)
            if role is not _Role.REPELS
        ]
        if not pulls:
            return None
        total = np.zeros(size)
        for term, per_node, weight in pulls:
            total += weight * cluster.nodes.label(term.topology_key).totals(per_node)
        compared = total[contenders(pod.shape, cluster)]
        if not len(compared) or not (span := np.ptp(compared)):
            return None
        scores: Floats = np.clip((total - compared.min()) * (100 / span), 0, 100)
        return scores

    @hook
    def relate(self, pods: Sequence[Pod], cluster: Cluster) -> Iterator[Relation]:
        attracted: dict[tuple[AffinityTerm, ...], list[int]] = {}
        for first, pod in enumerate(pods):
            if pod.peers.affinity:
                attracted.setdefault(pod.peers.affinity, []).append(first)
            for term in pod.peers.anti_affinity:
                label = cluster.nodes.label(term.topology_key)
                # One per host among those who hold and match the term is a demand already.
                by_demand = label.unique and _matches(term, pod, cluster)
                for second, other in enumerate(pods):
                    mutual = by_demand and term in other.peers.anti_affinity
                    if _matches(term, other, cluster) and not mutual:
                        yield Apart(label.ids, first, second)
        for terms, members in attracted.items():
            company = [i for i, pod in enumerate(pods) if _matches_all(terms, pod, cluster)]
            satisfied, _ = _company(pods[members[0]], cluster)
            may_lead = any(_company(pods[member], cluster)[1] for member in members)
            for term, mask in zip(terms, satisfied, strict=True):
                domains = cluster.nodes.label(term.topology_key).ids
                yield Near(domains, members, company, mask, may_lead)


def _terms(pod: Pod) -> tuple[_Held, ...]:
    peers = pod.peers
    if not (peers.anti_affinity or peers.affinity or peers.preferences):
        return ()
    return (
        *((_Role.REPELS, term) for term in peers.anti_affinity),
        *((_Role.ATTRACTS, term) for term in peers.affinity),
        *((_Role.PREFERS, term) for term in peers.preferences),
    )


def _matches(term: AffinityTerm, pod: Pod, cluster: Cluster) -> bool:
    return term.pods.matches(pod.labels, pod.namespace, cluster.namespace_labels(pod.namespace))


def _matches_all(terms: Iterable[AffinityTerm], pod: Pod, cluster: Cluster) -> bool:
    return all(_matches(term, pod, cluster) for term in terms)


def _in_domain(per_node: Ints, term: AffinityTerm, cluster: Cluster) -> Bools:
    return cluster.nodes.label(term.topology_key).totals(per_node) > 0


def _company(pod: Pod, cluster: Cluster) -> tuple[list[Bools], bool]:
    """The nodes that satisfy each required term, and whether the pod may be the first of its kind.

    As upstream, only a pod that matches all the terms counts as company for any of them.
    """
    terms = pod.peers.affinity
    company = cluster.count(tuple(term.pods for term in terms))
    satisfied = [_in_domain(company, term, cluster) for term in terms]
    return satisfied, not np.any(satisfied) and _matches_all(terms, pod, cluster)
