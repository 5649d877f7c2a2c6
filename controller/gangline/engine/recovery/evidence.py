"""What a tree's pods show about the attempts that bound them."""

from collections.abc import Collection
from dataclasses import dataclass, field

from gangline.engine.store import Store
from gangline.model.attempts import COMPLETED, Attempt
from gangline.model.pods import Pod


@dataclass(slots=True)
class Record:
    attempt: Attempt
    bound: list[Pod] = field(default_factory=list)
    """Its pods that reached a node, in whatever state they are now."""
    unbound: list[Pod] = field(default_factory=list)
    """Its pods that still wait."""
    lost: list[Pod] = field(default_factory=list)
    """Its pods that a kubelet rejected, or whose node went before they ran."""

    @property
    def witnesses(self) -> list[Pod]:
        """The pods that show the attempt to be unfinished."""
        return [
            pod
            for pod in self.unbound + self.lost
            if pod.annotations.get(COMPLETED) != self.attempt.id
        ]

    @property
    def on_nodes(self) -> list[Pod]:
        return [pod for pod in self.bound + self.lost if pod.live]


def records(members: Collection[Pod], group_uid: str, store: Store) -> dict[str, Record]:
    """By attempt id. Those made for an earlier group of the same name are none of ours."""
    found: dict[str, Record] = {}
    peers: dict[str, set[str]] = {}
    for pod in members:
        if (attempt := pod.attempt) and attempt.group_uid == group_uid:
            record = found.setdefault(attempt.id, Record(attempt))
            (record.lost if pod.rejected or is_stranded(pod, store) else record.bound).append(pod)
            peers.setdefault(attempt.id, set()).update(attempt.peers)
    waiting = [pod for pod in members if pod.unbound and pod.key not in store.assumed]
    for id_, record in found.items():
        record.unbound = [pod for pod in waiting if pod.uid in peers[id_]]
    return found


def is_stranded(pod: Pod, store: Store) -> bool:
    nodes = store.cluster.nodes
    row = nodes.row(pod.node) if pod.live and not pod.running else None
    return row is not None and nodes.get(row) is None
