"""Why a group waits, and the smallest changes that the engine confirms would let it run."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cache

from gangline.config import Config
from gangline.documents import Document
from gangline.engine.claims import Claimant
from gangline.inspection.changes import Change, Guesses, Ladder, edited
from gangline.inspection.obstacles import Holder, ShapeReport, obstacles
from gangline.inspection.quotas import quota_in_the_way
from gangline.inspection.status import members_of, published
from gangline.inspection.targets import Target, identity
from gangline.model.groups import GroupKey
from gangline.simulation.admission import admit
from gangline.simulation.simulator import Outcome, Simulator
from gangline.text import counted, some_of


@dataclass
class Explanation:
    subject: str
    reason: str
    message: str
    published: str = ""
    """What the scheduler last said, if that is something else."""
    shapes: list[ShapeReport] = field(default_factory=list)
    holders: list[Holder] = field(default_factory=list)
    preemption: str = ""
    suggestions: list[str] = field(default_factory=list)


def published_only(target: Target, documents: Sequence[Document], config: Config) -> Explanation:
    """For callers who may not read the nodes, or other namespaces."""
    simulator = Simulator(config)
    simulator.load(documents, tolerant=True)
    scheduler = simulator.scheduler
    if _suspended(target, documents):
        return Explanation(str(target), "Suspended", _SUSPENDED)
    if (root := target.root(scheduler)) is None:
        return _without_pods(target, documents)
    if not any(pod.unbound for pod in target.pods(scheduler)):
        return Explanation(str(target), "Scheduled", "all its pods are on nodes")
    return Explanation(str(target), *published(members_of(scheduler, root)))


_SUSPENDED = "it is suspended, so it has no pods. Kueue does that until it admits a Job"


class Explainer:
    def __init__(
        self,
        target: Target,
        config: Config,
        names: Collection[str] | None,
        now: float,
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.confirmed: list[Change] = []
        self._target = target
        self._config = config
        self._names = names
        self._now = now
        self._progress = progress

    def explain(self, given: Sequence[Document]) -> Explanation:
        target = self._target
        if not _suspended(target, given):
            return self._explain(given)
        resumed = edited(
            given,
            {target, target._replace(namespace="")},
            lambda body: body["spec"].update(suspend=False),
        )
        explanation = self._explain(resumed)
        if explanation.reason == "Fits":
            self.confirmed.append(Change("resume it", resumed))
            explanation.suggestions = ["resume it"]
        else:
            explanation.suggestions = [f"resume it, and {each}" for each in explanation.suggestions]
        explanation.reason = "Suspended"
        explanation.message = f"{_SUSPENDED}. Once it is resumed: {explanation.message}"
        return explanation

    def _explain(self, given: Sequence[Document]) -> Explanation:
        target, documents = self._target, admit(given)
        self._progress("running the engine")
        simulator = self._loaded(documents)
        scheduler = simulator.scheduler
        pods, root = target.pods(scheduler), target.root(scheduler)
        if root is None:
            return _without_pods(target, documents)
        waiting = [pod for pod in pods if pod.unbound]
        explanation = Explanation(str(target), "Scheduled", "all its pods are on nodes")
        if quota := self._quota(given, documents, simulator, root):
            return Explanation(str(target), "QuotaExceeded", quota)
        if not waiting:
            return explanation
        if not any(map(scheduler.owns, waiting)):
            message = f"it names the scheduler {waiting[0].scheduler}; see --scheduler-name"
            return Explanation(str(target), "OtherScheduler", message)

        said = published(waiting)[1] if any(pod.scheduled for pod in waiting) else ""
        outcome = simulator.run(self._now)
        left = sorted(
            (pod for pod in waiting if pod.key in outcome.pending), key=lambda x: not x.gated
        )
        if not left:
            explanation.reason, explanation.message = (
                "Fits",
                _placement(outcome, [pod.key for pod in waiting]),
            )
            explanation.published = said
            return explanation
        explanation.reason, explanation.message = (
            outcome.reasons[left[0].key],
            outcome.pending[left[0].key],
        )
        explanation.published = "" if said.startswith(explanation.message) else said

        groups = scheduler.store.groups
        root = groups.lineage(groups.key_of(left[0])).root
        entry = scheduler.queue.entries.get(root)
        found = obstacles(scheduler, entry.claimant if entry else Claimant(root, ()))
        explanation.shapes, explanation.holders = found.shapes, found.holders
        explanation.preemption = found.preemption
        for ladder in Guesses(documents, scheduler, root, found, explanation.message):
            if change := self._smallest(ladder, outcome, [pod.key for pod in left]):
                self.confirmed.append(change)
        explanation.suggestions = [change.text for change in self.confirmed]
        return explanation

    def _smallest(self, ladder: Ladder, before: Outcome, stuck: list[str]) -> Change | None:
        @cache
        def attempt(step: int) -> Change | None:
            change = ladder.step(step)
            self._progress(f"trying to {change.text}")
            after = self._loaded(change.documents).run(self._now)
            if not any(key in after.bindings for key in stuck):
                return None
            if (evicted := len(after.evictions) - len(before.evictions)) > 0:
                change.text += f", which evicts {counted(evicted, 'pod')}"
            if left := sum(key in after.pending for key in stuck):
                change.text += f" ({counted(left, 'pod')} would still wait)"
            return change

        # Small answers are the usual ones, and large trials are slow.
        low, high = 0, 0
        while high < ladder.steps and not attempt(high):
            low, high = high + 1, max(high + 1, min(4 * high + 3, ladder.steps - 1))
        if high >= ladder.steps:
            return None
        return attempt(low + bisect_left(range(low, high), True, key=lambda x: bool(attempt(x))))

    def _loaded(self, documents: Sequence[Document]) -> Simulator:
        simulator = Simulator(self._config, self._names)
        simulator.load(documents, tolerant=documents[0].source == "cluster" if documents else False)
        return simulator

    def _quota(
        self,
        given: Sequence[Document],
        documents: Sequence[Document],
        simulator: Simulator,
        root: GroupKey,
    ) -> str:
        scheduler = simulator.scheduler
        real = {
            (each.namespace or "default", each.name)
            for each in map(identity, given)
            if each.kind == "Pod"
        }
        members = [pod for pod in members_of(scheduler, root) if pod.live]
        # The simulation made the pods that a Job lacks. Others are taken to be like their siblings.
        missing = [pod for pod in members if (pod.namespace, pod.name) not in real]
        if (group := scheduler.store.groups.get(root)) and not group.composite and not root.lone:
            missing += members[-1:] * (
                (group.minimum or 0) - len(scheduler.store.groups.members(root))
            )
        existing = [
            pod
            for pod in scheduler.store.pods.values()
            if pod.namespace == root.namespace and (pod.namespace, pod.name) in real
        ]
        return quota_in_the_way(documents, existing, missing)


def _suspended(target: Target, documents: Sequence[Document]) -> bool:
    document = target.document(documents) or target._replace(namespace="").document(documents)
    return document is not None and (document.body.get("spec") or {}).get("suspend") is True


def _without_pods(target: Target, documents: Sequence[Document]) -> Explanation:
    if target.document(documents) is None:
        raise target.missing(documents)
    return Explanation(str(target), "NoPods", "it has no pod that waits or runs")


def _placement(outcome: Outcome, pods: list[str]) -> str:
    nodes = sorted({outcome.bindings[key] for key in pods if key in outcome.bindings})
    evicting = (
        f", with {counted(len(outcome.evictions), 'eviction')} in the cluster"
        if outcome.evictions
        else ""
    )
    return f"it fits now, on {some_of(nodes)}{evicting}"
