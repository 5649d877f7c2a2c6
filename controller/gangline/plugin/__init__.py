"""The plugin API: everything that a plugin may import. `hooks.py` is the reference.

`Pod`, `Group` and the other records are the engine's own, and have more members than a plugin may
rely on. Those in docs/public-surface.txt are public. The rest, and the submodules, are private.
"""

from gangline.model import rules
from gangline.model.device_claims import ContainerDevices, DeviceClaim
from gangline.model.groups import Group, GroupKey, TopologyLevel
from gangline.model.kinds import Kind
from gangline.model.nodes import Node, Taint, Toleration
from gangline.model.pods import (
    AffinityTerm,
    HostPort,
    NodePreference,
    PeerRules,
    Pod,
    Shape,
    SpreadRule,
    Volume,
)
from gangline.model.quantity import Quantity, parse_quantity
from gangline.model.selectors import (
    LabelSelector,
    NodeSelector,
    NodeTerm,
    PodSelector,
    Requirement,
    Selector,
    selects,
)
from gangline.plugin.hooks import Plugin, hook
from gangline.plugin.indexes import SelectorIndex, Tally
from gangline.plugin.preemption import Aim, EvictionPolicy, Highest, Overruns, Total, Victims
from gangline.plugin.values import (
    Apart,
    Bools,
    Candidates,
    Counted,
    Demand,
    DeviceCount,
    Domains,
    Finding,
    Floats,
    HoldBack,
    Ints,
    Mask,
    Metric,
    Near,
    Poller,
    Queued,
    Refusal,
    Relation,
    Slope,
    Spread,
    Watch,
    Write,
)
from gangline.plugin.views import Cluster, Label, Nodes

__all__ = [
    "AffinityTerm",
    "Aim",
    "Apart",
    "Bools",
    "Candidates",
    "Cluster",
    "ContainerDevices",
    "Counted",
    "Demand",
    "DeviceClaim",
    "DeviceCount",
    "Domains",
    "EvictionPolicy",
    "Finding",
    "Floats",
    "Group",
    "GroupKey",
    "Highest",
    "HoldBack",
    "HostPort",
    "Ints",
    "Kind",
    "Label",
    "LabelSelector",
    "Mask",
    "Metric",
    "Near",
    "Node",
    "NodePreference",
    "NodeSelector",
    "NodeTerm",
    "Nodes",
    "Overruns",
    "PeerRules",
    "Plugin",
    "Pod",
    "PodSelector",
    "Poller",
    "Quantity",
    "Queued",
    "Refusal",
    "Relation",
    "Requirement",
    "Selector",
    "SelectorIndex",
    "Shape",
    "Slope",
    "Spread",
    "SpreadRule",
    "Taint",
    "Tally",
    "Toleration",
    "TopologyLevel",
    "Total",
    "Victims",
    "Volume",
    "Watch",
    "Write",
    "hook",
    "parse_quantity",
    "rules",
    "selects",
]
