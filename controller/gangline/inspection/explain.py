"""Why a group waits, until when, and what the engine confirms would let it run."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

from gangline.config import Config
from gangline.dialects.wire import timestamp
from gangline.documents import Document
from gangline.engine.queries.view import SchedulerView
from gangline.inspection import lost_nodes
from gangline.inspection.explanation import Explanation, Start
from gangline.inspection.forecast import Forecast
from gangline.inspection.kept_room import kept_room
from gangline.inspection.neighbours import admit_around
from gangline.inspection.places import place_of
from gangline.inspection.published import SCHEDULED, as_running, published, without_pods
from gangline.inspection.resource_quotas import quota_in_the_way
from gangline.inspection.scheduler_config import with_published_holds
from gangline.inspection.simulations import Simulations
from gangline.inspection.suggestions.changes import Change
from gangline.inspection.suggestions.guesses import guesses
from gangline.inspection.suggestions.situation import Situation
from gangline.inspection.suspension import SUSPENDED, is_suspended, resumed
from gangline.inspection.targets import Target, identity
from gangline.model.groups import GroupKey
from gangline.model.pods import Pod
from gangline.simulation.control_plane.admission import admit
from gangline.simulation.simulator import Outcome, Simulator
from gangline.text import counted, duration, some_of

_MAX_HOLDERS = 8
# The end of other work can let these start.
_WAITS_FOR_ROOM = ("Unschedulable", "SearchBudgetExhausted", "OverQuota")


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
        tried: Collection[Target] = (),
    ) -> None:
        """`live` says that the documents are a cluster's own, apart from those that are `tried`."""
        self._tried = set(tried)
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
        later.place = later.start = None
        return replace(later, reason="Suspended", message=message, suggestions=suggestions)

    def _explain(self, given: Sequence[Document]) -> Explanation:
        self._progress("Running the engine")
        target = self._target
        documents = admit_around(target, given, self._tried) if self._live else admit(given)
        self._check_tried(given, documents)
        simulator = self._load(documents)
        view = simulator.scheduler.view
        if (root := target.root(view)) is None:
            return without_pods(target, documents)
        existing = [each for each in given if identity(each) not in self._tried]
        if quota := quota_in_the_way(existing, view, root):
            return Explanation(str(target), "QuotaExceeded", quota)
        waiting = [pod for pod in target.pods(view) if pod.unbound]
        if waiting and not any(map(view.owns, waiting)):
            message = f"it names the scheduler {waiting[0].scheduler}; see --scheduler-name"
            return Explanation(str(target), "OtherScheduler", message)
        if waiting:
            return self._explain_waiting(documents, simulator, root, waiting)
        found = Explanation(str(target), *SCHEDULED)
        short = any(view.groups.root_of(pod) == root for pod in view.below_minimum())
        if short or lost_nodes.under_members(view, root):
            self._run(simulator, root, found)
        if short:
            found.reason, found.message = "Degraded", "it runs with fewer members than it needs"
        return found

    def _check_tried(self, given: Sequence[Document], admitted: list[Document]) -> None:
        """A mistake in a manifest is an error, also in the pods that are made from it."""
        if sources := tuple(x.source for x in given if identity(x) in self._tried):
            self._simulations.check(x for x in admitted if x.source.startswith(sources))

    def _load(self, documents: list[Document]) -> Simulator:
        simulations = self._simulations
        simulator = simulations.loaded(documents)
        simulator.scheduler.advance(self._now)
        config = with_published_holds(simulations.config, simulator.scheduler.view, self._now)
        if config == simulations.config:
            return simulator
        simulations.config = config
        return self._load(documents)

    def _run(self, simulator: Simulator, root: GroupKey, found: Explanation) -> Outcome:
        view = simulator.scheduler.view
        members = [pod.key for pod in view.groups.members_under(root)]
        found.nodes = lost_nodes.under_members(view, root)
        outcome = simulator.run(self._now)
        found.outlook = list(lost_nodes.next_steps(view, root, members, outcome, self._now))
        return outcome

    def _explain_waiting(
        self, documents: list[Document], simulator: Simulator, root: GroupKey, waiting: list[Pod]
    ) -> Explanation:
        view = simulator.scheduler.view
        said = published(waiting)[1] if any(pod.scheduled for pod in waiting) else ""
        found = Explanation(str(self._target), "Fits", "", said)
        queued, place = next((x for x in view.in_order() if x.key == root), None), None
        if queued:
            found.notes += filter(None, [view.capped_priority(queued)])
            place = place_of(view, root)
        bound = len(self._target.pods(view)) - len(waiting)
        outcome = self._run(simulator, root, found)
        if not (stuck := [pod for pod in waiting if pod.key in outcome.pending]):
            return replace(found, message=_placement(outcome, waiting))

        telling = next((pod for pod in stuck if pod.gated), stuck[0])
        found.reason, found.message = outcome.reasons[telling.key], outcome.pending[telling.key]
        found.place = place
        root = view.groups.root_of(telling)
        if said in (found.message, *(x.message for _, x in view.status(root).pods)):
            found.published = ""
        situation = Situation(documents, view, root, self._now)
        self._add_obstacles(found, situation)
        confirm = partial(self._confirm, outcome, stuck)
        self.confirmed += filter(None, (x.smallest(confirm) for x in guesses(situation)))
        found.suggestions = [change.text for change in self.confirmed]
        if len(stuck) < len(waiting) and _has_started(view, root):
            placed = _placement(outcome, waiting).removeprefix("it fits now, ")
            fitting = f"{len(waiting) - len(stuck)} of its pods fit now, {placed}"
            found.reason, found.message = "Fits", f"{fitting}; for the others, {found.message}"
        elif bound and queued and queued.optional:
            found.reason, found.message = as_running(bound, len(stuck), found.message)
        elif found.reason in _WAITS_FOR_ROOM:
            found.start = self._estimate(documents, situation)
        return found

    def _add_obstacles(self, found: Explanation, situation: Situation) -> None:
        obstacles, waiting = situation.obstacles, situation.waiting
        found.shapes, found.teams = obstacles.shapes, obstacles.teams
        found.holders = obstacles.holders[:_MAX_HOLDERS]
        found.more_holders = len(obstacles.holders[_MAX_HOLDERS:])
        found.preemption, found.queue = obstacles.preemption, obstacles.queue
        found.kept = [kept_room(each, waiting, self._now) for each in obstacles.reserved]
        if obstacles.shapes:
            found.notes += _other_schedulers(situation.view)
            named = {each.node for each in found.nodes}
            others = lost_nodes.that_would_suit(situation.view, waiting, situation.closest_domains)
            found.nodes += [each for each in others if each.node not in named]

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

    def _estimate(self, documents: list[Document], situation: Situation) -> Start:
        self._progress("Estimating the start")
        root, now = situation.root, self._now
        forecast = Forecast(self._simulations.loaded(documents), documents, now)
        forecast.run([root])
        if (start := forecast.starts.get(root)) is not None:
            when = f"in {duration(start - now)}"
            when += f", at {timestamp(start)}" if self._live else ""
            premise = "if work runs until its deadlines and nothing new goes ahead of it"
            return Start(round(start - now), f"Estimated start: {when}, {premise}")
        if (end := forecast.expiries.get(root)) is not None:
            why = f"its Job's own activeDeadlineSeconds ends it in {duration(end - now)}"
        elif forecast.exhausted:
            why = "too much happens before it could start"
        else:
            why = self._awaited(documents, situation)
        return Start(None, f"No start can be estimated: {why}")

    def _awaited(self, documents: list[Document], situation: Situation) -> str:
        """Tells a gang that waits for others from one that no wait will help."""
        alone = self._simulations.loaded(documents)
        view = alone.scheduler.view
        for pod in list(view.pods.values()):
            stays = pod.part_of_node or view.groups.root_of(pod) == situation.root
            if pod.phase == "Active" and not stays:
                alone.finish(pod)
        if set(alone.run(self._now).bindings).isdisjoint(pod.key for pod in situation.waiting):
            return "it would not start even if all other work ended"
        return "it waits for work that declares no activeDeadlineSeconds"


def _other_schedulers(view: SchedulerView) -> list[str]:
    waiting = [pod for pod in view.pods.values() if pod.unbound and not pod.gated]
    names = sorted({pod.scheduler for pod in waiting if not view.owns(pod)})
    return [f"Pods also wait for {some_of(names)}, which may take new room first"] if names else []


def _has_started(view: SchedulerView, root: GroupKey) -> bool:
    return any(each.key == root and each.optional for each in view.in_order())


def _placement(outcome: Outcome, pods: list[Pod]) -> str:
    nodes = sorted({outcome.bindings[pod.key] for pod in pods if pod.key in outcome.bindings})
    fits = f"it fits now, on {some_of(nodes)}"
    if outcome.evictions:
        return f"{fits}, with {counted(len(outcome.evictions), 'eviction')} in the cluster"
    return fits
