"""Fetches plugins' outside data, and hands it over between cycles."""

from typing import NamedTuple

import anyio

from gangline.engine.calls import Call, PluginError
from gangline.engine.scheduler import Scheduler
from gangline.errors import InputError
from gangline.plugin import Poller
from gangline.telemetry.logs import get_logger

_FETCH_SECONDS = 30

_log = get_logger(__name__)


class Source(NamedTuple):
    poller: Poller
    receiver: Call

    async def poll(self, scheduler: Scheduler) -> None:
        """After a failure the plugin goes on with the data that it has."""
        try:
            with anyio.fail_after(_FETCH_SECONDS):
                data = await self.poller.fetch()
        except Exception as error:
            _log.warning("A poller failed", plugin=self.receiver.plugin, error=repr(error))
        else:
            scheduler.tell_plugin(self.receiver, data)


def sources(scheduler: Scheduler) -> list[Source]:
    receivers = {call.plugin: call for call in scheduler.plugins.polled}
    result = []
    for call in scheduler.plugins.poller:
        if call.plugin not in receivers:
            raise InputError(f"plugin {call.plugin} has the hook poller, but not polled")
        try:
            if poller := call.one(Poller):
                result.append(Source(poller, receivers[call.plugin]))
        except PluginError as error:
            raise InputError(str(error)) from error
    return result
