"""Pod affinity and anti-affinity, required and preferred, including those of running pods."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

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
    Label,
    Mask,
    Near,
    Nodes,
    PeerRules,
    Plugin,
    Pod,
    Relation,
    hook,
    rules,
)
from gangline_plugins._caps import caps
from gangline_plugins._contenders import contenders
from gangline_plugins._held_terms import HeldTerms, Selectors, parts_of

_REPELLED = "break the pod's anti-affinity"
_UNLIMITED = 2**31


class PodAffinity(Plugin):
    evaluates = (rules.POD_AFFINITY,)
    weight = 4

    def __init__(self, args: object) -> None:
        super().__init__(args)
        self._repelling = HeldTerms(required=True)
        self._pulling = HeldTerms(required=False)

    @hook
    def pods_moved(self, pods: Sequence[Pod], rows: Sequence[int], sign: int) -> None:
        for pod, row in zip(pods, rows, strict=True):
            if _has_terms(peers := pod.peers):
                self._repelling.moved(peers.anti_affinity, row, sign)
                self._pulling.moved(peers.affinity + peers.preferences, row, sign)

    @hook
    def classify(self, pods: Sequence[Pod], cluster: Cluster) -> list[Hashable] | None:
        """Labels matter only through the terms that match them, so rank labels split no class."""
        among = Selectors()
        for peers in {pod.peers for pod in pods}:
            for term in peers.anti_affinity + peers.affinity + peers.preferences:
                for selector, _ in parts_of(term.pods):
                    among.add(selector)
        indexes = [x for x in (among, self._repelling.selectors, self._pulling.selectors) if x]
        if not (indexes or any(_has_terms(pod.peers) for pod in pods)):
            return None
        keys: list[Hashable] = []
        for pod in pods:
            seen_by = frozenset([x for index in indexes for x in index.matching(pod, cluster)])
            keys.append((pod.peers, seen_by) if seen_by or _has_terms(pod.peers) else None)
        return keys

    @hook
    def filter(self, pod: Pod, cluster: Cluster) -> Iterator[Finding]:
        nodes = cluster.nodes
        for key, disliked in _weights(pod.peers.anti_affinity, cluster).items():
            crowded = nodes.label(key).totals(disliked) > 0
            yield Mask(~crowded, _REPELLED, evicting_helps=True, settled=True)
        for term in pod.peers.anti_affinity:
            if _matches(term, pod, cluster):
                one_each = _one_each(term.topology_key, nodes)
                yield Demand(term, 1, one_each, _REPELLED, evicting_helps=False)
        for key, holders in self._repelling.weights_on(pod, cluster).items():
            guarded = nodes.label(key).totals(holders) > 0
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
        pulls = [
            *_weights(pod.peers.preferences, cluster).items(),
            *self._pulling.weights_on(pod, cluster).items(),
        ]
        if not pulls:
            return None
        total = np.zeros(cluster.nodes.size)
        for key, weights in pulls:
            total += cluster.nodes.label(key).totals(weights)
        compared = total[contenders(pod.shape, cluster)]
        if not len(compared) or not (span := np.ptp(compared)):
            return None
        scores: Floats = np.clip((total - compared.min()) * (100 / span), 0, 100)
        return scores

    @hook
    def relate(self, pods: Sequence[Pod], cluster: Cluster) -> Iterator[Relation]:
        attracted: dict[tuple[AffinityTerm, ...], list[int]] = {}
        repelling: dict[AffinityTerm, list[int]] = {}
        for index, pod in enumerate(pods):
            if pod.peers.affinity:
                attracted.setdefault(pod.peers.affinity, []).append(index)
            for term in dict.fromkeys(pod.peers.anti_affinity):
                repelling.setdefault(term, []).append(index)
        matching = _matching_by_term(repelling, pods, cluster)
        for term, holders in repelling.items():
            yield from _apart(cluster.nodes.label(term.topology_key), holders, matching(term))
        for terms, members in attracted.items():
            company = [i for i, pod in enumerate(pods) if _matches_all(terms, pod, cluster)]
            satisfied, _ = _company(pods[members[0]], cluster)
            may_lead = any(_company(pods[member], cluster)[1] for member in members)
            for term, mask in zip(terms, satisfied, strict=True):
                domains = cluster.nodes.label(term.topology_key).ids
                yield Near(domains, members, company, mask, may_lead)


def _has_terms(peers: PeerRules) -> bool:
    return bool(peers.anti_affinity or peers.affinity or peers.preferences)


def _weights(terms: Iterable[AffinityTerm], cluster: Cluster) -> dict[str, Ints]:
    """By topology key: on each node, the summed weights of the pods that these terms match."""
    sums: dict[str, Ints] = {}
    for term in terms:
        for selector, sign in parts_of(term.pods):
            weights = cluster.count((selector,)) * (sign * (term.weight or 1))
            key = term.topology_key
            sums[key] = sums[key] + weights if key in sums else weights
    return sums


def _one_each(key: str, nodes: Nodes) -> Ints:
    return nodes.cached((_one_each, key), lambda: np.where(nodes.label(key).present, 1, _UNLIMITED))


def _matching_by_term(
    terms: Iterable[AffinityTerm], pods: Sequence[Pod], cluster: Cluster
) -> Callable[[AffinityTerm], Ints]:
    """A function that gives, for each of the pods, 1 if a term matches it and 0 if not."""
    selectors = Selectors()
    matched = {x: np.zeros(len(pods), np.int64) for term in terms for x, _ in parts_of(term.pods)}
    for selector in matched:
        selectors.add(selector)
    for index, pod in enumerate(pods):
        for selector in selectors.matching(pod, cluster):
            matched[selector][index] = 1
    nothing = np.zeros(len(pods), np.int64)
    return lambda term: sum((sign * matched[x] for x, sign in parts_of(term.pods)), nothing)


def _apart(label: Label, holders: list[int], matching: Ints) -> Iterator[Relation]:
    """Those that both hold and match a term share one limit, which takes the place of pairs."""
    mutual = np.zeros_like(matching)
    mutual[holders] = matching[holders]
    # One per host is a demand already.
    if not label.unique:
        yield from caps(label.ids, np.ones(len(label.values), np.int64), mutual.tolist())
    others, everyone = np.flatnonzero(matching - mutual), np.flatnonzero(matching)
    for first in holders:
        for second in (others if mutual[first] else everyone).tolist():
            yield Apart(label.ids, first, second)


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
