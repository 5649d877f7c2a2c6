"""Says why a group does not fit. A message names counts and rules, and never another's pod."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from gangline.engine.cache.membership import shortage
from gangline.engine.decisions import Reason, RoomNeeded, Waiting
from gangline.engine.events import PodsPlaced
from gangline.engine.placement.assignment import Assignment
from gangline.engine.placement.bounds import Bounds
from gangline.engine.placement.closest_domain import closest_domain, started_children
from gangline.engine.placement.greedy import fill_partly
from gangline.engine.placement.partitions import Partition
from gangline.engine.placement.request import GroupRequest, PodSet
from gangline.model.pods import Shape
from gangline.plugin import Bools, Demand, Finding, Mask, Refusal
from gangline.text import of_nodes

_MAX_CAUSES = 5
_NO_NODES = "the cluster has no nodes"


def diagnose(assignment: Assignment, exhausted: bool) -> Waiting:
    """The assignment must be empty, and is left so."""
    root = assignment.root
    shapes: Counter[Shape] = Counter()
    for pod_set in root.pod_sets:
        shapes[pod_set.shape] += len(pod_set.pods)
    wanted = RoomNeeded(tuple(shapes.items()), max(1, assignment.least(root)))
    explainer = _Explainer(assignment)
    message = explainer.explain(root, None)
    assignment.undo()
    reason = Reason.UNSUPPORTED if explainer.unsupported else Reason.UNSCHEDULABLE
    if not root.pod_sets:
        return Waiting(Reason.WAITING_FOR_MEMBERS, message)
    if exhausted:
        reason = Reason.BUDGET_EXHAUSTED
        message = f"the search budget ran out, so a placement may exist; at best so far, {message}"
    return Waiting(reason, message, wanted, (PodsPlaced,) if explainer.wants_company else ())


class _Explainer:
    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self.unsupported = False
        self.wants_company = any(
            fit.unsettled is not None for fit in Bounds(assignment).fits.values()
        )

    def explain(self, request: GroupRequest, within: Bools | None) -> str:
        assignment = self._assignment
        if not request.membership.ready:
            return f"waiting for members: {shortage(request.membership)}"
        started = assignment.least(request) == 0
        domain = ""
        if required := request.required:
            confined = assignment.confined(request, within)
            assert confined is not None
            if not confined.any():
                return self._missing_labels(required, within)
            nearest = closest_domain(assignment, request, required, confined)
            within = confined & (required.ids == nearest)
            domain = required.describe(nearest)
        fill_partly(assignment, request, within)

        minimum = request.membership.minimum
        if request.composite:
            unit, have = "groups", started_children(assignment, request)
            cause = self._child_cause(request, within)
        else:
            unit, have = "pods", minimum - assignment.least(request)
            cause = self._member_cause(request, within)
        if started and request.running:
            head = f"waiting to join {request.membership.group}" + (
                f" in {domain}" if domain else ""
            )
        elif domain:
            head = f"{domain} has room for {have} of {minimum} {unit}"
        else:
            head = f"{have} of {minimum} {unit} fit"
        return f"{head}: {cause}" if cause else head

    def _missing_labels(self, required: Partition, within: Bools | None) -> str:
        nodes = self._assignment.nodes.present & (True if within is None else within)
        if not nodes.any():
            return _NO_NODES
        labels = {x.name: x.ids[nodes] >= 0 for x in required.levels if x.required}
        absent = [name for name, present in labels.items() if not present.any()]
        lacking = absent or [name for name, present in labels.items() if not present.all()]
        if not lacking:
            return f"its running members are in another {required.name}"
        subject = "no node" if within is None else "no node here"
        return f"{subject} has the label{'s' * (len(lacking) > 1)} {' and '.join(lacking)}"

    def _child_cause(self, request: GroupRequest, within: Bools | None) -> str:
        assignment = self._assignment
        unfinished = [
            child
            for child in request.children
            if assignment.least(child) or any(map(assignment.remaining, child.pod_sets))
        ]
        if not unfinished:
            return ""
        child = min(
            unfinished, key=lambda each: (not each.membership.ready, not assignment.least(each))
        )
        return f"{child.membership.group}: {self.explain(child, within)}"

    def _member_cause(self, request: GroupRequest, within: Bools | None) -> str:
        left = [pod_set for pod_set in request.pod_sets if self._assignment.remaining(pod_set)]
        if not left:
            return ""
        # Workers that only lack their leader's company are not the ones to blame.
        pod_set = min(left, key=lambda x: (x.refusal is None, self._assignment.fit(x).slots.any()))
        cause = self._causes(pod_set, within)
        if len(request.pod_sets) > 1 and not pod_set.refusal:
            return f"for {pod_set.pods[-self._assignment.remaining(pod_set)].name}, {cause}"
        return cause

    def _causes(self, pod_set: PodSet, within: Bools | None) -> str:
        findings = self._assignment.fit(pod_set).findings
        if refusal := next((each for each in findings if isinstance(each, Refusal)), None):
            self.unsupported |= refusal.unsupported
            return refusal.reason
        nodes = self._assignment.nodes.present & (True if within is None else within)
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
