"""Makes a plan's pre-bind writes, waits for their effect, and takes them back if need be."""

import time
from collections.abc import Collection
from typing import Any

import anyio
import msgspec

from gangline.dialects.wire import Identified
from gangline.engine.calls import PluginError
from gangline.engine.outcomes import Plan, Reason, Waiting
from gangline.engine.preparation import awaited, writes_for
from gangline.engine.scheduler import Scheduler
from gangline.kube.backoff import Backoff
from gangline.kube.client import Client
from gangline.kube.errors import ApiError, KubeError
from gangline.live.binder import STRATEGIC_MERGE
from gangline.live.signal import Signal
from gangline.plugin import Refusal, Write
from gangline.telemetry.logs import get_logger

_UNDO_TRIES = 5
# Each look checks the whole plan again, so looks get rarer as the wait goes on.
_LOOK_SECONDS = (0.002, 0.5)

_log = get_logger(__name__)


class Preparation:
    def __init__(
        self, plan: Plan, scheduler: Scheduler, client: Client, slots: anyio.Semaphore
    ) -> None:
        self._plan = plan
        self._scheduler = scheduler
        self._client = client
        self._slots = slots
        self._writes: dict[str, list[Write]] = {}
        self._made: list[Write] = []
        self._failure = ""

    async def run(self, changed: Signal) -> str:
        """Returns why the plan cannot be bound, or the empty string."""
        try:
            self._failure = self._scheduler.recheck(self._plan)
            if not self._failure:
                self._writes = writes_for(self._plan, self._scheduler.plugins)
                await self._write_all()
            return self._failure or await self._wait(changed)
        except PluginError as error:
            return str(error)

    async def undo(self, unbound: Collection[str]) -> None:
        """Take back the writes that no bound member depends on."""
        kept = [w for key, writes in self._writes.items() if key not in unbound for w in writes]
        for write in reversed(self._made):
            if write.undo is not None and write not in kept:
                await self._undo(write, write.undo)

    async def _write_all(self) -> None:
        # Members can share an object. Its writes are made once each, and in order.
        by_object: dict[str, list[Write]] = {}
        for write in (write for writes in self._writes.values() for write in writes):
            chain = by_object.setdefault(write.kind.path(write.namespace, write.name), [])
            if write not in chain:
                chain.append(write)
        async with anyio.create_task_group() as tasks:
            for chain in by_object.values():
                tasks.start_soon(self._write_chain, chain)

    async def _write_chain(self, chain: list[Write]) -> None:
        version = ""
        for write in chain:
            patch = write.patch
            if write.version:
                metadata = patch.get("metadata", {}) | {"resourceVersion": version or write.version}
                patch = patch | {"metadata": metadata}
            async with self._slots:
                if self._failure:
                    return
                # Noted first, because a write whose reply is lost may have landed.
                self._made.append(write)
                try:
                    reply = await self._send(write, patch)
                except KubeError as error:
                    if isinstance(error, ApiError) and error.status < 500:
                        self._made.remove(write)
                    self._failure = f"cannot update {write.kind.name} {write.name}: {error}"
                    return
            version = msgspec.json.decode(reply, type=Identified).metadata.resource_version

    async def _wait(self, changed: Signal) -> str:
        scheduler, plan = self._scheduler, self._plan
        timeout = scheduler.config.binding.prepare_timeout_seconds
        deadline, pause = time.monotonic() + timeout, Backoff(*_LOOK_SECONDS)
        announced = ""
        while (pending := awaited(plan, scheduler.plugins)) is not None:
            if isinstance(pending, Refusal):
                return pending.reason
            if objection := scheduler.recheck(plan):
                return objection
            if time.monotonic() >= deadline:
                return f"gave up after {timeout:g} s: {pending}"
            if pending != announced:
                announced = pending
                scheduler.announce(plan, Waiting(Reason.PREPARING, pending))
                changed.notify()
            await changed.wait(deadline - time.monotonic())
            await pause.wait()
        scheduler.announce(plan, None)
        return ""

    async def _undo(self, write: Write, patch: dict[str, Any]) -> None:
        backoff = Backoff(0.1, 2)
        for tries_left in reversed(range(_UNDO_TRIES)):
            try:
                async with self._slots:
                    await self._send(write, patch)
                return
            except KubeError as error:
                status = error.status if isinstance(error, ApiError) else 500
                if status == 404:
                    return
                if not tries_left or (status < 500 and status != 429):
                    about = f"{write.kind.name} {write.namespace}/{write.name}"
                    _log.warning("Cannot take back a write", object=about, error=str(error))
                    return
            await backoff.wait()

    async def _send(self, write: Write, patch: dict[str, Any]) -> bytes:
        return await self._client.request(
            "PATCH",
            write.kind.path(write.namespace, write.name, write.subresource),
            patch,
            content_type=STRATEGIC_MERGE if write.strategic else "application/merge-patch+json",
        )
