"""The groups that may fit now, and whose retry has been put off to save CPU or requests.

Before a later group takes room that one of them could use, that one gets its cycle. They are
indexed by the nodes that they may use, so thousands that wait for other nodes cost a plan nothing.
"""

from collections.abc import Collection

import numpy as np

from gangline.engine.precedence.order import precedes
from gangline.engine.scheduling_queue.entry import Entry
from gangline.engine.scheduling_queue.hints import QueueingHints


class PostponedGroups:
    def __init__(self, hints: QueueingHints) -> None:
        self._hints = hints
        self._unindexed: dict[Entry, None] = {}
        self._by_nodes: dict[bytes, dict[Entry, None]] = {}
        self._nodes_of: dict[Entry, bytes] = {}
        self._indexed_at: object = None

    def __bool__(self) -> bool:
        return bool(self._unindexed or self._nodes_of)

    def add(self, entry: Entry) -> None:
        self._unindexed[entry] = None

    def remove(self, entry: Entry) -> None:
        self._unindexed.pop(entry, None)
        if (nodes := self._nodes_of.pop(entry, None)) is not None:
            del self._by_nodes[nodes][entry]
            if not self._by_nodes[nodes]:
                del self._by_nodes[nodes]

    def ahead_of(self, later: Entry, rows: Collection[int]) -> list[Entry]:
        """Those that go before a group, and may use any of these nodes."""
        self._index()
        return [
            entry
            for nodes, entries in self._by_nodes.items()
            if np.frombuffer(nodes, bool)[list(rows)].any()
            for entry in entries
            if precedes(self._hints.sharing.current(entry.queued), later.queued)
        ]

    def _index(self) -> None:
        if self._indexed_at != (version := self._hints.rules_version):
            self._unindexed |= dict.fromkeys(self._nodes_of)
            self._by_nodes, self._nodes_of, self._indexed_at = {}, {}, version
        for entry in self._unindexed:
            nodes = self._nodes_of[entry] = self._hints.nodes_for(entry.queued).tobytes()
            self._by_nodes.setdefault(nodes, {})[entry] = None
        self._unindexed = {}
