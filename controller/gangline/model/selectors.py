"""Selectors of nodes, pods and other labelled objects."""

import re
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

Labels = Mapping[str, str]

_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
LABEL_KEY = (
    rf"(?:(?=[^/]{{,253}}/){_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?"
    r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{,61}[A-Za-z0-9])?"
)

_INTEGER = re.compile(r"[+-]?\d{1,19}", re.ASCII)


class Requirement(Struct, frozen=True, order=True):
    """One test of one label."""

    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        """Whether a label with this value passes. None stands for a missing label."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        if value is None or len(self.values) != 1:
            return False
        if not (_INTEGER.fullmatch(value) and _INTEGER.fullmatch(self.values[0])):
            return False
        difference = int(value) - int(self.values[0])
        return difference > 0 if self.operator == "Gt" else difference < 0


Selector = tuple[Requirement, ...]
"""Requirements that must all hold. The empty selector matches everything."""


def selects(selector: Selector, labels: Labels) -> bool:
    return all(requirement.accepts(labels.get(requirement.key)) for requirement in selector)


def equal_to(labels: Labels) -> Selector:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items()))


class LabelSelector(Struct, frozen=True, rename="camel"):
    """A label selector as it is written in an API object."""

    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    @property
    def requirements(self) -> Selector:
        return equal_to(self.match_labels) + self.match_expressions


class NodeTerm(Struct, frozen=True, rename="camel"):
    """Requirements on a node that must all hold. An empty term matches no node."""

    match_expressions: Selector = ()
    match_fields: Selector = ()


class NodeSelector(Struct, frozen=True, rename="camel"):
    """Matches the nodes that match any of its terms."""

    node_selector_terms: tuple[NodeTerm, ...] = ()


class PodSelector(Struct, frozen=True, cache_hash=True):
    """Pods with certain labels, in certain namespaces."""

    labels: Selector | None
    """None matches no pod."""
    namespaces: frozenset[str]
    namespace_labels: Selector | None = None
    """Further namespaces, by their labels."""

    def matches(self, labels: Labels, namespace: str, namespace_labels: Labels) -> bool:
        within = namespace in self.namespaces or (
            self.namespace_labels is not None and selects(self.namespace_labels, namespace_labels)
        )
        return within and self.labels is not None and selects(self.labels, labels)

    @property
    def anchors(self) -> list[Requirement]:
        """The requirements that a pod have a label, by which matching pods can be looked up."""
        return [each for each in self.labels or () if each.operator in ("In", "Exists")]
