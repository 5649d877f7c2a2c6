"""Drives the real engine over manifests, and applies its plans in memory."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from gangline.config import Config
from gangline.dialects.device_versions import as_v1
from gangline.dialects.wire import Record
from gangline.documents import Document
from gangline.documents.fields import kind_of
from gangline.engine.decisions import Eviction, Plan, Reason, Release
from gangline.engine.messages import message_for
from gangline.engine.scheduler import Scheduler
from gangline.errors import InputError
from gangline.inputs.feeds import Feed, feeds
from gangline.inputs.pollers import poll_once
from gangline.model.kinds import POD
from gangline.model.pods import Pod
from gangline.plugin import Plugin
from gangline.simulation.applier import Gone, InMemoryApplier, PodChange
from gangline.simulation.control_plane.admission import admit_in_stages, newest_timestamp
from gangline.simulation.control_plane.claim_release import ClaimRelease
from gangline.simulation.control_plane.controllers import Stage
from gangline.simulation.control_plane.left_out import left_out
from gangline.simulation.control_plane.objects import Identity
from gangline.simulation.stages import LaterStages
from gangline.telemetry.tracing import NO_TRACING, Tracer


@dataclass
class Outcome:
    """Pods are named NAMESPACE/NAME."""

    bindings: dict[str, str] = field(default_factory=dict)
    evictions: list[str] = field(default_factory=list)
    pending: dict[str, str] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    """For each pending pod, the reason that its group's condition would give."""
    moves: dict[str, str] = field(default_factory=dict)
    """For each evicted pod that is moved, the node of its replacement."""
    left_out: dict[str, str] = field(default_factory=dict)
    """For each object whose pods were not made, why. It is named KIND NAMESPACE/NAME."""


def read_record(feed: Feed, document: Document) -> Record:
    return feed.reader.read(msgspec.json.encode(document.body))


class Simulator:
    def __init__(
        self,
        config: Config,
        names: Collection[str] | None = None,
        tracer: Tracer = NO_TRACING,
        extra_plugins: Mapping[str, type[Plugin]] | None = None,
        polled: Mapping[str, object] | None = None,
    ) -> None:
        """Each plugin's poller fetches once, unless `polled` has the data for that plugin."""
        self.scheduler = Scheduler(config, names, tracer, extra_plugins)
        poll_once(self.scheduler, polled or {})
        self.victims_return = False
        """Whether a controller replaces each evicted pod at once, with one of the same name."""
        self.cycles = 0
        self._now = 0.0
        self._claims = ClaimRelease()
        self._applier = InMemoryApplier(self.scheduler, self._show)
        self._feeds: dict[tuple[str, str], list[Feed]] = {}
        for feed in feeds(self.scheduler):
            kind = feed.reader.kind
            self.scheduler.set_known(kind.resource, True)
            self._feeds.setdefault((kind.group, kind.name), []).append(feed)

    def load(
        self,
        documents: Iterable[Document],
        *,
        tolerant: bool = False,
        read: Callable[[Feed, Document], Record] = read_record,
    ) -> None:
        """Take in objects that have been admitted. Kinds that nothing reads are passed over.

        If `tolerant`, a bad object is taken as the live scheduler takes it, and is no error.
        """
        for given in documents:
            document = Document(given.source, as_v1(given.body))
            version, kind = document.body["apiVersion"], document.body["kind"]
            known = self._feeds.get((version.rpartition("/")[0], kind), ())
            matching = [feed for feed in known if feed.reader.kind.api_version == version]
            # The scheduling path reads Workloads only in the version that has no PodGroup.
            if known and not matching and kind != "Workload":
                versions = " or ".join(sorted({feed.reader.kind.api_version for feed in known}))
                raise InputError(f"{document.describe()}: apiVersion: expected {versions}")
            for feed in matching:
                record = read(feed, document)
                if record.problem and not tolerant:
                    raise InputError(f"{document.describe()}: {record.problem}")
                feed.deliver(record.key, record.value)
            self._claims.note(document)

    def run(self, now: float, later: Sequence[Stage] = ()) -> Outcome:
        """Schedule until nothing changes. Time stands still, so nothing backs off."""
        outcome, view = Outcome(), self.scheduler.view
        stages = LaterStages(later, lambda key: key in view.pods and bool(view.pods[key].node))
        begun = False
        while True:
            for change in (changes := self.drain(now, every_group=not begun)):
                if isinstance(change, Plan):
                    outcome.bindings.update({pod.key: node for pod, node in change.placements})
                    stages.note_started(pod.key for pod, _ in change.placements)
                else:
                    outcome.evictions += [pod.key for pod in change.victims]
                    outcome.moves |= {x.key: node for x, node in change.destinations if x.node}
            was_begun, begun = begun, bool(due := stages.take_due())
            for stage in due:
                self._begin(stage)
            if not (changes or begun or was_begun):
                break
        for pod in view.pods.values():
            if pod.unbound and pod.key not in view.assumed and view.owns(pod):
                outcome.reasons[pod.key], outcome.pending[pod.key] = self._why_pending(pod)
        for stage, awaited in stages.never_due():
            self.load(stage.documents)
            for each in (Identity.of(x) for x in stage.documents if kind_of(x) == ("", POD.name)):
                outcome.reasons[key := f"{each.namespace}/{each.name}"] = "NotCreated"
                outcome.pending[key] = f"its controller makes it once pod {awaited} has started"
        return outcome

    def _begin(self, stage: Stage) -> None:
        view = self.scheduler.view
        for pod in filter(None, map(view.pods.get, sorted(stage.complete))):
            self.finish(pod)
        self.load(stage.documents)

    def finish(self, pod: Pod) -> None:
        """The pod succeeds. One that has no node is deleted."""
        node = pod.node or self.scheduler.view.assumed.get(pod.key)
        finished = replace(pod, node=node, phase="Succeeded") if node else None
        self.scheduler.observe(POD, pod.key, finished)
        self.load(self._claims.without(pod))

    def drain(self, now: float, *, every_group: bool = False) -> list[Plan | Eviction]:
        """Run the cycles that are due, and return what they changed. Victims leave at once."""
        changes: list[Plan | Eviction] = []
        self._now = now
        if every_group:
            self.scheduler.wake_all()
        for decision in self._applier.decisions(now):
            self.cycles += 1
            match decision.outcome:
                case Plan() | Eviction(victims=[_, *_]) as change:
                    changes.append(change)
                case Release(pods=pods, destinations=destinations):
                    changes.append(Eviction(pods, destinations=destinations))
        self.scheduler.take_outdated()
        return changes

    def _show(self, change: PodChange) -> None:
        """Binds are not shown. Their pods stay assumed, so that no later cycle evicts them."""
        if isinstance(change, Gone):
            pod = change.pod
            self.scheduler.observe(POD, pod.key, None)
            self.load(self._claims.without(pod))
            if self.victims_return and pod.owner:
                self.scheduler.observe(POD, pod.key, _made_again(pod, self._now))

    def _why_pending(self, pod: Pod) -> tuple[str, str]:
        view = self.scheduler.view
        waiting = view.verdict(view.groups.root_of(pod))
        if pod.gated:
            return "SchedulingGated", "held by spec.schedulingGates"
        assert waiting
        if waiting.admitted is not None and pod.key not in waiting.admitted:
            return Reason.OVER_QUOTA.value, message_for(waiting)
        return waiting.shown_reason, message_for(waiting)


def _made_again(pod: Pod, now: float) -> Pod:
    unstarted = replace(pod, created=now, started=now, bound_at=math.inf, preempted_at=math.inf)
    return replace(
        unstarted,
        node="",
        nominated_node="",
        running=False,
        ready=False,
        attempt=None,
        released=None,
    )


def simulate(
    simulator: Simulator,
    documents: Sequence[Document],
    now: float | None,
    loaded: Callable[[], None] = lambda: None,
) -> Outcome:
    """`loaded` is called when the state is as the documents have it, before any cycle."""
    first, *later = admit_in_stages(documents)
    simulator.load(first.documents)
    loaded()
    outcome = simulator.run(now if now is not None else newest_timestamp(documents) or 0, later)
    outcome.left_out = left_out(documents)
    return outcome
