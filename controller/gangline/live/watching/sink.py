"""Takes an informer's objects to the engine."""

from collections.abc import Callable

import msgspec

from gangline.dialects.wire import Record
from gangline.inputs.feeds import Feed
from gangline.kube.tasks import paced
from gangline.telemetry.logs import get_logger

_log = get_logger(__name__)


class FeedSink:
    def __init__(self, feed: Feed, changed: Callable[[], None], keys: set[str]) -> None:
        self._feed = feed
        self._changed = changed
        self._keys = keys

    def decode(self, raw: msgspec.Raw) -> Record:
        record, trim = self._feed.reader.read(raw), self._feed.trim
        return record._replace(value=trim(record.value)) if trim else record

    def put(self, item: Record) -> None:
        if item.problem:
            kind = self._feed.reader.kind.name
            _log.warning("Cannot read an object", kind=kind, key=item.key, problem=item.problem)
        if item.value is None:
            self._keys.discard(item.key)
        else:
            self._keys.add(item.key)
        self._feed.deliver(item.key, item.value)
        self._changed()

    def delete(self, item: Record) -> None:
        self._keys.discard(item.key)
        self._feed.deliver(item.key, None)
        self._changed()

    def clear(self) -> None:
        for key in sorted(self._keys):
            self.delete(Record(key, None))

    async def replace(self, items: list[Record]) -> None:
        async for key in paced(sorted(self._keys - {item.key for item in items})):
            self.delete(Record(key, None))
        async for item in paced(items):
            self.put(item)
