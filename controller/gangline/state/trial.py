"""The undo log, through which placements and evictions are tried."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gangline.model.pods import Pod
from gangline.state.cluster import ClusterState


class _Moved(NamedTuple):
    pods: Sequence[Pod]
    rows: Sequence[int]
    added: bool
    version_before: int


class _Closed(NamedTuple):
    rows: Sequence[int]
    version_before: int


class _Reserved(NamedTuple):
    pod: Pod


class Trial:
    """Changes to the cluster that are undone on leaving the `with` block, unless committed."""

    def __init__(self, cluster: ClusterState, unreserve: Callable[[Pod], None]) -> None:
        self._cluster = cluster
        self._unreserve = unreserve
        self._log: list[_Moved | _Closed | _Reserved] = []

    def __enter__(self) -> "Trial":
        return self

    def __exit__(self, *_: object) -> None:
        self.rollback(0)

    def add(self, pods: Sequence[Pod], rows: Sequence[int]) -> None:
        self._log.append(_Moved(pods, rows, True, self._cluster.version))
        self._cluster.add(pods, rows)

    def remove(self, pods: Sequence[Pod]) -> None:
        placed = [self._cluster.placed[pod.key] for pod in pods]
        pods, rows = [pod for pod, _ in placed], [row for _, row in placed]
        self._log.append(_Moved(pods, rows, False, self._cluster.version))
        self._cluster.remove(pods, rows)

    def close(self, rows: Sequence[int]) -> None:
        """Nothing more fits on these nodes. It must be rolled back before a commit."""
        self._log.append(_Closed(rows, self._cluster.version))
        self._cluster.close(rows, 1)

    def reserving(self, pod: Pod) -> None:
        self._log.append(_Reserved(pod))

    def checkpoint(self) -> int:
        return len(self._log)

    def rollback(self, checkpoint: int) -> None:
        while len(self._log) > checkpoint:
            entry = self._log.pop()
            if isinstance(entry, _Reserved):
                self._unreserve(entry.pod)
                continue
            if isinstance(entry, _Closed):
                self._cluster.close(entry.rows, -1)
            else:
                undo = self._cluster.remove if entry.added else self._cluster.add
                undo(entry.pods, entry.rows)
            self._cluster.version = entry.version_before

    def commit(self) -> None:
        self._log.clear()
