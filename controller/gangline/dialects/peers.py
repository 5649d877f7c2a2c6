"""Pod affinity, anti-affinity and topology spread, read into the model."""

from typing import Literal

from gangline.dialects.pod_wire import PodAffinity, PodSpec, PodTerm, SpreadConstraint
from gangline.dialects.wire import Metadata
from gangline.model.pods import NO_PEER_RULES, AffinityTerm, PeerRules, SpreadRule
from gangline.model.selectors import LabelSelector, PodSelector, Requirement, Selector

_NO_TERMS = PodAffinity()


def peer_rules(spec: PodSpec, metadata: Metadata) -> PeerRules:
    near = (spec.affinity and spec.affinity.pod_affinity) or _NO_TERMS
    apart = (spec.affinity and spec.affinity.pod_anti_affinity) or _NO_TERMS
    if near is apart and not spec.topology_spread_constraints:
        return NO_PEER_RULES
    return PeerRules(
        affinity=tuple(_term(term, metadata) for term in near.required),
        anti_affinity=tuple(_term(term, metadata) for term in apart.required),
        preferences=tuple(
            _term(weighted.pod_affinity_term, metadata, sign * weighted.weight)
            for sign, terms in ((1, near.preferred), (-1, apart.preferred))
            for weighted in terms
        ),
        spread=tuple(_spread(each, metadata) for each in spec.topology_spread_constraints),
    )


def _term(term: PodTerm, metadata: Metadata, weight: int = 0) -> AffinityTerm:
    by_label = term.namespace_selector
    listed = term.namespaces if term.namespaces or by_label else (metadata.namespace,)
    added: Selector = ()
    # The API server merges label keys in when it stores the pod, and later labels change nothing.
    if not metadata.resource_version:
        added += _by_own_labels(term.match_label_keys, "In", metadata)
        added += _by_own_labels(term.mismatch_label_keys, "NotIn", metadata)
    pods = PodSelector(
        _selector(term.label_selector, added),
        frozenset(listed),
        by_label.requirements if by_label else None,
    )
    return AffinityTerm(pods, term.topology_key, weight)


def _spread(constraint: SpreadConstraint, metadata: Metadata) -> SpreadRule:
    # Servers before 1.34 do not merge these, so kube-scheduler always adds the current values.
    added = _by_own_labels(constraint.match_label_keys, "In", metadata)
    return SpreadRule(
        PodSelector(_selector(constraint.label_selector, added), frozenset([metadata.namespace])),
        constraint.topology_key,
        constraint.max_skew,
        required=constraint.when_unsatisfiable == "DoNotSchedule",
        min_domains=constraint.min_domains,
        honours_node_affinity=constraint.node_affinity_policy == "Honor",
        honours_taints=constraint.node_taints_policy == "Honor",
    )


def _selector(written: LabelSelector | None, added: Selector) -> Selector | None:
    return None if written is None else tuple(dict.fromkeys(written.requirements + added))


def _by_own_labels(
    keys: tuple[str, ...], operator: Literal["In", "NotIn"], metadata: Metadata
) -> Selector:
    own = metadata.labels
    return tuple(Requirement(key, operator, (own[key],)) for key in keys if key in own)
