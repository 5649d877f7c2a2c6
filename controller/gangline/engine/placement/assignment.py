"""The members placed so far in one trial."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from gangline.engine.decisions import Placement
from gangline.engine.placement.evaluator import Evaluator, Fit, WhatIf
from gangline.engine.placement.partitions import Partition
from gangline.engine.placement.request import GroupRequest, PodSet
from gangline.model.pods import Pod
from gangline.plugin import Bools, Slope
from gangline.state.trial import Trial


class Move(NamedTuple):
    pod_set: PodSet
    pods: Sequence[Pod]
    rows: Sequence[int]


class Assignment:
    def __init__(
        self, root: GroupRequest, evaluator: Evaluator, trial: Trial, reserving: bool = True
    ) -> None:
        self._reserve = evaluator.plugins.reserve if reserving else []
        self.root = root
        self.evaluator = evaluator
        self.nodes = evaluator.cluster.nodes
        self.moves: list[Move] = []
        self.placed = 0
        self.trial = trial
        self._checkpoints: list[int] = []
        self._rows: list[list[int]] = [[] for _ in root.pod_sets]

    def remaining(self, pod_set: PodSet) -> int:
        return len(pod_set.pods) - len(self._rows[pod_set.index])

    def rows(self, pod_set: PodSet) -> Sequence[int]:
        return self._rows[pod_set.index]

    def fit(self, pod_set: PodSet) -> Fit:
        return self.evaluator.fit(pod_set, pod_set.pods[-self.remaining(pod_set)])

    def scores(self, pod_set: PodSet) -> Slope:
        return self.evaluator.scores(pod_set, pod_set.pods[-self.remaining(pod_set)])

    def place(
        self, pod_set: PodSet, rows: Sequence[int], pods: Sequence[Pod] | None = None
    ) -> None:
        """Put the pod set's next pods on nodes that the filters have allowed."""
        taken = self._rows[pod_set.index]
        if pods is None:
            pods = pod_set.pods[len(taken) : len(taken) + len(rows)]
        self.moves.append(Move(pod_set, pods, rows))
        self._checkpoints.append(self.trial.checkpoint())
        taken += rows
        self.placed += len(rows)
        reserving = [call for call in self._reserve if call.plugin in pod_set.stateful]
        for pod, row in zip(pods, rows, strict=True) if reserving else ():
            self.trial.reserving(pod)
            for call in reserving:
                call(pod, row, self.evaluator.cluster)
        self.trial.add(pods, rows)

    def try_place(self, pod_set: PodSet, rows: Sequence[int], pods: Sequence[Pod]) -> bool:
        """Place pods on nodes that were chosen elsewhere, for as long as the filters agree."""
        if not pod_set.dependent:
            slots = self.evaluator.fit(pod_set, pods[0]).slots
            if (np.bincount(rows, minlength=self.nodes.size) > slots).any():
                return False
            self.place(pod_set, rows, pods)
            return True
        for pod, row in zip(pods, rows, strict=True):
            if not self.evaluator.fit(pod_set, pod).open[row]:
                return False
            self.place(pod_set, [row], [pod])
        return True

    def mark(self) -> int:
        return len(self.moves)

    def undo(self, mark: int = 0) -> list[Move]:
        """Take back the moves since the mark, and return them."""
        undone = self.moves[mark:]
        if undone:
            self.trial.rollback(self._checkpoints[mark])
            del self.moves[mark:], self._checkpoints[mark:]
            for move in undone:
                del self._rows[move.pod_set.index][-len(move.rows) :]
                self.placed -= len(move.rows)
        return undone

    def redo(self, moves: Iterable[Move]) -> None:
        """Repeat moves from the very state in which they were first made."""
        for move in moves:
            self.place(move.pod_set, move.rows, move.pods)

    def try_redo(self, moves: Iterable[Move]) -> bool:
        return all(self.try_place(move.pod_set, move.rows, move.pods) for move in moves)

    def prefer_seats(self, seats: Mapping[str, str]) -> None:
        """Swap interchangeable members, so that a node goes to the one nominated for it.

        Those that go on waiting then have the seats that their `nominatedNodeName` shows.
        """
        moves = self.undo()
        nominees: dict[tuple[PodSet, str | None], list[Pod]] = {}
        for pod_set in self.root.pod_sets:
            for pod in reversed(pod_set.pods):
                nominees.setdefault((pod_set, seats.get(pod.key)), []).append(pod)
        seated = [
            [
                own.pop() if (own := nominees.get((x, self.nodes.names[row]))) else None
                for row in rows
            ]
            for x, _, rows in moves
        ]
        taken = {pod.key for pods in seated for pod in pods if pod}
        rest = {
            x: iter([pod for pod in x.pods if pod.key not in taken]) for x in self.root.pod_sets
        }
        for (pod_set, _, rows), pods in zip(moves, seated, strict=True):
            self.place(pod_set, rows, [pod or next(rest[pod_set]) for pod in pods])

    @contextmanager
    def without(self, pods: Sequence[Pod] = (), what_if: WhatIf | None = None) -> Iterator[None]:
        """Try things as if these pods had left. At the end they are back, and nothing is placed."""
        checkpoint = self.trial.checkpoint()
        if pods:
            self.trial.remove(pods)
        try:
            with self.evaluator.under(what_if):
                yield
        finally:
            self.undo()
            self.trial.rollback(checkpoint)

    def classify_again(self) -> None:
        """Plugins answer for the pods that they classified last, which were another group's."""
        pods = [pod for each in self.root.membership.walk() for pod in each.waiting]
        for call in self.evaluator.plugins.classify:
            call(pods, self.evaluator.cluster)

    def placements(self, moves: Iterable[Move]) -> list[Placement]:
        names = self.nodes.names
        return [
            Placement(pod, names[row])
            for move in moves
            for pod, row in zip(move.pods, move.rows, strict=True)
        ]

    def placed_in(self, request: GroupRequest) -> int:
        return sum([len(self._rows[pod_set.index]) for pod_set in request.pod_sets])

    def occupied(self, request: GroupRequest) -> list[int]:
        """The rows of the group's members, running or just placed."""
        return request.running + [row for each in request.pod_sets for row in self.rows(each)]

    def domains(self, request: GroupRequest, level: Partition) -> set[int]:
        return set(level.ids[self.occupied(request)].tolist())

    def least(self, request: GroupRequest) -> int:
        """The fewest further members that could start the group."""
        if not request.composite:
            unmet = sum(
                max(0, need - sum(len(self.rows(pod_set)) for pod_set in pod_sets))
                for pod_sets, need in request.role_minimums
            )
            return max(unmet, request.need - self.placed_in(request))
        lacking = max(0, request.need - len(request.children))
        return lacking + sum(sorted(self.least(each) for each in request.children)[: request.need])

    def whole(self, request: GroupRequest) -> bool:
        """Whether the group is started, and nothing below it is partly placed."""
        return self.least(request) == 0 and all(
            self.whole(child) for child in request.children if self.placed_in(child)
        )

    def keeps_domains(self) -> bool:
        """Whether each group is in one required domain. Labels can change during a search."""
        for request in self.root.walk():
            if (required := request.required) and self.placed_in(request):
                domains = self.domains(request, required)
                if len(domains) > 1 or required.count in domains:
                    return False
        return True

    def confined(self, request: GroupRequest, within: Bools | None) -> Bools | None:
        """Narrows `within` to what the group's required level allows. None is every node."""
        if (required := request.required) is None:
            return within
        if rows := self.occupied(request):
            allowed: Bools = required.ids == required.ids[rows[0]]
        else:
            allowed = required.ids < required.count
        return allowed if within is None else within & allowed

    def spans(self) -> dict[tuple[int, int], int]:
        """How many preferred domains are spanned, by depth in the tree and level."""
        spans: dict[tuple[int, int], int] = {}
        for request in self.root.walk():
            for level, partition in enumerate(request.preferred):
                spanned = len(self.domains(request, partition))
                spans[request.depth, level] = spans.get((request.depth, level), 0) + spanned
        return dict(sorted(spans.items()))
