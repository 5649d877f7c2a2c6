"""Runs filters and scores for a pod set, and reuses their answers for as long as they hold."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from cachetools import FIFOCache

from gangline.engine.events import Events, RulesChanged
from gangline.engine.framework.calls import HookCall, add_scores
from gangline.engine.framework.registry import Plugins
from gangline.engine.placement.request import PodSet
from gangline.model.pods import Pod, Shape
from gangline.plugin import Bools, Demand, Finding, Floats, Ints, Mask, Refusal, Slope
from gangline.state.cluster import ClusterState

# This is more than any gang has members, and small enough to add up over every node.
MAX_SLOTS = 2**24
_CACHED_SHAPES = 128
# Scores that differ by less than this count as equal, and the node's name decides.
_TIE = 1e-6
# A node that will be free sooner wins over every preference.
_READY = 1e5
_PER_HOLDER = 0.01
# A node on which the work is covered wins over every preference of its own.
GUARANTEED = 1e4


@dataclass(slots=True)
class Fit:
    slots: Ints
    """The most pods of the pod set that each node could take, whatever other members do."""
    findings: Sequence[Finding]
    unsettled: Bools | None = None
    """The nodes allowed by those masks that other members could still widen."""

    @property
    def open(self) -> Bools:
        """Where the next pod may go."""
        return self.slots > 0 if self.unsettled is None else (self.slots > 0) & self.unsettled

    @property
    def demands(self) -> list[Demand]:
        return [each for each in self.findings if isinstance(each, Demand) and each.need > 0]


@dataclass(slots=True)
class WhatIf:
    """A cluster in which some pods have left, without the cost of taking each off its node."""

    extra: Mapping[Hashable, Ints]
    """What they leave free, by supply."""
    delayed: Mapping[Hashable, Ints] | None = None
    """The part of the free room that is not free yet. Nodes that need the least of it win."""
    holders: Ints | int = 0
    """How many pods hold that room. Of nodes that are equally ready, those with the fewest win."""


@dataclass(slots=True)
class _Static:
    fit: Fit
    scores: Floats | None = None
    """They are worked out only once the shape is known to fit."""


class _WithoutBorrowers:
    """The cluster, with the room of the borrowers free."""

    def __init__(self, cluster: ClusterState, lent: Mapping[Hashable, Ints]) -> None:
        self._cluster = cluster
        self._lent = lent

    def free(self, resource: str) -> Ints:
        return self._cluster.free(resource) + self._lent.get(resource, 0)

    def __getattr__(self, name: str) -> object:
        return getattr(self._cluster, name)


class Evaluator:
    def __init__(self, plugins: Plugins, cluster: ClusterState, events: Events) -> None:
        self.plugins = plugins
        self.cluster = cluster
        self.what_if: WhatIf | None = None
        self._static_version = cluster.nodes.version
        self._static: FIFOCache[Shape, _Static] = FIFOCache(_CACHED_SHAPES)
        self._additive: FIFOCache[Shape, tuple[int, Fit]] = FIFOCache(_CACHED_SHAPES)
        events.subscribe(lambda _: self._static.clear(), RulesChanged)

    @contextmanager
    def under(self, what_if: WhatIf | None) -> Iterator[None]:
        before = self.what_if, self._additive
        if what_if:
            self.what_if, self._additive = what_if, FIFOCache(_CACHED_SHAPES)
        try:
            yield
        finally:
            self.what_if, self._additive = before

    def allowed(self, shape: Shape) -> Bools:
        """The nodes that the static filters allow."""
        return self._static_for(shape).fit.open

    def demands(self, shape: Shape) -> list[Demand]:
        found = self._ask(self.plugins.filter_additive, (Demand,), shape, self.cluster)
        return [each for each in self._with_freed(found) if isinstance(each, Demand)]

    def readiness(self, shape: Shape, stateful: Sequence[Demand] = ()) -> Floats:
        """How many pods of the shape, and what part of one more, each node has room for now."""
        delayed = (self.what_if and self.what_if.delayed) or {}
        demands = [*self.shape_fit(shape).demands, *stateful]
        ready: Floats = np.minimum.reduce(
            [(x.free - delayed.get(x.name, 0)) / x.need for x in demands]
        )
        return ready

    def fit(self, pod_set: PodSet, pod: Pod) -> Fit:
        if pod_set.refusal:
            return Fit(np.zeros(self.cluster.nodes.size, np.int64), [pod_set.refusal])
        fit = self.shape_fit(pod.shape)
        if pod_set.within:
            fit = _narrowed(fit, [pod_set.within])
        if not pod_set.stateful:
            return fit
        calls = [call for call in self.plugins.filter if call.plugin in pod_set.stateful]
        findings = self._ask(calls, (Mask, Demand, Refusal), pod, self.cluster)
        findings += pod_set.limits(pod) if pod_set.limits else ()
        return _narrowed(fit, self._with_freed(findings)) if findings else fit

    def shape_fit(self, shape: Shape) -> Fit:
        """The fit under the static and additive filters, without the stateful ones."""
        version, fit = self._additive.get(shape, (None, None))
        if fit is None or version != self.cluster.version:
            fit = _narrowed(self._static_for(shape).fit, self.demands(shape))
            self._additive[shape] = (self.cluster.version, fit)
        return fit

    def scores(self, pod_set: PodSet, pod: Pod) -> Slope:
        size = self.cluster.nodes.size
        first, step = self._static_scores(pod_set.shape), np.zeros(size)
        if self.what_if and self.what_if.delayed is not None:
            stateful = [each for each in self.fit(pod_set, pod).demands if each.held_by]
            ready = self.readiness(pod_set.shape, stateful) - _PER_HOLDER * self.what_if.holders
            return Slope(first + _READY * ready, step - _READY)
        cluster: object = self.cluster
        if covered := pod_set.covered:
            cluster = _WithoutBorrowers(self.cluster, covered.lent)
            first = first if covered.nodes is None else first + GUARANTEED * covered.nodes
        for call in self.plugins.score_additive:
            if slope := call.one(Slope, pod_set.shape, cluster):
                call.check_scores(slope.first, size)
                call.check_scores(slope.step, size)
                first = first + call.weight * slope.first
                step += call.weight * slope.step
        calls = [call for call in self.plugins.score if call.plugin in pod_set.stateful]
        return Slope(add_scores(first, calls, pod, self.cluster), step)

    def _with_freed(self, findings: list[Finding]) -> list[Finding]:
        if not (extra := self.what_if and self.what_if.extra):
            return findings
        return [
            replace(x, free=x.free + extra[x.name])
            if isinstance(x, Demand) and x.name in extra
            else x
            for x in findings
        ]

    def _static_for(self, shape: Shape) -> _Static:
        nodes, quarantine = self.cluster.nodes, self.plugins.quarantine
        if nodes.version != self._static_version:
            self._static_version = nodes.version
            self._static.clear()
        if (static := self._static.get(shape)) is None:
            slots = nodes.present * MAX_SLOTS
            masks: list[Finding] = []
            found = self._ask(self.plugins.filter_static, (Mask,), shape, nodes)
            for mask in (*found, *quarantine.closed_nodes(nodes)):
                assert isinstance(mask, Mask)
                if not (mask.allowed | ~nodes.present).all():
                    slots *= mask.allowed
                    masks.append(Mask(mask.allowed, mask.reason, settled=True))
            static = self._static[shape] = _Static(Fit(slots, masks))
        return static

    def _static_scores(self, shape: Shape) -> Floats:
        static, nodes = self._static_for(shape), self.cluster.nodes
        if static.scores is None:
            by_name: Floats = nodes.name_order.astype(float) * (-_TIE / max(nodes.size, 1))
            static.scores = add_scores(by_name, self.plugins.score_static, shape, nodes)
        return static.scores

    def _ask(
        self, calls: list[HookCall], expected: tuple[type[Finding], ...], *args: object
    ) -> list[Finding]:
        self.cluster.time_slice.check()
        size = self.cluster.nodes.size
        findings = []
        for call in calls:
            for finding in call.many(expected, *args):
                if isinstance(finding, Mask):
                    call.check_array(finding.allowed, "b", size)
                elif isinstance(finding, Demand):
                    call.check_array(finding.free, "i", size)
                    if not isinstance(finding.need, int | np.integer) or finding.need < 0:
                        raise call.error(f"gave the need {finding.need!r}, which is not a count")
                findings.append(finding)
        return findings


def _narrowed(fit: Fit, findings: Sequence[Finding]) -> Fit:
    slots, unsettled = fit.slots.copy(), None
    for finding in findings:
        if isinstance(finding, Demand):
            if finding.need > 0:
                free = finding.free if finding.need == 1 else finding.free // finding.need
                np.minimum(slots, free, out=slots)
        elif isinstance(finding, Refusal):
            slots[:] = 0
        elif finding.settled:
            slots *= finding.allowed
        else:
            unsettled = finding.allowed if unsettled is None else unsettled & finding.allowed
    return Fit(np.maximum(slots, 0, out=slots), [*fit.findings, *findings], unsettled)
