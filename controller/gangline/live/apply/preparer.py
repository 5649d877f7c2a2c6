"""Makes a plan's pre-bind writes, waits for their effect, and takes them back if need be."""

import time
from collections.abc import Awaitable, Callable, Collection, Iterable
from typing import Any

import anyio

from gangline.dialects.wire import Identified
from gangline.engine.decisions import Plan, Reason, Waiting
from gangline.engine.framework.calls import PluginError
from gangline.engine.framework.prebind import awaited, writes_for
from gangline.engine.scheduler import Scheduler
from gangline.kube.backoff import Backoff
from gangline.kube.client import MERGE_PATCH, STRATEGIC_MERGE, Client
from gangline.kube.errors import PASSING_STATUSES, ApiError, KubeError
from gangline.kube.replies import decode_reply
from gangline.kube.tasks import plain_task_group
from gangline.live.notifier import Notifier
from gangline.plugin import Refusal, Write
from gangline.telemetry.logs import get_logger

# The slots are shared with binds, which must not queue behind all the writes of a large gang.
_WRITERS = 8
_UNDO_TRIES = 5
# Each look checks the whole plan again, so looks get rarer as the wait goes on.
_LOOK_SECONDS = (0.002, 0.5)
# A wait that is only for the watch to catch up is not worth a status write.
_QUIET_SECONDS = 0.1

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
        self._made: dict[str, list[Write]] = {}
        self._failure = ""
        self.writers = min(_WRITERS, len(plan.placements))
        """About how many slots its writes take. None once they are made, however long the wait."""

    async def run(self, changed: Notifier) -> str:
        """Returns why the plan cannot be bound, or the empty string."""
        try:
            self._failure = self._scheduler.recheck(self._plan)
            if not self._failure:
                self._writes = writes_for(self._plan, self._scheduler.plugins)
                await _for_each(_by_object(self._writes.values()).values(), self._write_chain)
            self.writers = 0
            changed.notify()
            return self._failure or await self._wait(changed)
        except PluginError as error:
            return str(error)

    async def undo(self, unbound: Collection[str]) -> None:
        """Take back the writes that no bound member depends on."""
        kept = _by_object(writes for key, writes in self._writes.items() if key not in unbound)
        chains = [
            [write for write in reversed(chain) if write not in kept.get(path, ())]
            for path, chain in self._made.items()
        ]
        await _for_each(chains, self._undo_chain)

    async def _write_chain(self, chain: list[Write]) -> None:
        made, version = self._made.setdefault(_path(chain[0]), []), ""
        for write in chain:
            patch = at_version(write.version and (version or write.version), write.patch)
            async with self._slots:
                if self._failure:
                    return
                # Noted first, because a write whose reply is lost may have landed.
                made.append(write)
                try:
                    reply = await send_patch(self._client, write, patch)
                    version = decode_reply(reply, Identified).metadata.resource_version
                except KubeError as error:
                    if isinstance(error, ApiError) and error.status < 500:
                        made.pop()
                    self._failure = f"cannot update {write.kind.name} {write.name}: {error}"
                    return

    async def _wait(self, changed: Notifier) -> str:
        scheduler, plan = self._scheduler, self._plan
        timeout = scheduler.config.binding.prepare_timeout_seconds
        deadline, pause = time.monotonic() + timeout, Backoff(*_LOOK_SECONDS)
        announced, quiet_until = "", time.monotonic() + _QUIET_SECONDS
        while (pending := awaited(plan, scheduler.plugins)) is not None:
            if isinstance(pending, Refusal):
                return pending.reason
            if objection := scheduler.recheck(plan):
                return objection
            if time.monotonic() >= deadline:
                return f"gave up after {timeout:g} s: {pending}"
            if pending != announced and time.monotonic() >= quiet_until:
                announced = pending
                scheduler.announce(plan, Waiting(Reason.PREPARING, pending))
                changed.notify()
            patience = _LOOK_SECONDS[1] * 2 if announced else _QUIET_SECONDS
            await changed.wait(min(deadline - time.monotonic(), patience))
            await pause.wait()
        scheduler.announce(plan, None)
        return ""

    async def _undo_chain(self, chain: list[Write]) -> None:
        for write in chain:
            if write.undo is not None:
                await self._undo(write, write.undo)

    async def _undo(self, write: Write, patch: dict[str, Any]) -> None:
        backoff = Backoff(0.1, 2)
        for tries_left in reversed(range(_UNDO_TRIES)):
            try:
                async with self._slots:
                    await self._undo_if_safe(write, patch)
                return
            except KubeError as error:
                status = error.status if isinstance(error, ApiError) else 500
                if status == 404:
                    return
                if not tries_left or (status < 500 and status not in PASSING_STATUSES):
                    _log.warning("Cannot take back a write", object=_path(write), error=str(error))
                    return
            await backoff.wait()

    async def _undo_if_safe(self, write: Write, patch: dict[str, Any]) -> None:
        if write.undo_if is not None:
            reply = await self._client.request("GET", _path(write))
            if not _has(decode_reply(reply, dict), write.undo_if):
                return
            patch = at_version(decode_reply(reply, Identified).metadata.resource_version, patch)
        await send_patch(self._client, write, patch)


async def send_patch(client: Client, write: Write, patch: dict[str, Any]) -> bytes:
    return await client.request(
        "PATCH",
        write.kind.path(write.namespace, write.name, write.subresource),
        patch,
        content_type=STRATEGIC_MERGE if write.strategic else MERGE_PATCH,
    )


def _path(write: Write) -> str:
    return write.kind.path(write.namespace, write.name)


def _by_object(by_member: Iterable[list[Write]]) -> dict[str, list[Write]]:
    """Members can share an object. Its writes are made once each, and in order."""
    chains: dict[str, list[Write]] = {}
    for writes in by_member:
        for write in writes:
            if write not in (chain := chains.setdefault(_path(write), [])):
                chain.append(write)
    return chains


async def _for_each(
    chains: Collection[list[Write]], handle: Callable[[list[Write]], Awaitable[None]]
) -> None:
    remaining = iter(chains)

    async def work() -> None:
        for chain in remaining:
            await handle(chain)

    async with plain_task_group() as tasks:
        for _ in range(min(_WRITERS, len(chains))):
            tasks.start_soon(work)


def at_version(version: str, patch: dict[str, Any]) -> dict[str, Any]:
    if not version:
        return patch
    return patch | {"metadata": patch.get("metadata", {}) | {"resourceVersion": version}}


def _has(actual: object, expected: object) -> bool:
    if not isinstance(expected, dict):
        return actual == expected
    fields = actual if isinstance(actual, dict) else {}
    return all(_has(fields.get(name), value) for name, value in expected.items())
