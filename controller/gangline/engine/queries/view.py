"""All that code outside the engine may know of its state. Asking never leads to a decision."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from gangline.config import Config
from gangline.engine.cache.membership import membership_of
from gangline.engine.cache.resource_quotas import refusal
from gangline.engine.cycle.setting import CycleContext
from gangline.engine.decisions import Reason, Resumption, Suspension, Waiting
from gangline.engine.framework.devices import device_amounts, device_counts
from gangline.engine.jobs.resource_quotas import tie_breaks
from gangline.engine.jobs.suspension import may_suspend, resumptions, suspensions_for
from gangline.engine.precedence.order import QueuedGroup as QueuedGroup
from gangline.engine.precedence.order import position
from gangline.engine.queries.accelerators import AcceleratorUse, accelerator_use
from gangline.engine.queries.holders import workload_name
from gangline.engine.queries.obstacles import Obstacles, obstacles
from gangline.engine.queries.outlook import Outlook, outlook
from gangline.engine.queries.queues import queue_reports
from gangline.engine.queries.restraints import capped_priority
from gangline.engine.queries.status import Report, report
from gangline.engine.recovery.notices import warnings
from gangline.engine.recovery.parts import short_parts
from gangline.engine.recovery.tracker import Recovery
from gangline.engine.scheduling_queue.enqueue import queued_group_for
from gangline.engine.scheduling_queue.queue import SchedulingQueue
from gangline.model.groups import Group, GroupKey
from gangline.model.pods import Pod
from gangline.model.queues import QueueReport, TeamQueue
from gangline.plugin import Cluster, DeviceCount
from gangline.state.groups import Groups


class Statistics(NamedTuple):
    waiting: Counter[Reason | None]
    """The groups in the scheduling queue, by reason. Those with no verdict count under None."""
    oldest_since: float
    half_started: int
    degraded: int
    unreleasable: int
    holds: int
    held_nodes: int
    nominated_pods: int
    reclaims: Mapping[str, int]
    """The pods that reclaim has evicted, or has been kept from evicting, by which it was."""


class SchedulerView:
    def __init__(self, context: CycleContext, queue: SchedulingQueue, recovery: Recovery) -> None:
        cache = context.cache
        self.config: Config = context.config
        self.cluster: Cluster = cache.cluster
        self.groups: Groups = cache.groups
        self.pods: Mapping[str, Pod] = cache.pods
        self.assumed: Mapping[str, str] = cache.assumed
        """The node of each pod whose bind the watch has not shown yet."""
        self.nominated: Collection[str] = cache.reservations.nominees.keys()
        self.queued: Collection[GroupKey] = queue.entries.keys()
        self.known_resources: Collection[str] = cache.dialects
        """The API resources that have been read in full."""
        self.partly_elsewhere: Collection[GroupKey] = cache.elsewhere.keys()
        """The groups that have members on nodes outside our pool."""
        self.tainted: Collection[str] = cache.tainted
        """The nodes that have our taint."""
        self.queues: Mapping[str, TeamQueue] = cache.queues
        self.unreachable: Collection[str] = cache.unreachable
        self.owns = cache.owns
        self.serves = cache.serves
        self.is_placed = cache.is_placed
        self._cache = cache
        self._queue = queue
        self._recovery = recovery
        self._context = context
        self._evaluator = context.evaluator
        self._sharing = context.sharing

    def devices(self) -> list[DeviceCount]:
        return device_counts(self._evaluator.plugins.device_counts, self.cluster)

    def accelerators(self) -> list[AcceleratorUse]:
        return accelerator_use(self._cache, self._evaluator.plugins)

    def devices_in(self, claim: str, resources: Collection[str]) -> Mapping[str, float]:
        calls = self._evaluator.plugins.claim_devices
        return device_amounts(calls, claim, resources, self.cluster.nodes)

    def verdict(self, root: GroupKey) -> Waiting | None:
        """Why the tree's last cycle left it waiting."""
        entry = self._queue.entries.get(root)
        return entry.waiting if entry else None

    def status(self, root: GroupKey) -> Report:
        entry, recovery = self._queue.entries.get(root), self._recovery.gangs.get(root)
        return report(root, self._cache, entry, recovery, self.config.adopt_empty_groups_of)

    def warnings(self, group: Group) -> Iterator[tuple[str, str]]:
        """The reasons and messages of the Events that its recovery calls for."""
        gang = self._recovery.gangs.get(self.groups.lineage(group.key).root)
        # The pods of a suspended Job leave one by one, which is no sign of trouble.
        yield from warnings(None if group.suspended else gang, group)
        if group.foreign_queue not in ("", "default", *self.queues):
            yield "FieldIgnored", "Gangline does not honour spec.queue, as there is no such Queue"

    def misleading(self, root: GroupKey) -> Iterable[tuple[Pod, str]]:
        """Pods that a successor would take as evidence against completed attempts, with the ids."""
        gang = self._recovery.gangs.get(root)
        return gang.evidence.unrecorded_excuses() if gang else ()

    def obstacles(self, root: GroupKey, now: float) -> Obstacles:
        entry = self._queue.entries.get(root)
        if entry is None:
            return Obstacles()
        found = obstacles(self._sharing.current(entry.queued), self._context, now)
        # Such a verdict says itself that the group has evicted, or why it does not yet.
        if (verdict := entry.waiting) and (
            verdict.nominated or verdict.restraint or verdict.setback
        ):
            found.preemption = ""
        return found

    def outlook(self, root: GroupKey) -> Outlook | None:
        """None unless a part of the tree runs below its minimum."""
        return outlook(root, self._recovery.gangs.get(root), self._cache)

    def workload_name(self, root: GroupKey) -> str:
        return workload_name(root, self._cache)

    def capped_priority(self, queued: QueuedGroup) -> str:
        """A sentence, if the group states a higher priority than it competes at."""
        return capped_priority(queued, self._cache)

    @property
    def has_resource_quotas(self) -> bool:
        return bool(self._cache.resource_quotas)

    def incomplete(self) -> list[GroupKey]:
        """The groups that wait for members."""
        entries = self._queue.entries.values()
        return [
            x.key for x in entries if x.waiting and x.waiting.reason is Reason.WAITING_FOR_MEMBERS
        ]

    def refusal_to_create(self, missing: Sequence[Pod], existing: Sequence[Pod]) -> str:
        """Why a ResourceQuota has no room for the `missing` pods, or the empty string."""
        for each in self._cache.resource_quotas.of(missing[0].namespace) if missing else ():
            counted = each._replace(used=each.taken_by(existing)) if each.used is None else each
            if counted.refuses(missing):
                return refusal(counted, missing)
        return ""

    def suspensions_for(self, pods: Sequence[Pod]) -> list[Suspension]:
        """The owners to suspend in place of deleting these pods."""
        return suspensions_for(pods, self._cache)

    def tie_breaks(self) -> list[Suspension]:
        """The owners to suspend because they share a ResourceQuota with an earlier gang."""
        cache = self._cache
        return (
            list(tie_breaks(self.incomplete(), cache, may_suspend)) if cache.resource_quotas else []
        )

    def resumptions(self, now: float) -> list[Resumption]:
        return list(resumptions(self._cache, now))

    def nominated_nodes(self) -> set[str]:
        """The nodes for which our own pods are nominated, until the watch shows their binds."""
        nominations, pods = self._cache.reservations.nominations.values(), self.pods
        seats = (seat for each in nominations for seat in each.seats.items())
        waiting = {node for key, node in seats if key in pods and self.owns(pods[key])}
        waiting.update(
            node for x in nominations if x.for_followers and x.evicted_for for node in x.nodes
        )
        return waiting | {node for key, node in self.assumed.items() if pods[key].nominated_node}

    def in_order(self) -> list[QueuedGroup]:
        """The waiting groups, whether or not they have had a cycle yet."""
        cache, plugins = self._cache, self._evaluator.plugins
        roots = dict.fromkeys(self.groups.root_of(self.pods[key]) for key in cache.arrivals)
        waiting = filter(None, (queued_group_for(x, cache, plugins, self._sharing) for x in roots))
        return sorted(waiting, key=lambda each: (each.rank, position(each)))

    def queue_reports(self, now: float) -> list[QueueReport]:
        self._cache.follow_provided()
        self._sharing.advance(now)
        books = self._sharing.catch_up()
        return queue_reports(books, self._cache, self._sharing.now) if books else []

    def queue_of(self, root: GroupKey) -> str:
        """The name of the queue that a tree is charged to, or the empty string."""
        if (books := self._sharing.catch_up()) is None:
            return ""
        lone = [pod] if root.lone and (pod := self.pods.get(str(root))) else []
        account, _ = books.ledger.queue_of(root, lone or list(self.groups.members_under(root)))
        return account.queue.name

    def fewest_pods(self, root: GroupKey) -> int | None:
        """How many pods the tree needs to start. None if it is missing or is no tree."""
        if (group := self.groups.get(root)) is None or self.groups.lineage(root).problem:
            return None
        return membership_of(group, self._cache.cluster).fewest

    def below_minimum(self) -> Iterator[Pod]:
        """The members of the gangs that hold nodes and run below their minimum."""
        groups = self.groups
        roots = {groups.root_of(pod) for pod in self.pods.values() if pod.groups and pod.holds_room}
        for group in filter(None, map(groups.get, roots)):
            for part in short_parts(group, self._cache):
                yield from part.members.values()

    def statistics(self) -> Statistics:
        entries, gangs = self._queue.entries.values(), self._recovery.gangs.values()
        holds = self._cache.reservations.holds.values()
        return Statistics(
            Counter(entry.waiting.reason if entry.waiting else None for entry in entries),
            oldest_since=min((entry.queued.since for entry in entries), default=math.inf),
            half_started=sum(gang.half_started is not None for gang in gangs),
            degraded=sum(x.short_since < math.inf and x.half_started is None for x in gangs),
            unreleasable=sum(bool(gang.obstacle) for gang in gangs),
            holds=len(holds),
            held_nodes=len({node for hold in holds for node in hold.nodes}),
            nominated_pods=len(self.nominated),
            reclaims=self._sharing.brake.pods,
        )
