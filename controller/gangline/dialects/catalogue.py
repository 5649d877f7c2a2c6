"""Every kind that the engine itself reads."""

from typing import Any

from gangline.dialects.cluster import NAMESPACES, NODES, PRIORITY_CLASSES
from gangline.dialects.foreign import FOREIGN_READERS
from gangline.dialects.jobs import JOBS
from gangline.dialects.kai import KAI_POD_GROUPS
from gangline.dialects.podgroups import COMPOSITE_POD_GROUPS, NATIVE_READERS, POD_GROUPS
from gangline.dialects.pods import PODS
from gangline.dialects.queues import QUEUES
from gangline.dialects.resource_quotas import RESOURCE_QUOTAS
from gangline.dialects.sets import SET_READERS
from gangline.dialects.wire import Reader

ESSENTIAL: tuple[Reader[Any], ...] = (
    NAMESPACES,
    PRIORITY_CLASSES,
    NODES,
    POD_GROUPS,
    COMPOSITE_POD_GROUPS,
    JOBS,
    PODS,
)
# These are read where the cluster serves them and we may.
OPTIONAL: tuple[Reader[Any], ...] = (
    QUEUES,
    RESOURCE_QUOTAS,
    *NATIVE_READERS,
    *FOREIGN_READERS,
    KAI_POD_GROUPS,
    *SET_READERS,
)
READERS = ESSENTIAL + OPTIONAL
