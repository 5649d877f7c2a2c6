"""Guesses what people call a rack in this cluster."""

import re
from collections import Counter
from collections.abc import Iterable

from gangline.model.groups import Group
from gangline.plugin import Nodes

HOSTNAME = "kubernetes.io/hostname"

_USUAL_KEYS = (re.compile(r"(^|[/._-])rack([._-]?(id|name))?$"), re.compile(r"(^|[/._-])zone$"))


def rack_key(groups: Iterable[Group], nodes: Nodes) -> str | None:
    """The narrowest key that groups ask for, else a rack label, else a zone label."""
    carriers = label_carriers(nodes)
    asked = {level.key for group in groups for level in group.topology} - {HOSTNAME}
    if known := sorted(asked & carriers.keys()):
        return max(known, key=lambda key: len(nodes.label(key).values))
    for usual in _USUAL_KEYS:
        if found := sorted(key for key in carriers if usual.search(key.lower())):
            return max(found, key=carriers.__getitem__)
    return None


def label_carriers(nodes: Nodes) -> Counter[str]:
    """How many nodes have each label key."""
    return Counter(
        key for row in range(nodes.size) if (node := nodes.get(row)) for key in node.labels
    )
