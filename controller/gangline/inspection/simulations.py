"""Runs many simulations of nearly the same cluster, and reuses the work that they share."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import anyio

from gangline.config import Config
from gangline.dialects.wire import Record
from gangline.documents import Document
from gangline.engine.scheduler import Scheduler
from gangline.errors import UserError
from gangline.inputs.feeds import Feed
from gangline.inputs.pollers import Source, sources
from gangline.simulation.simulator import Simulator, read_record


class Simulations:
    def __init__(self, config: Config, names: Collection[str] | None, *, tolerant: bool) -> None:
        self.config = config
        self._names = names
        self._tolerant = tolerant
        scheduler = Scheduler(config, names)
        # Pollers fetch only once, or a change in their data could pass for a suggestion's effect.
        self._polled = {x.receiver.plugin: _fetch(x, scheduler) for x in sources(scheduler)}
        # The key is the document's id. We keep the document, so that Python cannot reuse the id.
        self._records: dict[int, tuple[Document, Record]] = {}

    def loaded(self, documents: Iterable[Document]) -> Simulator:
        simulator = Simulator(self.config, self._names, polled=self._polled)
        simulator.victims_return = True
        simulator.load(documents, tolerant=self._tolerant, read=self._read)
        return simulator

    def check(self, documents: Iterable[Document]) -> None:
        """Raises `InputError` for the first that cannot be read."""
        Simulator(self.config, self._names, polled=self._polled).load(documents)

    def _read(self, feed: Feed, document: Document) -> Record:
        # A plugin may change what it is given, so only the engine's frozen models are reused.
        if feed.plugin:
            return read_record(feed, document)
        if id(document) not in self._records:
            self._records[id(document)] = document, read_record(feed, document)
        return self._records[id(document)][1]


def _fetch(source: Source, scheduler: Scheduler) -> object:
    fetched = []

    async def fetch() -> object:
        fetched.append(await source.poller.fetch())
        return fetched[0]

    anyio.run(replace(source, poller=replace(source.poller, fetch=fetch)).poll, scheduler)
    if not fetched:
        raise UserError(
            f"Plugin {source.receiver.plugin} could not fetch its data, so the engine cannot be "
            "run here. gangline status shows what the scheduler has published."
        )
    return fetched[0]
