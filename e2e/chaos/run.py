"""One chaos run, on a control plane of its own."""

import shutil
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from random import Random

from e2e.chaos.checker import Terms, Verdict, check
from e2e.chaos.churn import Churn
from e2e.chaos.faults import DECK, Faults
from e2e.chaos.history import History
from e2e.chaos.proxy import ChaosProxy
from e2e.chaos.replicas import Replicas
from e2e.chaos.watch import GAPLESS_FLAGS, Watch
from e2e.preempting import STRICT
from gangline.testing import ControlPlane, node, wait_for

LEASE_SECONDS = 2
RELEASE_AFTER_SECONDS = 3
# For retries after the faults that are no outage, and for the release itself.
GRACE_SECONDS = 5

_PODS = "/api/v1/pods"
_NODES = "/api/v1/nodes"
_GROUPS = "/apis/gangline.dev/v1/podgroups"
_TRIES_PER_FAULT = 5
_SETTLE_SECONDS = 120


@dataclass
class Result:
    verdict: Verdict
    faults: Counter
    seconds: float
    outage_seconds: float
    processes: int


def deal(count, seed):
    """Kinds of fault, from shuffled decks, so that even a short run has the same mixture."""
    random, kinds = Random(f"deck {seed}"), []
    while len(kinds) < count:
        deck = list(Counter(DECK).elements())
        kinds += random.sample(deck, len(deck))
    return kinds[:count]


def run(kinds, gangs, seed, *, lease=LEASE_SECONDS, progress=lambda _: None, keep=None):
    """Inject these faults in order, while at least `gangs` gangs come and go."""
    history = History()
    with ExitStack() as stack:
        enter = stack.enter_context
        control_plane = enter(ControlPlane(api_server_flags=GAPLESS_FLAGS))
        control_plane.install_crds()
        control_plane.start_controller_manager(["disruption-controller"])
        if keep:
            stack.callback(_save, control_plane, history, keep)
        churn = Churn(control_plane.api, Random(f"gangs {seed}"), 2 * RELEASE_AFTER_SECONDS)
        watchers = [(path, history.record) for path in (_PODS, _NODES, _GROUPS)]
        parts = [enter(Watch(control_plane, *each)) for each in (*watchers, (_PODS, churn.observe))]
        parts.append(enter(churn))
        proxy = enter(ChaosProxy(control_plane))
        replicas = enter(Replicas(control_plane, proxy.kubeconfig, _config(lease)))
        random = Random(f"faults {seed}")
        faults = Faults(
            control_plane, proxy, replicas, churn, random, RELEASE_AFTER_SECONDS, GRACE_SECONDS
        )

        def check_parts():
            for part in (*parts, replicas):
                part.check()

        faults.await_leader()
        began, struck = time.time(), Counter()
        churn.arriving = True
        for kind in kinds:
            progress(f"{struck.total()} faults, {churn.submitted} gangs; next: {kind}")
            struck[kind] += any(faults.inject(kind) for _ in range(_TRIES_PER_FAULT))
            check_parts()
        # What stays undone in these waits is for the checker to name.
        with suppress(TimeoutError):
            while (submitted := churn.submitted) < gangs:
                progress(f"{struck.total()} faults, {submitted} gangs")
                wait_for(lambda: churn.submitted > submitted, timeout=_SETTLE_SECONDS)
        churn.arriving = False
        progress("waiting for the last gangs")
        with suppress(TimeoutError):
            wait_for(lambda: churn.drained, timeout=_SETTLE_SECONDS, check=check_parts)
        control_plane.api.create(node("end-of-history", gpus=0))
        wait_for(lambda: history.shows("end-of-history"), check=check_parts)
        check_parts()
        ended = time.time()

    terms = Terms(
        RELEASE_AFTER_SECONDS, GRACE_SECONDS, ended, replicas.outages, churn.own_deletions
    )
    verdict = check(history.in_order(), terms)
    verdict.violations += [
        f"harness: {kind} found nothing to strike" for kind in Counter(kinds) - struck
    ]
    return Result(verdict, struck, ended - began, terms.outage(began, ended), replicas.started)


def _config(lease):
    election = {"leaseSeconds": lease, "renewDeadlineSeconds": 0.8 * lease, "retrySeconds": 0.2}
    return {
        "apiVersion": "gangline.dev/v1",
        "kind": "SchedulerConfiguration",
        "leaderElection": election,
        "binding": {"releaseAfterSeconds": RELEASE_AFTER_SECONDS},
        **STRICT,
    }


def _save(control_plane, history, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for log in control_plane.directory.glob("gangline-*.log"):
        shutil.copy(log, folder)
    (folder / "history.txt").write_text("".join(f"{each}\n" for each in history.in_order()))
