"""Topology spread constraints, required and preferred."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gangline.plugin import (
    Bools,
    Cluster,
    Floats,
    Ints,
    Mask,
    Nodes,
    Plugin,
    Pod,
    SelectorIndex,
    Shape,
    Spread,
    SpreadRule,
    hook,
    rules,
)
from gangline_plugins._contenders import contenders


class _Domains(NamedTuple):
    ids: Ints
    """Each node's domain, or -1 if the node does not count."""
    eligible: Bools
    """By domain: whether any of its nodes counts."""


class TopologySpread(Plugin):
    evaluates = (rules.TOPOLOGY_SPREAD,)
    weight = 4

    @hook
    def classify(self, pods: Sequence[Pod]) -> list[Hashable] | None:
        among: SelectorIndex[SpreadRule] = SelectorIndex()
        for peers in {pod.peers for pod in pods}:
            for rule in peers.spread:
                among.add(rule.pods, rule)
        if not any(pod.peers.spread for pod in pods):
            return None
        keys: list[Hashable] = []
        for pod in pods:
            candidates = among.candidates(pod.labels)
            counted_by = frozenset(rule for rule in candidates if _counts(rule, pod))
            keys.append((pod.peers.spread, counted_by) if pod.peers.spread or counted_by else None)
        return keys

    @hook
    def filter(self, pod: Pod, cluster: Cluster) -> Iterator[Mask]:
        for rule in pod.peers.spread:
            if not rule.required:
                continue
            label = cluster.nodes.label(rule.topology_key)
            yield Mask(label.present, f"lack the label {rule.topology_key}", settled=True)
            domains = _domains(rule, pod, cluster.nodes)
            counts = _per_domain(rule, domains, cluster)
            floor = 0 if _too_few(rule, domains) else counts[domains.eligible].min()
            within_skew = np.append(counts + _counts(rule, pod) - floor <= rule.max_skew, False)
            reason = f"would exceed the maximum skew of {rule.topology_key}"
            yield Mask(within_skew[label.ids], reason, evicting_helps=True)

    @hook
    def score(self, pod: Pod, cluster: Cluster) -> Floats | None:
        preferred = [rule for rule in pod.peers.spread if not rule.required]
        if not preferred:
            return None
        levels = [_domains(rule, pod, cluster.nodes) for rule in preferred]
        compared = contenders(pod.shape, cluster)
        for domains in levels:
            compared &= domains.ids >= 0
        if not compared.any():
            return None
        crowding = np.zeros(cluster.nodes.size)
        for rule, domains in zip(preferred, levels, strict=True):
            counts = np.append(_per_domain(rule, domains, cluster), 0)[domains.ids]
            choices = np.count_nonzero(np.bincount(domains.ids[compared]))
            # As upstream: a pod weighs more among many domains, and a high maxSkew dilutes it.
            crowding += counts * np.log(choices + 2) + rule.max_skew - 1
        lowest, highest = crowding[compared].min(), crowding[compared].max()
        return np.where(compared, 100 - 100 * (crowding - lowest) / (highest or 1), 0)

    @hook
    def relate(self, pods: Sequence[Pod], cluster: Cluster) -> Iterator[Spread]:
        alike: dict[tuple[SpreadRule, bytes], tuple[_Domains, list[int]]] = {}
        for index, pod in enumerate(pods):
            for rule in pod.peers.spread:
                if rule.required:
                    domains = _domains(rule, pod, cluster.nodes)
                    alike.setdefault((rule, domains.ids.tobytes()), (domains, []))[1].append(index)
        for (rule, _), (domains, members) in alike.items():
            counted = [index for index, pod in enumerate(pods) if _counts(rule, pod)]
            existing = _per_domain(rule, domains, cluster)
            too_few = _too_few(rule, domains)
            yield Spread(domains.ids, members, counted, existing, rule.max_skew, too_few)


def _counts(rule: SpreadRule, pod: Pod) -> bool:
    # Upstream counts no pod for an empty selector.
    return bool(rule.pods.labels) and rule.pods.matches(pod.labels, pod.namespace, {})


def _too_few(rule: SpreadRule, domains: _Domains) -> bool:
    return bool(np.count_nonzero(domains.eligible) < rule.min_domains)


def _per_domain(rule: SpreadRule, domains: _Domains, cluster: Cluster) -> Ints:
    if not rule.pods.labels:
        return np.zeros(len(domains.eligible), np.int64)
    per_node = cluster.count((rule.pods,), terminating=False)
    return np.bincount(domains.ids + 1, per_node, len(domains.eligible) + 1)[1:].astype(np.int64)


def _domains(rule: SpreadRule, pod: Pod, nodes: Nodes) -> _Domains:
    # A node counts only if it has the keys of all the pod's rules of the same strictness.
    keys = tuple(each.topology_key for each in pod.peers.spread if each.required == rule.required)
    policies = (rule.honours_node_affinity, rule.honours_taints)
    return nodes.cached(
        (_domains, rule.topology_key, keys, policies, pod.shape),
        partial(_find_domains, rule, keys, pod.shape, nodes),
    )


def _find_domains(rule: SpreadRule, keys: Sequence[str], shape: Shape, nodes: Nodes) -> _Domains:
    counting = np.all([nodes.label(key).present for key in keys], axis=0)
    if rule.honours_node_affinity:
        counting &= nodes.selected_by(shape)
    if rule.honours_taints:
        counting &= nodes.tolerated_by(shape)
    label = nodes.label(rule.topology_key)
    eligible = np.bincount(label.ids[counting], minlength=len(label.values)) > 0
    return _Domains(np.where(counting, label.ids, -1), eligible)
