"""The members placed so far in one trial."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gangline.engine.placement.evaluator import Evaluator, Fit
from gangline.engine.placement.request import Branch, Cohort
from gangline.model.pods import Pod
from gangline.plugin import Bools, Slope
from gangline.state.trial import Trial


class Move(NamedTuple):
    cohort: Cohort
    pods: Sequence[Pod]
    rows: Sequence[int]


class Board:
    def __init__(
        self, root: Branch, evaluator: Evaluator, trial: Trial, reserving: bool = True
    ) -> None:
        self._reserve = evaluator.plugins.reserve if reserving else []
        self.root = root
        self.evaluator = evaluator
        self.nodes = evaluator.cluster.nodes
        self.moves: list[Move] = []
        self.placed = 0
        self.trial = trial
        self._checkpoints: list[int] = []
        self._rows: list[list[int]] = [[] for _ in root.cohorts]

    def remaining(self, cohort: Cohort) -> int:
        return len(cohort.pods) - len(self._rows[cohort.index])

    def rows(self, cohort: Cohort) -> Sequence[int]:
        return self._rows[cohort.index]

    def fit(self, cohort: Cohort) -> Fit:
        return self.evaluator.fit(cohort, cohort.pods[-self.remaining(cohort)])

    def scores(self, cohort: Cohort) -> Slope:
        return self.evaluator.scores(cohort, cohort.pods[-self.remaining(cohort)])

    def place(self, cohort: Cohort, rows: Sequence[int], pods: Sequence[Pod] | None = None) -> None:
        """Put the cohort's next pods on nodes that the filters have allowed."""
        taken = self._rows[cohort.index]
        if pods is None:
            pods = cohort.pods[len(taken) : len(taken) + len(rows)]
        self.moves.append(Move(cohort, pods, rows))
        self._checkpoints.append(self.trial.checkpoint())
        taken += rows
        self.placed += len(rows)
        reserving = [call for call in self._reserve if call.plugin in cohort.stakes]
        for pod, row in zip(pods, rows, strict=True) if reserving else ():
            self.trial.reserving(pod)
            for call in reserving:
                call(pod, row, self.evaluator.cluster)
        self.trial.add(pods, rows)

    def try_place(self, cohort: Cohort, rows: Sequence[int], pods: Sequence[Pod]) -> bool:
        """Place pods on nodes that were chosen elsewhere, for as long as the filters agree."""
        if not cohort.stakes:
            if (np.bincount(rows, minlength=self.nodes.size) > self.fit(cohort).slots).any():
                return False
            self.place(cohort, rows, pods)
            return True
        for pod, row in zip(pods, rows, strict=True):
            if not self.evaluator.fit(cohort, pod).open[row]:
                return False
            self.place(cohort, [row], [pod])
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
                del self._rows[move.cohort.index][-len(move.rows) :]
                self.placed -= len(move.rows)
        return undone

    def redo(self, moves: Iterable[Move]) -> None:
        """Repeat moves from the very state in which they were first made."""
        for move in moves:
            self.place(move.cohort, move.rows, move.pods)

    def try_redo(self, moves: Iterable[Move]) -> bool:
        return all(self.try_place(move.cohort, move.rows, move.pods) for move in moves)

    def placed_in(self, branch: Branch) -> int:
        return sum([len(self._rows[cohort.index]) for cohort in branch.cohorts])

    def occupied(self, branch: Branch) -> list[int]:
        """The rows of the branch's members, running or just placed."""
        return branch.running + [row for each in branch.cohorts for row in self._rows[each.index]]

    def least(self, branch: Branch) -> int:
        """The fewest further members that could start the branch."""
        if not branch.composite:
            unmet = sum(
                max(0, need - sum(len(self.rows(cohort)) for cohort in cohorts))
                for cohorts, need in branch.quotas
            )
            return max(unmet, branch.need - self.placed_in(branch))
        lacking = max(0, branch.need - len(branch.children))
        return lacking + sum(sorted(self.least(each) for each in branch.children)[: branch.need])

    def whole(self, branch: Branch) -> bool:
        """Whether the branch is started, and nothing below it is partly placed."""
        return self.least(branch) == 0 and all(
            self.whole(child) for child in branch.children if self.placed_in(child)
        )

    def keeps_domains(self) -> bool:
        """For plans that were begun in an earlier cycle, since when labels may have changed."""
        for branch in self.root.walk():
            if (required := branch.required) and self.placed_in(branch):
                domains = set(required.ids[self.occupied(branch)].tolist())
                if len(domains) > 1 or required.count in domains:
                    return False
        return True

    def confined(self, branch: Branch, within: Bools | None) -> Bools | None:
        """`within`, less what the branch's required level rules out. None is every node."""
        if (required := branch.required) is None:
            return within
        if rows := self.occupied(branch):
            allowed: Bools = required.ids == required.ids[rows[0]]
        else:
            allowed = required.ids < required.count
        return allowed if within is None else within & allowed

    def spans(self) -> dict[tuple[int, int], int]:
        """How many preferred domains are spanned, by depth in the tree and level."""
        spans: dict[tuple[int, int], int] = {}
        for branch in self.root.walk():
            for level, partition in enumerate(branch.preferred):
                spanned = len(set(partition.ids[self.occupied(branch)].tolist()))
                spans[branch.depth, level] = spans.get((branch.depth, level), 0) + spanned
        return dict(sorted(spans.items()))
