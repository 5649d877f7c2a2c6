"""Carries out an eviction. Nothing is deleted until everything that could fail has been tried."""

import math
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from functools import partial
from typing import TypeVar

from gangline.dialects.pod_status import disruption_patch, reprieve_patch
from gangline.engine.decisions import Eviction, Placement
from gangline.engine.scheduler import Scheduler
from gangline.kube.errors import ApiError, KubeError
from gangline.live.apply.pod_writes import PodWrites
from gangline.live.event_recorder import EventRecorder
from gangline.model.pods import Pod

T = TypeVar("T")


class Evictor:
    def __init__(
        self, eviction: Eviction, scheduler: Scheduler, writes: PodWrites, events: EventRecorder
    ) -> None:
        self.spared = {pod.key: pod for pod in eviction.victims}
        self._eviction = eviction
        self._scheduler = scheduler
        self._writes = writes
        self._events = events
        self._failure = ""
        self._marked: list[Pod] = []

    async def run(self) -> str:
        """Returns what went wrong, or the empty string."""
        plan, victims = self._eviction.plan, self._eviction.victims
        if plan:
            await self._until_failure(plan.placements, self._try_bind)
            await self._until_failure(victims, partial(self._delete, dry_run=True))
            # Nominations come first, so that a scheduler that takes over holds the room too.
            await self._until_failure(plan.placements, self._nominate)
        await self._until_failure(victims, self._mark)
        if plan and not self._failure:
            self._failure = self._scheduler.recheck(plan, self._eviction.absent)
        if self._failure:
            # The marks must go, or a successor would finish this as an interrupted eviction.
            await self._writes.for_each(self._marked if plan else [], self._unmark)
        else:
            await self._writes.for_each(list(self.spared.values()), self._delete)
        return self._failure

    async def _until_failure(
        self, items: Collection[T], act: Callable[[T], Awaitable[None]]
    ) -> None:
        await self._writes.for_each(items, act, lambda: not self._failure)

    async def _try_bind(self, placement: Placement) -> None:
        pod = placement.pod
        try:
            await self._writes.try_bind(pod, placement.node)
        except KubeError as error:
            self._fail(f"nothing was evicted, because pod {pod.name} could not be bound: {error}")

    async def _nominate(self, placement: Placement) -> None:
        pod = placement.pod
        patch = {"metadata": {"uid": pod.uid}, "status": {"nominatedNodeName": placement.node}}
        try:
            await self._writes.patch_status(pod, patch)
        except KubeError as error:
            self._fail(f"cannot nominate pod {pod.name}: {error}")

    async def _mark(self, victim: Pod) -> None:
        if victim.preempted_at < math.inf:
            return
        self._marked.append(victim)
        message = f"{self._scheduler.config.scheduler_names[0]}: {self._why(victim)}"
        try:
            patch = disruption_patch(victim, message, time.time())
            self.spared[victim.key] = await self._writes.patch_status(victim, patch) or victim
        except KubeError as error:
            self._fail(f"nothing was evicted, because a victim could not be marked: {_bare(error)}")

    async def _unmark(self, victim: Pod) -> None:
        with suppress(KubeError):
            await self._writes.patch_status(victim, reprieve_patch(victim))

    async def _delete(self, victim: Pod, dry_run: bool = False) -> None:
        try:
            deleted = await self._writes.delete(victim, dry_run=dry_run)
        except KubeError as error:
            self._fail(f"a victim cannot be deleted: {_bare(error)}")
            return
        if not dry_run:
            del self.spared[victim.key]
            if deleted:
                self._events.record(victim, "Preempted", self._why(victim))

    def _why(self, victim: Pod) -> str:
        if self._eviction.plan is None:
            return "Preempted with the rest of its group"
        group = self._eviction.plan.group
        # Another tenant's names are not shown.
        same_namespace = group.key.namespace == victim.namespace
        by = str(group) if same_namespace else f"a {group.kind.name} with uid {group.uid}"
        return f"Preempted by {by} on node {victim.node}"

    def _fail(self, message: str) -> None:
        self._failure = self._failure or message


def _bare(error: KubeError) -> str:
    """Leaves out the server's message, which could name another tenant's pod."""
    return f"{error.status} {error.reason}" if isinstance(error, ApiError) else "no answer"
