"""Chooses the node label by which a report groups the nodes."""

import re
from collections import Counter
from collections.abc import Iterable

from gangline.model.groups import Group
from gangline.state.nodes import NodeTable

_HOSTNAME = "kubernetes.io/hostname"
_USUAL_KEYS = (re.compile(r"(^|[/._-])rack([._-]?(id|name))?$"), re.compile(r"(^|[/._-])zone$"))


def rack_key(groups: Iterable[Group], nodes: NodeTable) -> str | None:
    """The narrowest key that groups ask for, else a rack label, else a zone label."""
    carriers = Counter(
        key for row in range(nodes.size) if (node := nodes.get(row)) for key in node.labels
    )
    asked = {level.key for group in groups for level in group.topology} - {_HOSTNAME}
    if known := sorted(asked & carriers.keys()):
        return max(known, key=lambda key: len(nodes.label(key).values))
    for usual in _USUAL_KEYS:
        if found := sorted(key for key in carriers if usual.search(key.lower())):
            return max(found, key=carriers.__getitem__)
    return None


def natural_order(name: str) -> tuple[list[tuple[int, str]], str]:
    """Sorts rack-2 before rack-10."""
    parts = re.split(r"0*([0-9]+)", name)
    return [(len(part) if at % 2 else 0, part) for at, part in enumerate(parts)], name
