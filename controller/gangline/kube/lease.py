"""Holds a Lease while a block of work runs. The rules, and their limits, are in `election`."""

import random
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any

import anyio
import msgspec

from gangline.errors import StartupError, UserError
from gangline.kube.client import Client
from gangline.kube.election import JITTER, Election, Record, Timings
from gangline.kube.errors import ApiError, KubeError, Unanswered
from gangline.kube.replies import decode_reply
from gangline.kube.tasks import plain_task_group
from gangline.model.kinds import LEASE
from gangline.telemetry.logs import get_logger

__all__ = ["LeadershipLost", "Lease", "Marks", "Timings", "leading"]

log = get_logger(__name__)

Marks = Mapping[str, Mapping[str, str]]
"""The holder's `labels` and `annotations`."""

_DEFAULT_TIMINGS = Timings()
_NO_MARKS: Marks = {}


class LeadershipLost(UserError):
    """We no longer hold the lease, and must not write."""


class _Stored(msgspec.Struct):
    metadata: dict[str, Any]
    spec: Record = Record()


class Lease:
    """Made by `leading`."""

    def __init__(
        self,
        client: Client,
        namespace: str,
        name: str,
        identity: str,
        timings: Timings,
        marks: Marks = _NO_MARKS,
    ) -> None:
        self._marks = marks
        self._client = client
        self._namespace = namespace
        self._name = name
        self._label = f"{namespace}/{name}"
        self._identity = identity
        self._timings = timings
        self._election = Election(identity, timings)
        self._abandoned = False
        # Leaves time for a second attempt after one that hangs.
        self._attempt_seconds = timings.renew_deadline / 2

    @property
    def held(self) -> bool:
        return self._election.leads(time.monotonic())

    @property
    def seized(self) -> bool:
        """Whether the last holder's writes may still be on their way."""
        return self._election.seized

    def abandon(self) -> None:
        """Do not release the lease, so that the next leader takes it as after a crash."""
        self._abandoned = True

    def check(self) -> None:
        """Call before each write: it reads the clock, so it is right even on a starved loop."""
        if not self.held:
            raise self.loss()

    def loss(self) -> LeadershipLost:
        holder = self._election.holder
        if holder not in (None, self._identity):
            return LeadershipLost(f"Lost the lease {self._label}: {holder} holds it now.")
        return LeadershipLost(
            f"Lost the lease {self._label}: it was not renewed within "
            f"{self._timings.renew_deadline:g} s. Check that the API server is reachable and "
            "that this process has enough CPU."
        )

    async def acquire(self, on_wait: Callable[[], None]) -> None:
        first_attempt, announced = True, None
        while True:
            try:
                await self._attempt()
            except KubeError as error:
                # Later on these may pass: a restarting server refuses everything for a moment.
                if first_attempt and _is_misconfigured(error):
                    raise StartupError(
                        f"Cannot take the lease {self._label} ({error}). Its namespace must exist "
                        "and allow get, create and update on leases; or pass --no-leader-elect."
                    ) from error
                report = log.debug if _is_conflict(error) else log.warning
                report("Could not take the lease", lease=self._label, error=error)
            if self.held:
                log.info("Leading", lease=self._label, identity=self._identity)
                return
            if self._election.holder != announced:
                announced = self._election.holder
                log.info("Waiting for the lease", lease=self._label, holder=announced)
            if first_attempt:
                on_wait()
            first_attempt = False
            await anyio.sleep(self._timings.retry * (1 + JITTER * random.random()))

    async def renew_until_lost(self) -> None:
        attempted_at = time.monotonic()
        while self.held:
            with anyio.move_on_after(self._election.deadline - time.monotonic()):
                await anyio.sleep(max(0, attempted_at + self._timings.retry - time.monotonic()))
                attempted_at = time.monotonic()
                try:
                    await self._attempt()
                except KubeError as error:
                    log.warning("Could not renew the lease", lease=self._label, error=error)

    async def release(self) -> None:
        if self._abandoned or not self.held:
            return  # Our last writes may still be under way, so let the successor wait it out.
        self._election.end_term()
        try:
            with anyio.fail_after(self._attempt_seconds, shield=True):
                while not await self._resign():
                    await anyio.sleep(self._timings.retry / 10)
        except (KubeError, TimeoutError) as error:
            cause = str(error) or "timed out"
            log.warning("Could not release the lease", lease=self._label, error=cause)

    async def _attempt(self) -> None:
        try:
            with anyio.fail_after(self._attempt_seconds):
                stored = await self._read()
                sent_at = time.monotonic()
                if claim := self._election.claim(sent_at, datetime.now(UTC)):
                    await self._write(claim, stored)
                    self._election.confirm(claim, sent_at, time.monotonic())
        except TimeoutError:
            raise Unanswered(f"no reply within {self._attempt_seconds:g} s") from None

    async def _resign(self) -> bool:
        """False if another write came between, as a renewal that we cancelled can."""
        stored = await self._read()
        if resignation := self._election.resignation():
            try:
                await self._write(resignation, stored)
            except ApiError as error:
                if _is_conflict(error):
                    return False
                raise
        return True

    async def _read(self) -> _Stored | None:
        try:
            reply = await self._client.request("GET", LEASE.path(self._namespace, self._name))
            stored = decode_reply(reply, _Stored)
        except ApiError as error:
            if error.status != 404:
                raise
            stored = None
        self._election.observe(stored.spec if stored else Record(), time.monotonic())
        return stored

    async def _write(self, record: Record, over: _Stored | None) -> None:
        """Fails with a conflict if the Lease is no longer `over`."""
        body = {"apiVersion": LEASE.api_version, "kind": LEASE.name, "spec": record}
        metadata: dict[str, Any] = over.metadata if over else {"name": self._name}
        marked = {field: {**metadata.get(field, {}), **own} for field, own in self._marks.items()}
        path = LEASE.path(self._namespace, self._name if over else "")
        await self._client.request(
            "PUT" if over else "POST", path, {**body, "metadata": metadata | marked}
        )


@asynccontextmanager
async def leading(
    client: Client,
    namespace: str,
    name: str,
    identity: str,
    timings: Timings = _DEFAULT_TIMINGS,
    marks: Marks = _NO_MARKS,
    on_wait: Callable[[], None] = lambda: None,
) -> AsyncIterator[Lease]:
    """Wait until we lead, and stay leader for the block. `identity` must be this process's alone.

    If the lease is lost, the block is cancelled and `LeadershipLost` is raised. Otherwise the
    lease is released once the block has ended, however it ended. `on_wait` is called once, if
    the first attempt does not win it.
    """
    lease = Lease(client, namespace, name, identity, timings, marks)
    await lease.acquire(on_wait)

    async def renew() -> None:
        await lease.renew_until_lost()
        raise lease.loss()

    try:
        async with plain_task_group() as tasks:
            tasks.start_soon(renew)
            yield lease
            tasks.cancel_scope.cancel()
    except ExceptionGroup as failures:
        # `check` may notice the loss first, inside a task group of the block's own.
        if failures.split(LeadershipLost)[1] is None:
            raise lease.loss() from None
        raise
    finally:
        await lease.release()


def _is_conflict(error: KubeError) -> bool:
    return isinstance(error, ApiError) and error.status == 409


def _is_misconfigured(error: KubeError) -> bool:
    return isinstance(error, ApiError) and error.status in (400, 403, 404, 422)
