"""Carries out an eviction. Nothing is deleted until everything that could fail has been tried."""

import math
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from gangline.dialects.pod_status import disruption_patch
from gangline.engine.decisions import Eviction, Placement
from gangline.engine.scheduler import Scheduler
from gangline.kube.errors import ApiError, KubeError, is_refusal
from gangline.live.apply.context import ApplyContext
from gangline.live.apply.pod_writes import PodWrites
from gangline.live.apply.suspender import Suspender
from gangline.live.node_taints import set_taint
from gangline.model.groups import Group
from gangline.model.nodes import nominated_taint
from gangline.model.pods import Pod
from gangline.telemetry.logs import get_logger
from gangline.text import counted

T = TypeVar("T")

_STALE = "a watch is broken"

_log = get_logger(__name__)


class _CalledOff(Exception):
    pass


class Evictor:
    def __init__(
        self, eviction: Eviction, scheduler: Scheduler, writes: PodWrites, context: ApplyContext
    ) -> None:
        self.spared = {pod.key: pod for pod in eviction.victims}
        self._eviction = eviction
        self._scheduler = scheduler
        self._writes = writes
        self._context = context
        self._longest_grace = scheduler.config.sharing.max_reclaim_delay_seconds
        self._destinations = {pod.key: node for pod, node in eviction.destinations}
        self._reason = "Moved" if eviction.destinations else "Preempted"
        self._failure = ""
        self._marked: list[Pod] = []

    async def run(self) -> str:
        """Returns what went wrong, or the empty string."""
        eviction, scheduler = self._eviction, self._scheduler
        if plan := eviction.plan:
            await self._until_failure(plan.placements, self._try_bind)
            intended = (
                [x for x in eviction.absent if x.live] if eviction.prepares else eviction.victims
            )
            await self._until_failure(intended, self._try_delete)
            # Nominations come first, so that a scheduler that takes over holds the room too.
            await self._until_failure(plan.placements, self._nominate)
            await self._until_failure([eviction.leader] if eviction.leader else [], self._annotate)
            if scheduler.config.binding.taint_nominated_nodes and not eviction.prepares:
                await self._until_failure(sorted({x.node for x in plan.placements}), self._taint)
        await self._until_failure(eviction.victims, self._mark)
        if not (self._failure or eviction.prepares) and (objection := await self._last_objection()):
            self._fail(f"nothing was evicted, because {objection}")
        if not self._failure:
            await self._take_away()
        # The marks must go, or a successor would finish this as an interrupted eviction.
        await self._writes.for_each(self._needlessly_marked() if plan else [], self._writes.unmark)
        return self._failure

    async def _take_away(self) -> None:
        eviction, view = self._eviction, self._scheduler.view
        owners = {pod.key: view.groups.workload_of(pod) for pod in eviction.victims}
        suspender = Suspender(view, self._writes, self._context)
        why = "so that the eviction of its pods counts as no failure"
        taken = await suspender.take_away(list(self.spared.values()), why)
        for victim in taken:
            del self.spared[victim.key]
            self._context.events.record(victim, self._reason, self._why(victim))
        try:
            if suspender.tried and self.spared:
                self._check_again()
            await self._writes.for_each(list(self.spared.values()), self._delete)
        except _CalledOff as objection:
            self._fail(f"a victim was spared, because {objection}")
        slow = (x for x in taken if x.grace_seconds > self._longest_grace)
        hurried = [*eviction.hurried, *(x for x in slow if x.key in eviction.reclaimed)]
        await self._writes.for_each(hurried, self._hurry)
        self._tell_owners(owners)

    def _tell_owners(self, owners: Mapping[str, Group | None]) -> None:
        evicted: dict[str, tuple[Group, list[Pod]]] = {}
        for pod in self._eviction.victims:
            if pod.key not in self.spared and (owner := owners[pod.key]):
                evicted.setdefault(owner.uid, (owner, []))[1].append(pod)
        for owner, pods in evicted.values():
            message = f"{self._why(pods[0])} ({counted(len(pods), 'pod')} in all)"
            self._context.events.record(owner, self._reason, message, warning=True)

    async def _last_objection(self) -> str:
        eviction, scheduler, review = self._eviction, self._scheduler, None
        if eviction.plan and eviction.plan.heavy:
            review = await self._context.solvers.review(
                eviction.plan.group.key,
                lambda: scheduler.rechecks.review_eviction(eviction, time.time()),
            )
        if not self._context.allow_deciding():
            return _STALE
        return scheduler.rechecks.eviction(eviction, time.time(), review)

    def _needlessly_marked(self) -> list[Pod]:
        """A group that goes whole keeps its marks once one member has been deleted."""
        groups = self._scheduler.view.groups
        whole = groups.victim_of
        if not self.spared:
            return []
        begun = {whole(pod) for pod in self._eviction.victims if pod.key not in self.spared} - {
            None
        }
        return [pod for pod in self._marked if pod.key in self.spared and whole(pod) not in begun]

    async def _until_failure(
        self, items: Collection[T], act: Callable[[T], Awaitable[None]]
    ) -> None:
        await self._writes.for_each(items, act, lambda: not self._failure)

    async def _try_bind(self, placement: Placement) -> None:
        pod, node = placement
        try:
            await self._writes.try_bind(pod, node)
        except KubeError as error:
            self._note_refusal(error, pod, node)
            self._fail(f"nothing was evicted, because pod {pod.name} could not be bound: {error}")

    async def _try_delete(self, victim: Pod) -> None:
        try:
            await self._writes.delete(victim, dry_run=True)
        except KubeError as error:
            self._note_refusal(error, victim)
            self._fail(f"a victim cannot be deleted: {_bare(error)}")

    async def _nominate(self, placement: Placement) -> None:
        pod = placement.pod
        metadata: dict[str, Any] = {"uid": pod.uid}
        if self._eviction.annotations:
            metadata["annotations"] = self._eviction.annotations
        try:
            patch = {"metadata": metadata, "status": {"nominatedNodeName": placement.node}}
            await self._writes.patch_status(pod, patch)
        except KubeError as error:
            self._fail(f"cannot nominate pod {pod.name}: {error}")

    async def _annotate(self, leader: Pod) -> None:
        metadata = {"uid": leader.uid, "annotations": self._eviction.annotations}
        try:
            await self._writes.patch_status(leader, {"metadata": metadata})
        except KubeError as error:
            self._fail(f"cannot count the eviction on pod {leader.name}: {error}")

    async def _taint(self, node: str) -> None:
        taint = nominated_taint(self._scheduler.config.scheduler_names[0])
        try:
            await set_taint(self._context.client, node, taint, present=True)
        except KubeError as error:
            # The taint only improves the odds, so the eviction goes on without it.
            _log.warning("Cannot taint a nominated node", node=node, error=str(error))

    async def _mark(self, victim: Pod) -> None:
        # An earlier mark may have been taken off since the watch showed it, so only the rest of an
        # interrupted eviction relies on it.
        if self._eviction.plan is None and victim.preempted_at < math.inf:
            return
        self._marked.append(victim)
        message = f"{self._scheduler.config.scheduler_names[0]}: {self._why(victim)}"
        try:
            patch = disruption_patch(victim, message, time.time())
            self.spared[victim.key] = await self._writes.mark(victim, patch) or victim
        except KubeError as error:
            self._note_refusal(error, victim)
            self._fail(f"nothing was evicted, because a victim could not be marked: {_bare(error)}")

    async def _delete(self, victim: Pod) -> None:
        try:
            grace = self._longest_grace if victim.key in self._eviction.reclaimed else None
            deleted = await self._writes.delete(victim, guard=self._check_again, grace=grace)
        except _CalledOff as objection:
            self._fail(f"a victim was spared, because {objection}")
        except KubeError as error:
            self._note_refusal(error, victim)
            self._fail(f"a victim cannot be deleted: {_bare(error)}")
        else:
            del self.spared[victim.key]
            if deleted:
                self._context.events.record(victim, self._reason, self._why(victim))
            return
        await self._settle_doubt(victim)

    async def _hurry(self, pod: Pod) -> None:
        try:
            await self._writes.shorten_grace(pod, self._longest_grace)
        except KubeError as error:
            self._fail(f"a borrower's grace period cannot be shortened: {_bare(error)}")

    async def _settle_doubt(self, victim: Pod) -> None:
        """A delete whose reply was lost may have landed, and then counts as an eviction."""
        with suppress(KubeError):
            latest = await self._writes.read(victim)
            if latest is None or latest.terminating:
                del self.spared[victim.key]

    def _check_again(self) -> None:
        """A delete that has to be repeated is sent seconds after the last check."""
        if not self._context.allow_deciding():
            raise _CalledOff(_STALE)
        left = list(self.spared.values())
        if objection := self._scheduler.rechecks.victims(self._eviction, left, time.time()):
            raise _CalledOff(objection)

    def _note_refusal(self, error: KubeError, pod: Pod, node: str = "") -> None:
        if is_refusal(error) and self._eviction.plan:
            self._scheduler.note_refusal(self._eviction.plan, pod, node, time.time())

    def _why(self, victim: Pod) -> str:
        if self._eviction.plan is None:
            return "Preempted with the rest of its group"
        group = self._eviction.plan.group
        # Another tenant's names are not shown.
        same_namespace = group.key.namespace == victim.namespace
        by = str(group) if same_namespace else f"a {group.kind.name} with uid {group.uid}"
        if node := self._destinations.get(victim.key):
            return f"Moved from node {victim.node} to {node}, to make room for {by}"
        why = ", as it was borrowing" if victim.key in self._eviction.reclaimed else ""
        return f"Preempted by {by} on node {victim.node}{why}"

    def _fail(self, message: str) -> None:
        self._failure = self._failure or message


def _bare(error: KubeError) -> str:
    """Leaves out the server's message, which could name another tenant's pod."""
    return f"{error.status} {error.reason}" if isinstance(error, ApiError) else "no answer"
