"""Pods, and the shapes that let equal pods share the work of scheduling."""

import math
import re
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from gangline.model.attempts import HALF_STARTED, Attempt, ReleaseMark
from gangline.model.device_claims import NO_DEVICES, DeviceClaim, PodDevices
from gangline.model.groups import Condition, GroupKey
from gangline.model.nodes import Toleration
from gangline.model.selectors import NodeSelector, NodeTerm, PodSelector, Selector

DEFAULT_SCHEDULER = "default-scheduler"
COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
# The API server ends a generated name with five of these characters, which are no rank.
_GENERATED_NAME = re.compile(r"-(?!\d{5})[bcdfghjklmnpqrstvwxz2456789]{5}$")


class HostPort(NamedTuple):
    protocol: str
    port: int
    address: str
    """Empty for every address of the node."""


class NodePreference(Struct, frozen=True):
    weight: int
    preference: NodeTerm = NodeTerm()


class Shape(Struct, frozen=True, cache_hash=True):
    """What a pod asks of a node, whatever other pods are near it. Equal shapes share caches."""

    requests: tuple[tuple[str, int], ...]
    """Sorted by resource, `pods` included. CPU in millicores, everything else in whole units."""
    node_labels: Selector = ()
    node_affinity: NodeSelector | None = None
    node_preferences: tuple[NodePreference, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    host_ports: tuple[HostPort, ...] = ()
    node_features: tuple[str, ...] = ()
    """Those that a node must declare."""

    def request(self, resource: str) -> int:
        return next((amount for name, amount in self.requests if name == resource), 0)


class AffinityTerm(Struct, frozen=True, cache_hash=True):
    pods: PodSelector
    topology_key: str
    weight: int = 0
    """For a preference: positive attracts, negative repels."""


class SpreadRule(Struct, frozen=True):
    pods: PodSelector
    topology_key: str
    max_skew: int
    required: bool
    min_domains: int = 1
    honours_node_affinity: bool = True
    honours_taints: bool = False


class PeerRules(Struct, frozen=True, cache_hash=True):
    """What a pod asks of the pods around it."""

    affinity: tuple[AffinityTerm, ...] = ()
    anti_affinity: tuple[AffinityTerm, ...] = ()
    preferences: tuple[AffinityTerm, ...] = ()
    spread: tuple[SpreadRule, ...] = ()


NO_PEER_RULES = PeerRules()


class Volume(Struct, frozen=True):
    """A volume that matters to scheduling."""

    source: str
    """The field of the pod's volume: `persistentVolumeClaim`, `ephemeral`, `iscsi` and so on."""
    claim: str = ""


class Owner(Struct, frozen=True):
    kind: str = ""
    name: str = ""
    uid: str = ""


class Pod(Struct, frozen=True, kw_only=True, gc=False):
    key: str
    """NAMESPACE/NAME."""
    namespace: str
    name: str
    uid: str
    version: str
    created: float
    """Seconds since the epoch, like every time in the model. Infinite if it is not known."""
    labels: dict[str, str]
    annotations: dict[str, str]
    shape: Shape
    owner: Owner | None = None
    """Its controller."""
    scheduler: str = ""
    node: str = ""
    nominated_node: str = ""
    phase: Literal["Active", "Succeeded", "Failed"] = "Active"
    running: bool = False
    ready: bool = False
    """Whether it has started and is not known to be unready, so that a budget counts it."""
    terminating: bool = False
    gated: bool = False
    priority: int = 0
    may_preempt: bool = True
    groups: tuple[GroupKey, ...] = ()
    """The groups that its link could mean, best match first. Empty for a lone pod."""
    other_links: tuple[GroupKey, ...] = ()
    """The links that apply instead, if the group that it names was made by a controller."""
    declared_minimum: int = 0
    """The minimum of a group that has no object, and that only its pods declare."""
    role: str = ""
    peers: PeerRules = NO_PEER_RULES
    volumes: tuple[Volume, ...] = ()
    claims: tuple[DeviceClaim, ...] = ()
    devices: PodDevices = NO_DEVICES
    rules: frozenset[str] = frozenset()
    """The kinds of hard rule it has. It stays pending unless a plugin evaluates each."""
    scheduled: Condition | None = None
    """Its PodScheduled condition, while it has no node."""
    bound_at: float = math.inf
    """When the API server took its Binding."""
    started: float = math.inf
    time_limit: float = math.inf
    """The seconds within which it is gone once it has started: its deadline and grace period."""
    grace_seconds: int = 30
    leaves_at: float = math.inf
    """When its grace period ends, if it is terminating."""
    preempted_at: float = math.inf
    """When a scheduler marked it as a victim."""
    attempt: Attempt | None = None
    """The attempt that bound it."""
    rejected: bool = False
    """Its kubelet refused to admit it."""
    released: ReleaseMark | None = None
    part_of_node: bool = False
    """A DaemonSet's pod or a mirror pod, which would come straight back if it were evicted."""
    problem: str = ""
    """Why it could not be read in full."""

    @property
    def holds_room(self) -> bool:
        return bool(self.node) and self.phase == "Active"

    @property
    def live(self) -> bool:
        return self.phase == "Active" and not self.terminating

    @property
    def unbound(self) -> bool:
        return not self.node and self.live

    @property
    def failed_to_start(self) -> bool:
        """Whether it got a node in vain: it was rejected there, or its gang never ran whole."""
        return self.rejected or bool(self.released and self.released.reason == HALF_STARTED)

    @property
    def rank(self) -> int:
        """Its Job completion index, else the number that ends its name, else -1."""
        text = self.annotations.get(COMPLETION_INDEX) or self.labels.get(COMPLETION_INDEX)
        if not (text or _GENERATED_NAME.search(self.name)):
            text = self.name[len(self.name.rstrip("0123456789")) :]
        return int(text) if text and text.isdecimal() and len(text) < 10 else -1

    def needs_the_same_as(self, other: "Pod") -> bool:
        """Whether this is the same pod with the same effect on a node and on its neighbours."""
        return (
            self.uid == other.uid
            and self.shape == other.shape
            and self.terminating == other.terminating
            and self.labels == other.labels
            and self.peers == other.peers
            and self.claims == other.claims
        )

    def can_be_bound_as(self, planned: "Pod") -> bool:
        """A group's claim may be named in a pod's status only after the pod has been placed."""
        claims = zip(planned.claims, self.claims, strict=False)
        named = tuple(now if then.claim == "" else then for then, now in claims)
        return self.needs_the_same_as(replace(planned, claims=named) if named else planned)
