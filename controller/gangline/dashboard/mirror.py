"""A copy of the cluster that watches keep current: an engine that never decides, and manifests."""

from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

import msgspec
from cachetools import LRUCache

from gangline.config import Config
from gangline.dashboard.access import Access
from gangline.dashboard.evictions import EVENTS, SELECTOR, EvictedPod
from gangline.dashboard.naming import gang_of
from gangline.dialects.wire import Identified, Reader, Record
from gangline.documents import Document
from gangline.documents.depth import at_any_depth
from gangline.engine.scheduler import Scheduler
from gangline.inputs.feeds import Feed, feeds
from gangline.inspection.snapshot import kinds_to_read
from gangline.model.groups import GroupKey
from gangline.model.kinds import NODE, POD, RESOURCE_CLAIM, RESOURCE_SLICE, Kind
from gangline.telemetry.logs import get_logger

_REMEMBERED_PODS = 50_000

_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_log = get_logger(__name__)


class _Kept(NamedTuple):
    value: object
    manifest: bytes


class _KeepingReader(Reader[Any]):
    """Keeps each object's JSON too, which is far smaller than its dicts would be."""

    def __init__(self, feed: Feed) -> None:
        self.kind = feed.reader.kind
        self._feed = feed

    def read(self, raw: bytes | msgspec.Raw) -> Record:
        record, trim = self._feed.reader.read(raw), self._feed.trim
        fields: dict[str, Any] = at_any_depth(_decode_fields, raw)
        fields["metadata"] = _decode_fields(fields["metadata"])
        fields["metadata"].pop("managedFields", None)
        # The items of a list do not say what they are.
        manifest = {"apiVersion": self.kind.api_version, "kind": self.kind.name} | fields
        value = trim(record.value) if trim else record.value
        return record._replace(value=_Kept(value, msgspec.json.encode(manifest)))


class Mirror:
    def __init__(
        self, config: Config, names: Collection[str], access: Access, caveat: str = ""
    ) -> None:
        """`caveat` says how `config` may differ from the scheduler's."""
        self.config = config
        self.caveat = caveat
        self.names = names
        self.access = access
        self.scheduler = Scheduler(config, names)
        self.version = 0
        """It grows with each change."""
        self.evicted: dict[str, EvictedPod] = {}
        self.departed: LRUCache[str, GroupKey] = LRUCache(_REMEMBERED_PODS)
        """The gangs of pods that have gone, by uid, since an Event names only the pod."""
        self._manifests: dict[str, dict[str, bytes]] = {}

    def feeds(self) -> list[Feed]:
        """All that `explain` reads, and Events. Only pods and nodes need exist."""
        engine = feeds(self.scheduler)
        read = {feed.reader.kind for feed in engine}
        others = (Reader(x, Identified) for x in kinds_to_read(self.config) if x not in read)
        every = [*engine, *(Feed(reader, lambda key, value: None) for reader in others)]
        return [*map(self._keeping, every), Feed(EVENTS, self._note_event, fields=SELECTOR)]

    def advance(self, now: float) -> None:
        """Updates the queues' accounts here, so that each fork need not do it from the start."""
        try:
            self.scheduler.skip_cycles(now)
        except Exception:
            _log.exception("Cannot follow the changes")

    def documents(self, forbidden: Collection[str]) -> list[Document]:
        # Without the claims, every device would seem free.
        misleading = RESOURCE_SLICE.resource if RESOURCE_CLAIM.resource in forbidden else ""
        return [
            Document("cluster", at_any_depth(msgspec.json.decode, manifest))
            for resource, manifests in self._manifests.items()
            if resource != misleading
            for manifest in manifests.values()
        ]

    def _keeping(self, feed: Feed) -> Feed:
        kind = feed.reader.kind
        self._manifests.setdefault(kind.resource, {})
        return feed._replace(
            reader=_KeepingReader(feed),
            deliver=partial(self._deliver, feed),
            essential=feed.essential and (kind == POD or (kind == NODE and self.access.nodes)),
            # The reader trims. The watches take a `trim` as the sign to list the nodes first.
            trim=feed.trim and (lambda kept: kept),
        )

    def _deliver(self, feed: Feed, key: str, kept: Any) -> None:
        kind: Kind = feed.reader.kind
        self.version += 1
        if kept:
            self._manifests[kind.resource][key] = kept.manifest
        else:
            self._manifests[kind.resource].pop(key, None)
        try:
            view = self.scheduler.view
            if kind == POD and not kept and (pod := view.pods.get(key)) and pod.node:
                self.departed[pod.uid] = gang_of(pod, view.groups)
            feed.deliver(key, kept and kept.value)
        except Exception:
            _log.exception("Cannot take in an object", kind=kind.name, key=key)

    def _note_event(self, key: str, evicted: object) -> None:
        if isinstance(evicted, EvictedPod):
            self.evicted[key] = evicted
            self.version += 1
        elif self.evicted.pop(key, None):
            self.version += 1
