"""Finds out why a group does not fit, by placing as much of it as does."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from gangline.engine.cache.membership import shortage
from gangline.engine.decisions import MAX_HINTED_SHAPES, Reason, RoomNeeded, Waiting
from gangline.engine.diagnosis import (
    Cause,
    Diagnosis,
    Labels,
    MissingLabels,
    MissingMembers,
    OtherDomain,
    Refused,
    Rejections,
    Shortfall,
)
from gangline.engine.events import PodsPlaced
from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.bounds import Bounds
from gangline.engine.placement.closest_domain import closest_domain, started_children
from gangline.engine.placement.greedy import fill_partly
from gangline.engine.placement.identical import is_countable
from gangline.engine.placement.partitions import Partition
from gangline.engine.placement.request import GroupRequest
from gangline.engine.precedence.victim_scope import NOBODY
from gangline.model.pods import Shape
from gangline.plugin import Bools, Demand, Finding, Mask, Refusal


def diagnose(assignment: Assignment, exhausted: bool, reserved_nodes: int) -> Waiting:
    """The assignment must be empty, and is left so."""
    root = assignment.root
    needed = room_needed(assignment)
    finder = _CauseFinder(assignment)
    diagnosis = Diagnosis(finder.cause(root, None), exhausted, reserved_nodes)
    assignment.undo()
    if not root.pod_sets:
        return Waiting(Reason.WAITING_FOR_MEMBERS, diagnosis)
    reason = Reason.UNSUPPORTED if finder.unsupported else Reason.UNSCHEDULABLE
    wakes_on = (PodsPlaced,) if finder.needs_neighbours else ()
    return Waiting(Reason.BUDGET_EXHAUSTED if exhausted else reason, diagnosis, needed, wakes_on)


def room_needed(assignment: Assignment) -> RoomNeeded:
    root, shapes = assignment.root, Counter[Shape]()
    for pod_set in root.pod_sets:
        shapes[pod_set.shape] += len(pod_set.pods)
    members = max(1, assignment.least(root))
    if len(shapes) > MAX_HINTED_SHAPES:
        fit = assignment.evaluator.shape_fit
        for shape in sorted(shapes, key=lambda x: fit(x).slots.sum())[MAX_HINTED_SHAPES:]:
            members -= shapes.pop(shape)
    return RoomNeeded(
        tuple(shapes.items()), members, NOBODY, _levels(root), is_countable(assignment)
    )


def _levels(root: GroupRequest) -> tuple[str, ...]:
    """Levels that a plugin has added are left out, since their names need not identify them."""
    names = tuple(level.name for level in root.required.levels) if root.required else ()
    declared = tuple(level.key for level in root.membership.group.topology)
    return names if names == declared[: len(names)] else ()


class _CauseFinder:
    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self.unsupported = False
        fits = Bounds(assignment).fits.values()
        self.needs_neighbours = any(fit.unsettled is not None for fit in fits)

    def cause(self, request: GroupRequest, within: Bools | None) -> Cause:
        assignment, membership = self._assignment, request.membership
        if not membership.ready:
            return MissingMembers(shortage(membership))
        joining = bool(request.running) and assignment.least(request) == 0
        domain: Labels = ()
        if required := request.required:
            confined = assignment.confined(request, within)
            assert confined is not None
            if not confined.any():
                return self._no_domain(required, within)
            closest = closest_domain(assignment, request, required, confined)
            within, domain = confined & (required.ids == closest), required.labels(closest)
        fill_partly(assignment, request, within)

        child = None
        if not request.composite:
            fitting = membership.minimum - assignment.least(request)
            cause = self._member_cause(request, within)
        else:
            fitting, child = started_children(assignment, request), self._child_at_fault(request)
            cause = self.cause(child, within) if child else None
        blamed = child.membership.group if child else None
        return Shortfall(
            membership.group, fitting, membership.minimum, domain, joining, blamed, cause
        )

    def _no_domain(self, required: Partition, within: Bools | None) -> Cause:
        nodes = self._assignment.nodes.present & (True if within is None else within)
        if not nodes.any():
            return Rejections(None)
        labels = {x.name: x.ids[nodes] >= 0 for x in required.levels if x.required}
        absent = [name for name, present in labels.items() if not present.any()]
        lacking = absent or [name for name, present in labels.items() if not present.all()]
        return MissingLabels(lacking, within is not None) if lacking else OtherDomain(required.name)

    def _child_at_fault(self, request: GroupRequest) -> GroupRequest | None:
        least, remaining = self._assignment.least, self._assignment.remaining
        unfinished = [x for x in request.children if least(x) or any(map(remaining, x.pod_sets))]
        return min(unfinished, key=lambda x: (not x.membership.ready, not least(x)), default=None)

    def _member_cause(self, request: GroupRequest, within: Bools | None) -> Cause | None:
        assignment = self._assignment
        if not (left := list(filter(assignment.remaining, request.pod_sets))):
            return None
        # Workers that would fit if only their leader did are not the ones to blame.
        pod_set = min(left, key=lambda x: (x.refusal is None, assignment.fit(x).slots.any()))
        findings = assignment.fit(pod_set).findings
        pod = pod_set.pods[-assignment.remaining(pod_set)].name if len(request.pod_sets) > 1 else ""
        if refusal := next((each for each in findings if isinstance(each, Refusal)), None):
            self.unsupported |= refusal.unsupported
            # The engine's own refusals name the pod already.
            return Refused(refusal.reason, "" if pod_set.refusal else pod)
        nodes = assignment.nodes.present & (True if within is None else within)
        if not nodes.any():
            return Rejections(None, pod)
        self.needs_neighbours |= any(isinstance(x, Mask) and not x.settled for x in findings)
        return Rejections(rejections(findings, nodes), pod)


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
