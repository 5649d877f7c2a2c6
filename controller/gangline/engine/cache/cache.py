"""Applies the changes of API objects to the state, and publishes what each one means."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import count
from typing import Any

from cachetools import LRUCache
from msgspec.structs import replace

from gangline.config import Config
from gangline.engine.cache.defaults import with_defaults
from gangline.engine.cache.made_groups import MadeGroups, combined
from gangline.engine.cache.provided import ProvidedResources
from gangline.engine.cache.refusals import Refusals
from gangline.engine.cache.reservations import Reservation, Reservations
from gangline.engine.cache.resource_quotas import ResourceQuotas
from gangline.engine.decisions import Plan
from gangline.engine.events import (
    AssumedPodChanged,
    ClusterChanged,
    Events,
    GroupChanged,
    PodsPlaced,
    QueuesChanged,
    ResourceQuotaChanged,
    RoomFreed,
    RunningChanged,
    StatusChanged,
    VictimAppeared,
    VictimMarked,
)
from gangline.engine.framework.registry import Plugins
from gangline.engine.precedence.priority import Priorities
from gangline.engine.precedence.victim_scope import differ_as_victims
from gangline.model.attempts import EVICTIONS, MOVABLE
from gangline.model.groups import Group, GroupKey, GroupStatus
from gangline.model.kinds import (
    JOB,
    JOB_SET,
    NAMESPACE,
    NODE,
    POD,
    PRIORITY_CLASS,
    QUEUE,
    RESOURCE_QUOTA,
    STATEFUL_SET,
    Kind,
)
from gangline.model.nodes import Node, nominated_taint
from gangline.model.pods import Pod
from gangline.model.priority import PriorityClass
from gangline.model.queues import TeamQueue
from gangline.state.cluster import ClusterState
from gangline.state.trial import Trial

_REMEMBERED_REJECTIONS = 1024
_FEW_NODES = 2


class Cache:
    def __init__(
        self, config: Config, names: Collection[str] | None, plugins: Plugins, events: Events
    ) -> None:
        self.events = events
        self.cluster = ClusterState(plugins.pods_moved)
        self.groups = self.cluster.groups
        self.pods = self.cluster.seen
        self.priorities = Priorities(config.priorities, self.groups)
        self.reservations = Reservations(config.holds, events)
        self.refusals = Refusals()
        self.provided = ProvidedResources(plugins, self.cluster.nodes)
        self.queues: dict[str, TeamQueue] = {}
        self.resource_quotas = ResourceQuotas()
        self.suspendable = {JOB, JOB_SET} if config.jobs.suspend else set()
        """The kinds that we may suspend."""
        self.unreachable: set[str] = set()
        self.tainted: set[str] = set()
        """The nodes that have our own taint. The engine sees them without it."""
        self._taint = nominated_taint(config.scheduler_names[0])
        self.assumed: dict[str, str] = {}
        """The node of each pod whose bind the watch has not shown yet."""
        self.evicting: dict[str, float] = {}
        """By uid: our victims that the watch does not show as terminating yet, and until when."""
        self.rejected: LRUCache[str, Pod] = LRUCache(_REMEMBERED_REJECTIONS)
        """By its controller's uid, the last pod that evicted and then failed to start."""
        self.marked: set[str] = set()
        """The pods on nodes that are marked as preempted."""
        self.arrivals: dict[str, int] = {}
        """The waiting pods, each with its place in the order in which they were first seen."""
        self.dialects: set[str] = set()
        """The API resources that have been read in full."""
        self.doubtful: set[str] = set()
        """The API resources of which what is known may be stale or partial."""
        self.elsewhere: Counter[GroupKey] = Counter()
        """How many members each group has on nodes outside our pool."""
        self.ordered_sets: set[str] = set()
        """The StatefulSets that create a pod only once the one before it is ready."""
        self._defined: dict[tuple[str, str], tuple[GroupKey, ...]] = {}
        self.config = config
        self._made = MadeGroups()
        self._names = names
        self._plugins = plugins
        self._publish = events.publish
        self._arrival = count()

    def owns(self, pod: Pod) -> bool:
        return self._names is None or pod.scheduler in self._names

    def serves(self, scheduler_name: str) -> bool:
        return self._names is None or scheduler_name in self._names

    @property
    def many_nodes_failed(self) -> bool:
        """Then the fault may be the network's, and their pods may be running well."""
        failed, share = len(self.unreachable), self.config.moves.max_unreachable_share
        return failed > _FEW_NODES and failed > share * int(self.cluster.nodes.present.sum())

    def observe(self, kind: Kind, key: str, value: Any) -> None:
        """The object is now `value`, or None if it is gone."""
        if kind is POD:
            self._set_pod(key, value)
        elif kind is NODE:
            self._set_node(key, value)
        elif kind is NAMESPACE:
            self.cluster.set_namespace(key, value)
            self._publish(ClusterChanged())
            if any(each.spec.namespace_selector for each in self.queues.values()):
                self._publish(QueuesChanged())
        elif kind is QUEUE:
            self._set_queue(key, value)
        elif kind is RESOURCE_QUOTA:
            namespace, _, name = key.partition("/")
            self.resource_quotas.set(namespace, name, value)
            self._publish(ResourceQuotaChanged(namespace))
        elif kind is STATEFUL_SET:
            self._set_ordered(key, bool(value and value.ordered))
            self._set_groups(kind, key, value and value.gangs)
        elif kind is PRIORITY_CLASS:
            self._set_priority_class(key, value)
        else:
            self._set_groups(kind, key, value)

    def follow_provided(self) -> None:
        """Bring the nodes up to date with what plugins provide on them."""
        if sum([self.cluster.set_node(x.name, x) for x in self.provided.changed_nodes()]):
            self._publish(ClusterChanged())

    def set_dialect(self, resource: str, known: bool) -> None:
        """The message of a pod that waits for its group says whether that kind could be read."""
        if known == (resource in self.dialects):
            return
        self.dialects ^= {resource}
        for pod in map(self.pods.__getitem__, self.arrivals):
            if pod.groups and pod.groups[-1].dialect == resource:
                self._publish(GroupChanged(self.groups.root_of(pod)))

    def set_doubtful(self, resource: str, doubtful: bool) -> None:
        if doubtful:
            self.doubtful.add(resource)
        else:
            self.doubtful.discard(resource)
        if resource == QUEUE.resource:
            self._publish(QueuesChanged())
        linked = [pod for pod in self.pods.values() for x in pod.groups if x.dialect == resource]
        for pod in linked:
            self._publish(RunningChanged(pod.key))
        defined = (group.key for group in self.groups.all() if group.key.dialect == resource)
        for key in dict.fromkeys([*map(self.groups.key_of, linked), *defined]):
            self._tree_changed(key, status_only=False)

    def dialects_over(self, pod: Pod) -> set[str]:
        """The resources that could say to which group a pod belongs, and how it may be evicted."""
        return {self.groups.root_of(pod).dialect, *[key.dialect for key in pod.groups]}

    def assume(self, plan: Plan) -> None:
        """The trial that was committed has already put the plan's pods on their nodes."""
        self.assumed.update([(pod.key, node) for pod, node in plan.placements])
        self._publish(RunningChanged(plan.group.key))
        self._publish(PodsPlaced(by_plan=True))

    def forget(self, pod: Pod) -> None:
        """The pod's bind has not happened, and never will."""
        current = self.pods.get(pod.key)
        if current and current.uid == pod.uid and self.assumed.pop(pod.key, None):
            self._plugins.unreserve(current)
            self._place(pod.key, current, "")
            self._publish(RunningChanged(pod.key))

    def count_elsewhere(self, groups: Iterable[GroupKey], change: int) -> None:
        for key in groups:
            self.elsewhere[key] += change
            if not self.elsewhere[key]:
                del self.elsewhere[key]
            self._tree_changed(key, status_only=True)

    def is_placed(self, pod: Pod) -> bool:
        placed = self.cluster.placed.get(pod.key)
        return placed is not None and placed[0].uid == pod.uid

    def set_evicting(self, pod: Pod, until: float | None) -> None:
        if until is None:
            self.evicting.pop(pod.uid, None)
        else:
            self.evicting[pod.uid] = until
        self._publish(RunningChanged(pod.key))

    def spare(self, victim: Pod) -> None:
        """It will not be evicted after all, so it is a victim for others again."""
        self.set_evicting(victim, None)
        self._publish(VictimAppeared(victim))
        self._publish(GroupChanged(self.groups.root_of(victim)))

    def seated(self, reservations: Iterable[Reservation]) -> dict[str, tuple[Pod, int]]:
        """The pods for which these reservations still keep room, each with its node's row."""
        seats: dict[str, tuple[Pod, int]] = {}
        for each in reservations:
            for key, node in each.seats.items():
                pod = each.stand_ins.get(key) or self.pods.get(key)
                row = self.cluster.nodes.row(node)
                if pod and pod.unbound and row is not None and key not in self.cluster.placed:
                    seats[key] = pod, row
        return seats

    def fill_seats(self, trial: Trial, reservations: Iterable[Reservation]) -> int:
        """Put the pods of these reservations on their nodes. Returns how many nodes that takes."""
        seats = self.seated(reservations)
        rows = [row for _, row in seats.values()]
        if rows:
            trial.add([pod for pod, _ in seats.values()], rows)
        return len(set(rows))

    def _set_node(self, name: str, node: Node | None) -> None:
        self.tainted.discard(name)
        if node and self._taint in node.taints:
            self.tainted.add(name)
            node = replace(node, taints=tuple(x for x in node.taints if x != self._taint))
        row = self.cluster.nodes.row(name)
        if flipped := (name in self.unreachable) != bool(node and node.unreachable):
            self.unreachable ^= {name}
        if row is not None and (flipped or (node is None) != (self.cluster.nodes.get(row) is None)):
            for pod in self.cluster.pods_on(row):
                self._publish(GroupChanged(self.groups.root_of(pod)))
        if self.cluster.set_node(name, node and self.provided.applied_to(node)):
            self._publish(ClusterChanged())

    def _set_pod(self, key: str, pod: Pod | None) -> None:
        old = self.pods.get(key)
        if old and pod and old.uid != pod.uid:
            self._set_pod(key, None)
            old = None
        if (changed := old or pod) and not (old and pod):
            self.provided.count(changed, -1 if old else 1)
        if old and pod and pod.rejected and (old.running or old.phase == "Failed"):
            # A kubelet that restarts can reject a pod that it has been running.
            pod = replace(pod, rejected=old.rejected)
        assumed = self.assumed.get(key, "")
        if pod and pod.unbound:
            self.arrivals.setdefault(key, next(self._arrival))
            node = assumed
        else:
            self.arrivals.pop(key, None)
            node = pod.node if pod and pod.holds_room else ""
            if old and self.assumed.pop(key, None):
                self._plugins.unreserve(old)
        if pod:
            self.pods[key] = pod
        else:
            self.pods.pop(key, None)
        self._place(key, pod, node)
        self._follow_preemption(key, old, pod)
        if (old and old.node) or (pod and pod.node):
            self._publish(RunningChanged(key))

        left = self.groups.remove_pod(old) if old else None
        joined = self.groups.add_pod(pod) if pod else None
        same = bool(old and pod and _same_member(old, pod) and pod.node in (old.node, assumed))
        if assumed and pod and pod.node:
            # A bind that we foresaw is no news, unless its node has gone since.
            row = self.cluster.nodes.row(pod.node)
            same = same and row is not None and self.cluster.nodes.get(row) is not None
        if left and left != joined:
            self._tree_changed(left, status_only=same)
        if joined:
            self._tree_changed(joined, status_only=same)
        if assumed and not same:
            self._publish(AssumedPodChanged())

    def _follow_preemption(self, key: str, old: Pod | None, pod: Pod | None) -> None:
        # Our own nominations are read from the pod only once, to take over from a predecessor.
        if not (old and pod and pod.unbound and self.owns(pod)):
            self.reservations.read_nomination(key, pod)
        if old and pod and pod.holds_room and (not old.node or differ_as_victims(old, pod)):
            self._publish(VictimAppeared(pod))
        if pod and pod.owner and EVICTIONS in pod.annotations and pod.failed_to_start:
            self.rejected[pod.owner.uid] = pod
        if old and not (pod and pod.live):
            self.evicting.pop(old.uid, None)
        if pod and pod.holds_room and pod.preempted_at < math.inf:
            self.marked.add(key)
            self._publish(VictimMarked())
        else:
            self.marked.discard(key)

    def _place(self, key: str, pod: Pod | None, node: str) -> None:
        """Count the pod on this node, or on none, in place of wherever it was counted before."""
        cluster = self.cluster
        if placed := cluster.placed.get(key):
            old, row = placed
            if pod and cluster.nodes.names[row] == node and pod.needs_the_same_as(old):
                cluster.refresh(pod, row)
                return
            self._move(old, row, -1)
            cluster.release_if_unused(row)
            self._publish(RoomFreed())
        if pod and node:
            self._move(pod, cluster.row_for(node), 1)
            self._publish(PodsPlaced(by_plan=False))

    def _move(self, pod: Pod, row: int, sign: int) -> None:
        cluster, plugins = self.cluster, self._plugins
        plugins.fault = None
        (cluster.add if sign > 0 else cluster.remove)([pod], [row])
        if plugins.fault or plugins.quarantine:
            plugins.quarantine.pod_moved(pod, cluster.nodes.names[row], sign, plugins.fault)

    def _set_groups(self, kind: Kind, name: str, value: Group | tuple[Group, ...] | None) -> None:
        """One object can define several groups."""
        groups = {
            each.key: with_defaults(each, self.config.defaults)
            for each in ((value,) if isinstance(value, Group) else value or ())
        }
        gone = [key for key in self._defined.pop((kind.resource, name), ()) if key not in groups]
        if groups:
            self._defined[kind.resource, name] = tuple(groups)
        for key, group in (*groups.items(), *((key, None) for key in gone)):
            self._made.replace(self.groups.get(key), group)
            self._set_group(key, group)
            for made in self._made.of(key):
                self._set_group(made.key, made)

    def _set_queue(self, name: str, queue: TeamQueue | None) -> None:
        old = self.queues.pop(name, None)
        if old and queue and queue.spec.problem:
            # What could not be saved of it may be the very namespaces that it had.
            namespaces = old.spec.namespaces | queue.spec.namespaces
            selector = queue.spec.namespace_selector or old.spec.namespace_selector
            spec = replace(queue.spec, namespaces=namespaces, namespace_selector=selector)
            queue = replace(queue, spec=spec)
        if queue:
            self.queues[name] = queue
        if not (old and queue and (old.uid, old.spec) == (queue.uid, queue.spec)):
            self._publish(QueuesChanged())

    def _set_ordered(self, key: str, ordered: bool) -> None:
        if ordered == (key in self.ordered_sets):
            return
        self.ordered_sets ^= {key}
        for pod in map(self.pods.__getitem__, self.arrivals):
            if pod.owner and f"{pod.namespace}/{pod.owner.name}" == key:
                self._publish(GroupChanged(self.groups.root_of(pod)))

    def _set_group(self, key: GroupKey, group: Group | None) -> None:
        old = self.groups.get(key)
        if group and group.made_by:
            owner = None if group.made_by.lone else self.groups.get(group.made_by)
            group = combined(group, owner)
        same = bool(old and group and _spec(old) == _spec(group))
        # The tree that it is in now hears of it too, because the group may be leaving that tree.
        self._tree_changed(key, status_only=same)
        for affected in sorted({key, *self.groups.set_group(key, group, relink=not same)}):
            self._tree_changed(affected, status_only=same)
        for each in (old, group):
            if each and (twin := each.made_for or each.mirror):
                self._publish(StatusChanged(twin))
        if not same:
            # It may have been a root, and be waiting under its own key.
            self._publish(GroupChanged(key))
        if _as_victim(old) != _as_victim(group):
            self._victims_changed(key)
        if _as_owner(old) != _as_owner(group) and (owner := group or old):
            for pod in self.groups.owners.pods_of(owner.object_key):
                self._publish(RunningChanged(pod.key))

    def _set_priority_class(self, name: str, priority_class: PriorityClass | None) -> None:
        if priority_class is None:
            self.priorities.classes.pop(name, None)
        else:
            self.priorities.classes[name] = priority_class
        for group in self.groups.all():
            if group.priority_class == name:
                self._tree_changed(group.key, status_only=False)
                self._victims_changed(group.key)

    def _victims_changed(self, key: GroupKey) -> None:
        for pod in self.groups.members_under(key):
            if pod.holds_room:
                self._publish(VictimAppeared(pod))

    def _tree_changed(self, key: GroupKey, status_only: bool) -> None:
        root = self.groups.lineage(key).root
        self._publish(StatusChanged(root) if status_only else GroupChanged(root))


def _same_member(old: Pod, new: Pod) -> bool:
    return (
        old.phase == new.phase
        and old.gated == new.gated
        and old.released == new.released
        and (old.groups, old.other_links) == (new.groups, new.other_links)
        and old.needs_the_same_as(new)
        # A plugin may read the annotations of a pod that waits.
        and (bool(new.node) or old.annotations == new.annotations)
    )


def _as_victim(group: Group | None) -> object:
    return group and (group.priority, group.priority_class, group.evicted_whole, group.parent)


def _as_owner(group: Group | None) -> object:
    return group and (group.fails_by_one_pod, group.annotations.get(MOVABLE))


def _spec(group: Group) -> Group:
    return replace(group, version="", status=GroupStatus(), finalizers=())
