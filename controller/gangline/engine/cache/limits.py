"""How large a group may be. The limits bound the work and the memory of one cycle."""

from collections.abc import Collection, Iterable, Iterator

from gangline.model.pods import NO_PEER_RULES, PeerRules, Pod, Shape
from gangline.model.selectors import Requirement

MAX_GROUPS = 2048
MAX_HOST_PORTS = 2048
_MAX_SHAPES = 1024
_MAX_TERMS = 8192
_MAX_TERMS_PER_POD = 100
_MAX_ENTRIES_PER_POD = 4096
_MAX_RESOURCES_PER_POD = 64


def exceeded_limit(pods: Collection[Pod]) -> str:
    """Which limit the waiting members of a tree are past, or the empty string."""
    for count, limit, what in _measures(pods):
        if count > limit:
            return past_limit(count, limit, what)
    return ""


def past_limit(count: int, limit: int, what: str) -> str:
    return f"has {count:,} {what}, and Gangline's limit is {limit:,}"


def _measures(pods: Collection[Pod]) -> Iterator[tuple[int, int, str]]:
    shapes, rules = {pod.shape for pod in pods}, {pod.peers for pod in pods} - {NO_PEER_RULES}
    yield len(shapes), _MAX_SHAPES, "distinct shapes of pod"
    yield sum([len(each.host_ports) for each in shapes]), MAX_HOST_PORTS, "host ports"
    for shape in shapes:
        yield len(shape.requests), _MAX_RESOURCES_PER_POD, "kinds of resource in one pod"
        entries = _node_entries(shape)
        yield entries, _MAX_ENTRIES_PER_POD, "node selector entries and tolerations in one pod"
    yield sum(map(_terms, rules)), _MAX_TERMS, "affinity and spread terms"
    for peers in rules:
        yield _terms(peers), _MAX_TERMS_PER_POD, "affinity and spread terms in one pod"
        yield _pod_entries(peers), _MAX_ENTRIES_PER_POD, "pod selector entries in one pod"


def _terms(peers: PeerRules) -> int:
    return sum(map(len, (peers.affinity, peers.anti_affinity, peers.preferences, peers.spread)))


def _node_entries(shape: Shape) -> int:
    """Values are left out: a list of thousands of node names is real, and costs little."""
    entries = len(shape.node_labels) + len(shape.tolerations)
    terms = [each.preference for each in shape.node_preferences]
    for term in (*terms, *(shape.node_affinity.node_selector_terms if shape.node_affinity else ())):
        entries += max(1, len(term.match_expressions) + len(term.match_fields))
    return entries


def _pod_entries(peers: PeerRules) -> int:
    selectors = [term.pods for term in peers.affinity + peers.anti_affinity + peers.preferences]
    selectors += [rule.pods for rule in peers.spread]
    return sum(_entries(x.labels or ()) + _entries(x.namespace_labels or ()) for x in selectors)


def _entries(requirements: Iterable[Requirement]) -> int:
    return sum([1 + len(each.values) for each in requirements])
