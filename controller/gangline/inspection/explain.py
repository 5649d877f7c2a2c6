"""Why a group waits, and the smallest changes that the engine confirms would let it run."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from gangline.config import Config
from gangline.documents import Document
from gangline.engine.queries.obstacles import Holder, ShapeReport
from gangline.inspection.neighbours import admit_around
from gangline.inspection.resource_quotas import quota_in_the_way
from gangline.inspection.simulations import Simulations
from gangline.inspection.status import published
from gangline.inspection.suggestions.changes import Change
from gangline.inspection.suggestions.guesses import guesses
from gangline.inspection.suggestions.situation import Situation
from gangline.inspection.suspension import SUSPENDED, is_suspended, resumed
from gangline.inspection.targets import Target
from gangline.model.pods import Pod
from gangline.simulation.control_plane.admission import admit
from gangline.simulation.simulator import Outcome, Simulator
from gangline.text import counted, some_of

_MAX_HOLDERS = 8
_SCHEDULED = ("Scheduled", "all its pods are on nodes")


@dataclass
class Explanation:
    subject: str
    reason: str
    message: str
    published: str = ""
    """What the scheduler last said, if that is something else."""
    shapes: list[ShapeReport] = field(default_factory=list)
    holders: list[Holder] = field(default_factory=list)
    more_holders: int = 0
    """How many smaller holders are left out."""
    preemption: str = ""
    suggestions: list[str] = field(default_factory=list)
    queue: str = ""


def published_only(target: Target, documents: Sequence[Document], config: Config) -> Explanation:
    """Repeats what the scheduler has said, for a user who may read only one namespace."""
    if is_suspended(target, documents):
        return Explanation(str(target), "Suspended", SUSPENDED)
    simulator = Simulator(config)
    simulator.load(documents, tolerant=True)
    view = simulator.scheduler.view
    if (root := target.root(view)) is None:
        return _without_pods(target, documents)
    if not any(pod.unbound for pod in target.pods(view)):
        return Explanation(str(target), *_SCHEDULED)
    return Explanation(str(target), *published(view.groups.members_under(root)))


class Explainer:
    def __init__(
        self,
        target: Target,
        config: Config,
        names: Collection[str] | None,
        now: float,
        progress: Callable[[str], None] = lambda _: None,
        *,
        live: bool = False,
    ) -> None:
        """`live` says that the documents are a cluster's own, which the user cannot correct."""
        self.confirmed: list[Change] = []
        self._target = target
        self._simulations = Simulations(config, names, tolerant=live)
        self._now = now
        self._progress = progress
        self._live = live

    def explain(self, given: Sequence[Document]) -> Explanation:
        if not is_suspended(self._target, given):
            return self._explain(given)
        documents = resumed(self._target, given)
        later = self._explain(documents)
        suggestions = [f"resume it, and {each}" for each in later.suggestions]
        if later.reason == "Fits":
            self.confirmed.append(Change("resume it", documents))
            suggestions = ["resume it"]
        message = f"{SUSPENDED}. Once it is resumed: {later.message}"
        return replace(later, reason="Suspended", message=message, suggestions=suggestions)

    def _explain(self, given: Sequence[Document]) -> Explanation:
        self._progress("Running the engine")
        target = self._target
        documents = admit_around(target, given) if self._live else admit(given)
        simulator = self._simulations.loaded(documents)
        view = simulator.scheduler.view
        if (root := target.root(view)) is None:
            return _without_pods(target, documents)
        if quota := quota_in_the_way(given, view, root):
            return Explanation(str(target), "QuotaExceeded", quota)
        if not (waiting := [pod for pod in target.pods(view) if pod.unbound]):
            return Explanation(str(target), *_SCHEDULED)
        if not any(map(view.owns, waiting)):
            message = f"it names the scheduler {waiting[0].scheduler}; see --scheduler-name"
            return Explanation(str(target), "OtherScheduler", message)
        return self._explain_waiting(documents, simulator, waiting)

    def _explain_waiting(
        self, documents: list[Document], simulator: Simulator, waiting: list[Pod]
    ) -> Explanation:
        subject, view = str(self._target), simulator.scheduler.view
        said = published(waiting)[1] if any(pod.scheduled for pod in waiting) else ""
        outcome = simulator.run(self._now)
        if not (stuck := [pod for pod in waiting if pod.key in outcome.pending]):
            return Explanation(subject, "Fits", _placement(outcome, waiting), said)

        telling = next((pod for pod in stuck if pod.gated), stuck[0])
        message, groups = outcome.pending[telling.key], view.groups
        root = groups.root_of(telling)
        situation = Situation(documents, view, root)
        found = situation.obstacles
        told = next((x.message for _, x in view.status(root).pods), "")
        confirm = partial(self._confirm, outcome, stuck)
        ladders = guesses(situation)
        self.confirmed += filter(None, (ladder.smallest(confirm) for ladder in ladders))
        return Explanation(
            subject,
            outcome.reasons[telling.key],
            message,
            published="" if said in (message, told) else said,
            shapes=found.shapes,
            holders=found.holders[:_MAX_HOLDERS],
            more_holders=len(found.holders[_MAX_HOLDERS:]),
            preemption=found.preemption,
            suggestions=[change.text for change in self.confirmed],
            queue=found.queue,
        )

    def _confirm(self, before: Outcome, stuck: list[Pod], change: Change) -> Change | None:
        """The change with its side effects in words, if it lets a stuck pod run."""
        self._progress(f"Trying to {change.text}")
        after = self._simulations.loaded(change.documents).run(self._now)
        if not any(pod.key in after.bindings for pod in stuck):
            return None
        text = change.text
        if (evicted := len(after.evictions) - len(before.evictions)) > 0:
            text += f", which evicts {counted(evicted, 'pod')}"
        if left := sum(pod.key in after.pending for pod in stuck):
            text += f" ({counted(left, 'pod')} would still wait)"
        return replace(change, text=text)


def _without_pods(target: Target, documents: Sequence[Document]) -> Explanation:
    if target.document(documents) is None:
        raise target.missing(documents)
    return Explanation(str(target), "NoPods", "it has no pod that waits or runs")


def _placement(outcome: Outcome, pods: list[Pod]) -> str:
    nodes = sorted({outcome.bindings[pod.key] for pod in pods if pod.key in outcome.bindings})
    fits = f"it fits now, on {some_of(nodes)}"
    if outcome.evictions:
        return f"{fits}, with {counted(len(outcome.evictions), 'eviction')} in the cluster"
    return fits
