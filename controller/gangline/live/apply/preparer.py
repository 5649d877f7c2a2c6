"""Makes a plan's pre-bind writes, waits for their effect, and takes them back if need be."""

import time
from collections.abc import Collection, Iterable
from functools import partial

import anyio

from gangline.dialects.pods import decode_pod
from gangline.dialects.wire import Identified
from gangline.engine.decisions import Plan, Reason, Waiting
from gangline.engine.framework.calls import PluginError
from gangline.engine.scheduler import Scheduler
from gangline.kube.backoff import Backoff, retrying
from gangline.kube.client import Client
from gangline.kube.errors import ApiError, KubeError, is_final, is_outdated
from gangline.kube.replies import decode_reply
from gangline.kube.tasks import for_each
from gangline.live.notifier import Notifier
from gangline.live.requests import Request
from gangline.model.kinds import POD
from gangline.model.pods import Pod
from gangline.plugin import Refusal, Write
from gangline.telemetry.logs import get_logger

# The slots are shared with binds, which must not queue behind all the writes of a large gang.
_WRITERS = 8
# Each look checks the whole plan again, so looks get rarer as the wait goes on.
_LOOK_SECONDS = (0.002, 0.5)
# A wait that is only for the watch to catch up is not worth a status write.
_QUIET_SECONDS = 0.1
_CONFLICTS = 2

_log = get_logger(__name__)


class Preparation:
    def __init__(
        self,
        plan: Plan,
        scheduler: Scheduler,
        client: Client,
        slots: anyio.Semaphore,
        absent: Collection[Pod] = (),
    ) -> None:
        """`absent` are the pods that must leave before the plan can be bound."""
        self._absent = absent
        self._plan = plan
        self._scheduler = scheduler
        self._client = client
        self._slots = slots
        self._writes: dict[str, list[Write]] = {}
        self._made: dict[str, list[Write]] = {}
        self._failure = ""
        self.writers = min(_WRITERS, len(plan.placements))
        """About how many slots its writes take. It is 0 while it waits for their effect."""

    async def run(self, changed: Notifier) -> str:
        """Returns why the plan cannot be bound, or the empty string."""
        try:
            self._failure = self._scheduler.recheck(self._plan, self._absent)
            if not self._failure:
                self._writes = self._scheduler.writes_for(self._plan, time.time())
                chains = _by_object(self._writes.values()).values()
                await for_each(chains, self._write_chain, _WRITERS)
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
        await for_each(chains, self._undo_chain, _WRITERS)

    async def _write_chain(self, chain: list[Write]) -> None:
        made, version = self._made.setdefault(_path(chain[0]), []), ""
        for write in chain:
            async with self._slots:
                if self._failure:
                    return
                # It is noted first, because a write whose reply is lost may have landed.
                made.append(write)
                try:
                    reply = await self._send(write, write.version and (version or write.version))
                    version = decode_reply(reply, Identified).metadata.resource_version
                except KubeError as error:
                    if isinstance(error, ApiError) and error.status < 500:
                        made.pop()
                    verb = "update" if write.verb == "patch" else write.verb
                    self._failure = f"cannot {verb} {write.kind.name} {write.name}: {error}"
                    return

    async def _send(self, write: Write, version: str) -> bytes:
        """A write to a pod always names a version, or a late copy could undo a later attempt's."""
        pod = self._scheduler.view.pods.get(f"{write.namespace}/{write.name}")
        if version or write.kind != POD or not (pod and pod.unbound):
            return await Request.of(write, write.patch, version).send(self._client)
        for _ in range(_CONFLICTS):
            try:
                return await Request.of(write, write.patch, pod.version).send(self._client)
            except KubeError as error:
                if not is_outdated(error):
                    raise
                # Our own status writes move the version on, ahead of the watch.
                pod = decode_pod(await self._client.request("GET", _path(write)))
                if not pod.unbound:
                    raise
        return await Request.of(write, write.patch, pod.version).send(self._client)

    async def _wait(self, changed: Notifier) -> str:
        scheduler, plan = self._scheduler, self._plan
        timeout = scheduler.config.binding.prepare_timeout_seconds
        deadline, pause = time.monotonic() + timeout, Backoff(*_LOOK_SECONDS)
        announced, quiet_until = "", time.monotonic() + _QUIET_SECONDS
        while (pending := scheduler.awaited(plan)) is not None:
            if isinstance(pending, Refusal):
                return pending.reason
            if objection := scheduler.recheck(plan, self._absent):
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
            try:
                # After a conflict, the object is read again.
                await retrying(partial(self._undo, write), _is_hopeless)
            except KubeError as error:
                if not (isinstance(error, ApiError) and error.status == 404):
                    _log.warning("Cannot take back a write", object=_path(write), error=str(error))

    async def _undo(self, write: Write) -> None:
        if write.undo is None:
            return
        async with self._slots:
            version = ""
            if write.undo_if is not None:
                reply = await self._client.request("GET", _path(write))
                if not _has(decode_reply(reply, dict), write.undo_if):
                    return
                version = decode_reply(reply, Identified).metadata.resource_version
            await Request.of(write, write.undo, version).send(self._client)


def _is_hopeless(error: KubeError) -> bool:
    return is_final(error) and not (isinstance(error, ApiError) and error.status == 409)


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


def _has(actual: object, expected: object) -> bool:
    if not isinstance(expected, dict):
        return actual == expected
    fields = actual if isinstance(actual, dict) else {}
    return all(_has(fields.get(name), value) for name, value in expected.items())
