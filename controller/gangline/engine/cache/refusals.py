"""The nodes, victims and members that the API server refused, avoided while there are others."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from gangline.engine.decisions import Placement
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod
from gangline.state.cluster import ClusterState
from gangline.state.trial import Trial

_REMEMBERED_SECONDS = 600


class _Refusal(NamedTuple):
    pod: Pod
    until: float


class Refusals:
    """A node is avoided by the refused pod's group, since a policy may object only to that pod.

    Once the pod has been accepted elsewhere, its whole namespace avoids the node. One tenant's
    policies never close a node to another.
    """

    def __init__(self) -> None:
        # The key is the root of a tree, or a namespace.
        self._nodes: dict[GroupKey | str, dict[str, _Refusal]] = {}
        self._victims: dict[str, _Refusal] = {}
        self._deleted: dict[str, _Refusal] = {}
        self._expiry = math.inf

    @property
    def victims(self) -> list[Pod]:
        return [each.pod for each in self._victims.values()]

    def any_left(self, now: float) -> bool:
        if now >= self._expiry:
            self._expire(now)
        return self._expiry < math.inf

    def note_bind(self, root: GroupKey, pod: Pod, node: str, now: float) -> bool:
        """Returns whether that is news."""
        nodes = self._nodes.setdefault(root, {})
        news, nodes[node] = node not in nodes, self._refusal(pod, now)
        return news

    def note_eviction(self, victim: Pod, now: float) -> bool:
        """Returns whether that is news."""
        news = victim.key not in self._victims
        self._victims[victim.key] = self._refusal(victim, now)
        return news

    def note_deleted(self, pod: Pod, now: float) -> None:
        """Its bind did not find it, although the watch still shows it."""
        self._deleted[pod.uid] = self._refusal(pod, now)

    def existing(self, pods: list[Pod], need: int) -> list[Pod]:
        """Those that were not found deleted, or all if that leaves fewer than `need`."""
        if not self._deleted:
            return pods
        left = [pod for pod in pods if pod.uid not in self._deleted]
        return left if len(left) >= need else pods

    def note_accepted(self, root: GroupKey, placements: Iterable[Placement]) -> None:
        """These binds, or their dry runs, have passed."""
        if not (root in self._nodes or root.namespace in self._nodes):
            return
        own, shared = self._nodes.get(root, {}), self._nodes.setdefault(root.namespace, {})
        accepted = {pod.uid: node for pod, node in placements}
        for node in accepted.values():
            own.pop(node, None)
            shared.pop(node, None)
        shared |= {node: each for node, each in own.items() if each.pod.uid in accepted}

    def forget_victim(self, victim: Pod) -> None:
        self._victims.pop(victim.key, None)

    def close_nodes(self, root: GroupKey, cluster: ClusterState, trial: Trial) -> int:
        """Close the nodes that the tree avoids, for this trial. Returns how many they are."""
        names = self._nodes.get(root, {}) | self._nodes.get(root.namespace, {})
        rows = [row for name in names if (row := cluster.nodes.row(name)) is not None]
        if rows:
            trial.close(rows)
        return len(rows)

    def _refusal(self, pod: Pod, now: float) -> _Refusal:
        self._expiry = min(self._expiry, now + _REMEMBERED_SECONDS)
        return _Refusal(pod, now + _REMEMBERED_SECONDS)

    def _expire(self, now: float) -> None:
        def fresh(refusals: dict[str, _Refusal]) -> dict[str, _Refusal]:
            return {key: each for key, each in refusals.items() if each.until > now}

        self._nodes = {key: left for key, each in self._nodes.items() if (left := fresh(each))}
        self._victims, self._deleted = fresh(self._victims), fresh(self._deleted)
        tables = (self._victims, self._deleted, *self._nodes.values())
        self._expiry = min((x.until for table in tables for x in table.values()), default=math.inf)
