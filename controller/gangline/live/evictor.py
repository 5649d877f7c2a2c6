"""Carries out an eviction. Nothing is deleted until everything that could fail has been tried."""

import time
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any, TypeVar

import anyio

from gangline.dialects.status import disruption_patch, reprieve_patch
from gangline.engine.outcomes import Eviction, Placement
from gangline.engine.scheduler import Scheduler
from gangline.kube.backoff import Backoff
from gangline.kube.client import Client
from gangline.kube.errors import ApiError, KubeError
from gangline.live.binder import STRATEGIC_MERGE, Bind, is_final
from gangline.live.events import Events
from gangline.model.kinds import POD
from gangline.model.pods import Pod

T = TypeVar("T")

_TRIES = 6
_DRY_RUN = {"dryRun": "All"}
# The pod is gone, or its name is another pod's now.
_GONE = (404, 409)


class Evictor:
    def __init__(
        self,
        eviction: Eviction,
        scheduler: Scheduler,
        client: Client,
        events: Events,
        slots: anyio.Semaphore,
    ) -> None:
        self.spared = {pod.key: pod for pod in eviction.victims}
        self._eviction = eviction
        self._scheduler = scheduler
        self._client = client
        self._events = events
        self._slots = slots
        self._failure = ""
        self._marked: list[Pod] = []

    async def run(self) -> str:
        """Returns what went wrong, or the empty string."""
        plan, victims = self._eviction.plan, self._eviction.victims
        if plan:
            await self._for_each(plan.placements, self._try_bind)
            await self._for_each(victims, partial(self._delete, dry_run=True))
            # Nominations come first, so that a scheduler that takes over holds the room too.
            await self._for_each(plan.placements, self._nominate)
        await self._for_each(victims, self._mark)
        if plan and not self._failure:
            self._failure = self._scheduler.recheck(plan, self._eviction.absent)
        if self._failure:
            # A group that is marked throughout would be taken for an interrupted eviction.
            await self._for_each(self._marked if plan else [], self._unmark, to_the_end=True)
        else:
            await self._for_each(victims, self._delete, to_the_end=True)
        return self._failure

    async def _for_each(
        self, items: Iterable[T], write: Callable[[T], Awaitable[None]], to_the_end: bool = False
    ) -> None:
        pending = iter(items)

        async def work() -> None:
            for item in pending:
                if self._failure and not to_the_end:
                    return
                await write(item)

        # Half the slots stay free for other gangs' binds.
        async with anyio.create_task_group() as tasks:
            for _ in range(max(1, self._scheduler.config.binding.concurrency // 2)):
                tasks.start_soon(work)

    async def _try_bind(self, placement: Placement) -> None:
        pod = placement.pod
        body = Bind(pod, placement.node, "", "{}").body()
        del body["metadata"]["resourceVersion"]
        path = POD.path(pod.namespace, pod.name, "binding")
        if error := await self._send("POST", path, body, params=_DRY_RUN):
            self._fail(f"nothing was evicted, because pod {pod.name} could not be bound: {error}")

    async def _nominate(self, placement: Placement) -> None:
        pod = placement.pod
        patch = {"metadata": {"uid": pod.uid}, "status": {"nominatedNodeName": placement.node}}
        if error := await self._patch_status(pod, patch):
            self._fail(f"cannot nominate pod {pod.name}: {error}")

    async def _mark(self, victim: Pod) -> None:
        if victim.preempted_at < float("inf"):
            return
        self._marked.append(victim)
        message = f"{self._scheduler.config.scheduler_names[0]}: {self._why(victim)}"
        error = await self._patch_status(victim, disruption_patch(victim, message, time.time()))
        # A patch that names another uid is refused as invalid.
        if error and not _has_status(error, (*_GONE, 422)):
            self._fail(f"nothing was evicted, because a victim could not be marked: {_bare(error)}")

    async def _unmark(self, victim: Pod) -> None:
        await self._patch_status(victim, reprieve_patch(victim))

    async def _delete(self, victim: Pod, dry_run: bool = False) -> None:
        options = {"preconditions": {"uid": victim.uid}, **({"dryRun": ["All"]} if dry_run else {})}
        path = POD.path(victim.namespace, victim.name)
        # The server goes by the body. The query is what an audit log shows.
        error = await self._send("DELETE", path, options, params=_DRY_RUN if dry_run else None)
        if error and not _has_status(error, _GONE):
            self._fail(f"a victim cannot be deleted: {_bare(error)}")
        elif not dry_run:
            del self.spared[victim.key]
            if not error:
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

    async def _patch_status(self, pod: Pod, patch: dict[str, Any]) -> KubeError | None:
        path = POD.path(pod.namespace, pod.name, "status")
        return await self._send("PATCH", path, patch, content_type=STRATEGIC_MERGE)

    async def _send(self, method: str, path: str, body: object, **options: Any) -> KubeError | None:
        """Each of these requests is safe to repeat."""
        backoff, tries = Backoff(0.05, 2), 1
        while True:
            try:
                async with self._slots:
                    await self._client.request(method, path, body, **options)
            except KubeError as error:
                if tries == _TRIES or is_final(error) or _has_status(error, _GONE):
                    return error
            else:
                return None
            tries += 1
            await backoff.wait()


def _has_status(error: KubeError, statuses: tuple[int, ...]) -> bool:
    return isinstance(error, ApiError) and error.status in statuses


def _bare(error: KubeError) -> str:
    """Without the server's words, which name the victim."""
    return f"{error.status} {error.reason}" if isinstance(error, ApiError) else "no answer"
