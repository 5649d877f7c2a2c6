"""Says why a group does not fit. A message names counts and rules, and never another's pod."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from gangline.engine.cache.membership import shortage
from gangline.engine.decisions import Reason, Waiting, Wanted
from gangline.engine.placement.assignment import Board
from gangline.engine.placement.bounds import Room
from gangline.engine.placement.closest_domain import roomiest_domain, started_children
from gangline.engine.placement.greedy import fill_partly
from gangline.engine.placement.partitions import Partition
from gangline.engine.placement.request import Branch, Cohort
from gangline.model.pods import Shape
from gangline.plugin import Bools, Demand, Finding, Mask, Refusal
from gangline.text import of_nodes

_MAX_CAUSES = 5
_NO_NODES = "the cluster has no nodes"


def diagnose(board: Board, exhausted: bool) -> Waiting:
    """The board must be empty, and is left so."""
    root = board.root
    shapes: Counter[Shape] = Counter()
    for cohort in root.cohorts:
        shapes[cohort.shape] += len(cohort.pods)
    wanted = Wanted(tuple(shapes.items()), max(1, board.least(root)))
    explainer = _Explainer(board)
    message = explainer.explain(root, None)
    board.undo()
    reason = Reason.UNSUPPORTED if explainer.unsupported else Reason.UNSCHEDULABLE
    if not root.cohorts:
        return Waiting(Reason.WAITING_FOR_MEMBERS, message)
    if exhausted:
        reason = Reason.BUDGET_EXHAUSTED
        message = f"the search budget ran out, so a placement may exist; at best so far, {message}"
    return Waiting(reason, message, wanted, explainer.wants_company)


class _Explainer:
    def __init__(self, board: Board) -> None:
        self._board = board
        self.unsupported = False
        self.wants_company = any(
            fit.unsettled is not None for fit in Room(board, board.root).fits.values()
        )

    def explain(self, branch: Branch, within: Bools | None) -> str:
        board = self._board
        if not branch.roster.ready:
            return f"waiting for members: {shortage(branch.roster)}"
        started = board.least(branch) == 0
        domain = ""
        if required := branch.required:
            confined = board.confined(branch, within)
            assert confined is not None
            if not confined.any():
                return self._missing_labels(required, within)
            nearest = roomiest_domain(board, branch, required, confined)
            within = confined & (required.ids == nearest)
            domain = required.describe(nearest)
        fill_partly(board, branch, within)

        minimum = branch.roster.minimum
        if branch.composite:
            unit, have = "groups", started_children(board, branch)
            cause = self._child_cause(branch, within)
        else:
            unit, have = "pods", minimum - board.least(branch)
            cause = self._member_cause(branch, within)
        if started and branch.running:
            head = f"waiting to join {branch.roster.group}" + (f" in {domain}" if domain else "")
        elif domain:
            head = f"{domain} has room for {have} of {minimum} {unit}"
        else:
            head = f"{have} of {minimum} {unit} fit"
        return f"{head}: {cause}" if cause else head

    def _missing_labels(self, required: Partition, within: Bools | None) -> str:
        nodes = self._board.nodes.present & (True if within is None else within)
        if not nodes.any():
            return _NO_NODES
        labels = {x.name: x.ids[nodes] >= 0 for x in required.levels if x.required}
        absent = [name for name, present in labels.items() if not present.any()]
        lacking = absent or [name for name, present in labels.items() if not present.all()]
        if not lacking:
            return f"its running members are in another {required.name}"
        subject = "no node" if within is None else "no node here"
        return f"{subject} has the label{'s' * (len(lacking) > 1)} {' and '.join(lacking)}"

    def _child_cause(self, branch: Branch, within: Bools | None) -> str:
        board = self._board
        unfinished = [
            child
            for child in branch.children
            if board.least(child) or any(map(board.remaining, child.cohorts))
        ]
        if not unfinished:
            return ""
        child = min(unfinished, key=lambda each: (not each.roster.ready, not board.least(each)))
        return f"{child.roster.group}: {self.explain(child, within)}"

    def _member_cause(self, branch: Branch, within: Bools | None) -> str:
        left = [cohort for cohort in branch.cohorts if self._board.remaining(cohort)]
        if not left:
            return ""
        # Workers that only lack their leader's company are not the ones to blame.
        cohort = min(left, key=lambda x: (x.refusal is None, self._board.fit(x).slots.any()))
        cause = self._causes(cohort, within)
        if len(branch.cohorts) > 1 and not cohort.refusal:
            return f"for {cohort.pods[-self._board.remaining(cohort)].name}, {cause}"
        return cause

    def _causes(self, cohort: Cohort, within: Bools | None) -> str:
        findings = self._board.fit(cohort).findings
        if refusal := next((each for each in findings if isinstance(each, Refusal)), None):
            self.unsupported |= refusal.unsupported
            return refusal.reason
        nodes = self._board.nodes.present & (True if within is None else within)
        if not nodes.any():
            return _NO_NODES
        self.wants_company |= any(isinstance(x, Mask) and not x.settled for x in findings)
        counts = rejections(findings, nodes)
        return ", ".join(of_nodes(count, why) for why, count in counts.most_common(_MAX_CAUSES))


def rejections(findings: Sequence[Finding], nodes: Bools) -> Counter[str]:
    """A node counts against the first rule that rejects it, or every supply that it lacks."""
    counts: Counter[str] = Counter()
    lacking = np.zeros_like(nodes)
    for finding in findings:
        if isinstance(finding, Demand):
            out = nodes & (finding.free < finding.need) & (finding.need > 0)
            lacking |= out
            counts[finding.reason] = max(counts[finding.reason], int(out.sum()))
        elif isinstance(finding, Mask):
            out = nodes & ~lacking & ~finding.allowed
            nodes = nodes & ~out
            counts[finding.reason] += int(out.sum())
    return +counts
