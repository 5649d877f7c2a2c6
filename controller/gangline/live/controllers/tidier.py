"""Makes the writes with which plugins give back what no attempt needs any more."""

import time
from typing import NoReturn

import anyio

from gangline.engine.framework.calls import PluginError
from gangline.engine.scheduler import Scheduler
from gangline.kube.client import Client
from gangline.kube.errors import ApiError, KubeError
from gangline.live.apply.preparer import at_version, send_patch
from gangline.live.notifier import Notifier
from gangline.plugin import Write
from gangline.telemetry.logs import get_logger

_PAUSE_SECONDS = 0.1
_RETRY_SECONDS = 2.0

_log = get_logger(__name__)


async def keep_tidy(scheduler: Scheduler, client: Client, changed: Notifier) -> NoReturn:
    # Until the watch shows a write, a plugin keeps asking for it.
    sent: set[str] = set()
    forget_at = 0.0
    while True:
        await anyio.sleep(_PAUSE_SECONDS)
        if time.monotonic() >= forget_at:
            sent, forget_at = set(), time.monotonic() + _RETRY_SECONDS
        try:
            due = [chain for chain in scheduler.leftovers() if repr(chain) not in sent]
        except PluginError as error:
            _log.exception("A plugin failed", error=str(error))
            await anyio.sleep(_RETRY_SECONDS)
            continue
        for chain in due:
            await _write(chain, client)
        sent.update(map(repr, due))
        if not due:
            await changed.wait(_RETRY_SECONDS)


async def _write(chain: list[Write], client: Client) -> None:
    for write in chain:
        try:
            await send_patch(client, write, at_version(write.version, write.patch))
        except KubeError as error:
            # After these, the watch brings what the plugin did not know yet.
            if not (isinstance(error, ApiError) and error.status in (404, 409)):
                path = write.kind.path(write.namespace, write.name)
                _log.warning("Cannot give back a reservation", object=path, error=str(error))
            return
