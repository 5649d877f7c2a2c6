"""The life of `gangline dashboard`: connect, listen, follow the cluster, and stop on a signal."""

import gc
import signal
from collections.abc import Sequence
from pathlib import Path

import anyio
from anyio.abc import TaskStatus
from msgspec.structs import replace

from gangline.config import Config
from gangline.dashboard.access import find_access
from gangline.dashboard.address import Address
from gangline.dashboard.answers import Answers
from gangline.dashboard.mirror import Mirror
from gangline.dashboard.routes import application
from gangline.inspection.scheduler_config import read_config
from gangline.kube.client import connect
from gangline.kube.discovery import server_version
from gangline.kube.tasks import plain_task_group
from gangline.live.monitoring.listener import serving
from gangline.live.watching.watches import Watches


async def serve(
    kubeconfig: Path | None,
    context: str | None,
    namespace: str,
    config: Config | None,
    names: Sequence[str],
    address: Address,
) -> None:
    """Without `config`, it takes that of the running scheduler if it can."""
    async with plain_task_group() as signals:
        await signals.start(_stop_on_signal, signals.cancel_scope)
        async with connect(kubeconfig, context=context, in_cluster_first=False) as client:
            await server_version(client)
            access = await find_access(client, namespace or client.namespace or "default")
            running = await read_config(client, names)
            beside = not set(names) <= set(running.config.scheduler_names)
            caveat = "" if config or beside else running.caveat
            config = config or running.config
            if not access.nodes:
                # Nobody could tell which pods are in the pool.
                config = replace(config, node_selector={})
            mirror = Mirror(config, names or config.scheduler_names, access, caveat)
            watches = Watches(
                client,
                mirror.feeds(),
                mirror.scheduler,
                changed=lambda: None,
                namespace=access.namespace,
                read_only=True,
            )
            answers = Answers(mirror, watches, client.host, beside)
            app = application(answers, address)
            async with (
                serving(app, address.host, address.port) as port,
                plain_task_group() as tasks,
            ):
                print(f"The dashboard is at {address.url(port, namespace)}", flush=True)
                await watches.start(tasks)
                # Most of it lives long, and walking it would stall the page.
                gc.freeze()
                await answers.keep_current()


async def _stop_on_signal(scope: anyio.CancelScope, task_status: TaskStatus[None]) -> None:
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        task_status.started()
        await anext(signals)
        scope.cancel()
