"""Makes the writes with which plugins give back what no attempt needs any more."""

import time
from collections.abc import Iterator
from functools import partial

from gangline.engine.framework.calls import PluginError
from gangline.engine.scheduler import Scheduler
from gangline.kube.client import Client
from gangline.live.controllers.write_loop import Job, WriteLoop
from gangline.live.requests import Request
from gangline.plugin import Write
from gangline.telemetry.logs import get_logger

# Plugins are asked about the whole cluster at once, so there is one key.
_KEY = "the plugins' leftovers"
_PAUSE_SECONDS = 0.1

_log = get_logger(__name__)


class Tidier(WriteLoop[str]):
    failure = "Cannot give back what a plugin had set aside"

    def __init__(self, client: Client, scheduler: Scheduler) -> None:
        super().__init__(busy=lambda: False)
        self._client = client
        self._scheduler = scheduler
        # A plugin keeps asking for a write until the watch shows it.
        self._sent: set[str] = set()
        self._forget_at = self._quiet_until = 0.0

    def look_soon(self) -> None:
        if self._scheduler.plugins.tidy:
            self.add(_KEY, max(_PAUSE_SECONDS, self._quiet_until - time.monotonic()))

    def jobs_for(self, key: str) -> Iterator[Job]:
        now = time.monotonic()
        self.add(key, self.retry_seconds)
        if now >= self._forget_at:
            self._sent, self._forget_at = set(), now + self.retry_seconds
        try:
            chains = self._scheduler.leftovers()
        except PluginError as error:
            _log.exception("A plugin failed", error=str(error))
            self._quiet_until = now + self.retry_seconds
            return
        for chain in (chain for chain in chains if repr(chain) not in self._sent):
            self._sent.add(repr(chain))
            yield partial(self._write, chain)

    async def _write(self, chain: list[Write]) -> None:
        for write in chain:
            await Request.of(write, write.patch, write.version).send(self._client)
