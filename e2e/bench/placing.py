"""How many planted gangs a scheduler places whole, on a real control plane or in the simulator."""

import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from e2e.bench.audit import BINDS, AuditLog
from e2e.bench.planting import gang_of, gang_sizes
from e2e.bench.run import POLL_SECONDS, STALL_SECONDS
from gangline.config import Config
from gangline.documents import Document
from gangline.engine.outcomes import Plan, Question
from gangline.model.kinds import POD
from gangline.simulation.admission import admit
from gangline.simulation.simulator import Simulator
from gangline.testing import ControlPlane


@dataclass(frozen=True)
class Tally:
    gangs: int
    partly_bound: int
    unplaced: list[str]
    """The gangs with a member that is not bound."""
    seconds: float
    """From the start of the scheduler's process to its last bind or refusal."""


@dataclass(frozen=True)
class Attempt:
    seed: int
    members: int
    placed: bool
    searched: bool
    """Whether the greedy orders failed, so that the solver ran."""
    seconds: float
    why_not: str


def place_live(manifests, contender, progress):
    with tempfile.TemporaryDirectory() as folder:
        audit = AuditLog(Path(folder))
        progress("starting a control plane")
        with ControlPlane(api_server_flags=audit.api_server_flags) as control_plane:
            control_plane.install_crds()
            progress(f"creating {len(manifests):,} objects")
            control_plane.api.bulk_create(manifests)
            sizes = gang_sizes(manifests)
            started = time.time()
            scheduler = contender.start(control_plane)
            _await_answers(control_plane.api, audit, scheduler, sizes.total(), progress)
            bound = Counter(map(gang_of, control_plane.api.bindings()))
    unplaced = [name for name, size in sizes.items() if bound[name] < size]
    partly_bound = sum(bound[name] > 0 for name in unplaced)
    return Tally(len(sizes), partly_bound, unplaced, audit.last(BINDS, "statuses") - started)


def _await_answers(api, audit, scheduler, pods, progress):
    """Return once every pod is bound or refused. Nothing frees room, so a refusal is final."""
    began = time.time()
    while True:
        time.sleep(POLL_SECONDS)
        scheduler.check_running()
        audit.read()
        bound = len(audit.times[BINDS])
        progress(f"{bound:,} of {pods:,} pods bound")
        # Listing pods takes time from the scheduler, so it waits until there are enough writes.
        if bound + len(audit.times["statuses"]) >= pods:
            unbound = api.list(POD, fields="spec.nodeName=")
            if all(map(_refused, unbound)):
                audit.read()
                return
        if time.time() - max(began, audit.last(BINDS, "statuses")) > STALL_SECONDS:
            raise TimeoutError(
                f"{scheduler.name} has left pods unanswered for {STALL_SECONDS} s, "
                f"with {bound:,} of {pods:,} bound\n{scheduler.log_tail()}"
            )


def _refused(pod):
    return any(
        each.get("reason") == "Unschedulable" for each in pod["status"].get("conditions", ())
    )


def place_offline(seed, manifests):
    """One gang, with the default budget. Reading the manifests is not timed."""
    simulator = Simulator(Config())
    simulator.load(admit([Document(f"seed {seed}", body) for body in manifests]))
    scheduler = simulator.scheduler
    placed, searched, why_not = 0, False, ""
    started = time.perf_counter()
    while decision := scheduler.step(0):
        if isinstance(decision.outcome, Question):
            searched = True
            scheduler.answer(decision.key, decision.outcome.solve())
        elif isinstance(decision.outcome, Plan):
            placed = len(decision.outcome.placements)
        elif decision.outcome:
            why_not = f"{decision.outcome.reason.value}: {decision.outcome.message}"
    seconds = time.perf_counter() - started
    members = gang_sizes(manifests).total()
    return Attempt(seed, members, placed == members, searched, seconds, why_not)
