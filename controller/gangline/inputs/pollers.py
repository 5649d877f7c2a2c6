"""Fetches plugins' outside data, and hands it over between cycles."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import anyio

from gangline.engine.framework.calls import HookCall, PluginError
from gangline.engine.framework.quarantine import POLLED
from gangline.engine.scheduler import Scheduler
from gangline.errors import InputError
from gangline.plugin import Poller
from gangline.telemetry.logs import get_logger
from gangline.text import suggestion

_FETCH_SECONDS = 30

_log = get_logger(__name__)


@dataclass
class Source:
    poller: Poller
    receiver: HookCall
    has_fetched: bool = False

    async def poll(self, scheduler: Scheduler) -> None:
        """After a failure the plugin goes on with the data that it has, if it has any."""
        try:
            with anyio.fail_after(_FETCH_SECONDS):
                data = await self.poller.fetch()
        except Exception as error:
            _log.warning("A poller failed", plugin=self.receiver.plugin, error=repr(error))
            if not self.has_fetched:
                scheduler.plugins.quarantine.begin(self.receiver.plugin, POLLED, "poller", error)
        else:
            self.has_fetched = True
            scheduler.tell_plugin(self.receiver, POLLED, data)


def sources(scheduler: Scheduler) -> list[Source]:
    receivers = {call.plugin: call for call in scheduler.plugins.polled}
    result = []
    for call in scheduler.plugins.poller:
        try:
            if poller := call.one(Poller):
                if not (isinstance(poller.every_seconds, int | float) and poller.every_seconds > 0):
                    raise call.error("gave an interval that is not a positive number")
                result.append(Source(poller, receivers[call.plugin]))
        except PluginError as error:
            raise InputError(str(error)) from error
    return result


def poll_once(scheduler: Scheduler, given: Mapping[str, object]) -> None:
    """Polls for an offline command. A plugin that is named in `given` gets that data instead."""
    receivers = {call.plugin: call for call in scheduler.plugins.polled}
    for name, data in given.items():
        if name not in receivers:
            hint = suggestion(name, receivers)
            raise InputError(f"polled: no enabled plugin {name!r} has the hook polled. {hint}")
        scheduler.tell_plugin(receivers[name], POLLED, data)
    for source in sources(scheduler):
        if source.receiver.plugin not in given:
            # The caller may be an async test, whose thread cannot run a second event loop.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(anyio.run, source.poll, scheduler).result()
