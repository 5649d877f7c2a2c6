"""Every kind that the engine itself reads."""

from typing import Any

from gangline.dialects.cluster import NAMESPACES, NODES, PRIORITY_CLASSES
from gangline.dialects.podgroups import COMPOSITE_POD_GROUPS, POD_GROUPS
from gangline.dialects.pods import PODS
from gangline.dialects.wire import Reader

READERS: tuple[Reader[Any], ...] = (
    NAMESPACES,
    PRIORITY_CLASSES,
    NODES,
    POD_GROUPS,
    COMPOSITE_POD_GROUPS,
    PODS,
)
