"""The life of `gangline run`: connect, check, lead, schedule, and stop on a signal."""

import signal
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from uuid import uuid4

import anyio
import msgspec
from msgspec.structs import replace

from gangline.config import Config
from gangline.engine.framework.loading import DEFAULT_PLUGINS
from gangline.engine.scheduler import Scheduler
from gangline.kube.client import Client, connect
from gangline.kube.discovery import server_version
from gangline.kube.election import Timings
from gangline.kube.lease import Lease, Marks, leading
from gangline.kube.tasks import plain_task_group
from gangline.live.loop import Loop, Term
from gangline.live.monitoring.gauges import Gauges
from gangline.live.monitoring.listener import listening
from gangline.live.monitoring.metrics import Metrics
from gangline.live.runtime import raise_open_file_limit
from gangline.live.watching.preflight import check_cluster, check_optional
from gangline.model.leases import CONFIG_ANNOTATION, LEASE_LABEL
from gangline.telemetry.logs import get_logger
from gangline.telemetry.tracing import Tracer

_log = get_logger(__name__)


async def serve(
    config: Config,
    kubeconfig: Path | None,
    *,
    leader_elect: bool,
    listen: tuple[str, int] | None,
    tracer: Tracer,
) -> None:
    raise_open_file_limit()
    scheduler = Scheduler(config, config.scheduler_names, tracer)
    metrics = Metrics()
    stop = anyio.Event()
    loop: Loop | None = None

    async def stop_on_signal(scope: anyio.CancelScope) -> None:
        with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
            async for _ in signals:
                _log.info("Stopping")
                # There is nothing to finish before scheduling began, or after a second signal.
                if stop.is_set() or not (loop and loop.started):
                    scope.cancel()
                stop.set()

    async with plain_task_group() as tasks:
        tasks.start_soon(stop_on_signal, tasks.cancel_scope)
        async with AsyncExitStack() as stack:
            client = await stack.enter_async_context(connect(kubeconfig))
            version = await server_version(client)
            _log.info("Connected", server=client.host, version=version)
            loop = running = Loop(client, scheduler, tracer, metrics)
            await check_cluster(client, loop.feeds, config)
            await check_optional(client, scheduler)
            if listen:
                metrics.registry.register(Gauges(scheduler, loop))
                # A standby is ready, or a rolling update would wait for it for ever.
                await stack.enter_async_context(
                    listening(*listen, lambda: not running.started or running.in_sync, metrics)
                )
            identity, lease = f"{socket.gethostname()}_{uuid4()}", None
            if leader_elect:
                following = await stack.enter_async_context(plain_task_group())
                stack.callback(following.cancel_scope.cancel)
                stand_by = partial(loop.stand_by, following)
                lease = await _lead(stack, client, config, kubeconfig, identity, stand_by)
            finished = False
            try:
                finished = await loop.run(stop, Term(identity, bool(lease and lease.seized)))
            finally:
                if lease and not finished:
                    lease.abandon()
        tasks.cancel_scope.cancel()


async def _lead(
    stack: AsyncExitStack,
    client: Client,
    config: Config,
    kubeconfig: Path | None,
    identity: str,
    stand_by: Callable[[], None],
) -> Lease:
    # The Lease has its own connection, so that it never queues behind binds.
    lease_client = await stack.enter_async_context(connect(kubeconfig))
    namespace = config.leader_election.namespace or "kube-system"
    name = config.leader_election.name or config.scheduler_names[0]
    election = config.leader_election
    timings = Timings(
        election.lease_seconds, election.renew_deadline_seconds, election.retry_seconds
    )
    _log.info("Waiting to lead", lease=f"{namespace}/{name}", identity=identity)
    lease = await stack.enter_async_context(
        leading(lease_client, namespace, name, identity, timings, _marks(config), stand_by)
    )
    client.guard = lease.check
    return lease


def _marks(config: Config) -> Marks:
    """They let `explain` decide as we do. Other plugins' arguments stay out: they may be secret."""
    plugins = tuple(x if x.name in DEFAULT_PLUGINS else replace(x, args={}) for x in config.plugins)
    settings = msgspec.to_builtins(replace(config, plugins=plugins))
    defaults = msgspec.to_builtins(replace(Config(), source=config.source))
    own = {key: value for key, value in settings.items() if value != defaults[key]}
    return {
        "labels": {LEASE_LABEL: "true"},
        "annotations": {CONFIG_ANNOTATION: msgspec.json.encode(own).decode()},
    }
