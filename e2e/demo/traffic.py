"""The Jobs that the sandbox's teams submit, and the ends of their pods."""

import itertools
import random
import time
from contextlib import contextmanager, suppress
from datetime import datetime
from threading import Event, Thread

from e2e.demo.teams import BLOCK, MODEL, PATIENT, RACK
from gangline.model.kinds import JOB, POD
from gangline.testing import GPU, ApiError

LABEL = "example.com/traffic"
MAX_JOBS = 22
"""While this many are unfinished, the next waits. So the backlog stays short for ever."""

IGNORE_EVICTIONS = {
    "action": "Ignore",
    "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}],
}
# The teams keep off the nodes that a user adds, such as that of the devices sample.
OWN_NODES = {"nodeSelectorTerms": [{"matchExpressions": [{"key": MODEL, "operator": "Exists"}]}]}


def job(team, name, pods, gpus, seconds, *, topology=None, deadline=False, **spec):
    """With a `topology` it is a gang that is evicted whole. Otherwise each pod stands alone."""
    container = {
        "name": "main",
        "image": "busybox:1.37",
        "command": ["sleep", str(seconds)],
        "resources": {"limits": {"cpu": 8 * gpus, "memory": f"{64 * gpus}Gi", GPU: gpus}},
    }
    spec |= {"schedulerName": "gangline", "restartPolicy": "Never", "containers": [container]}
    spec["affinity"] = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": OWN_NODES}
    }
    spec |= {"activeDeadlineSeconds": seconds + 15} if deadline else {}
    gang = {"gangline.dev/topology": topology, "gangline.dev/disruption-mode": "PodGroup"}
    metadata = {"name": name, "namespace": team, "labels": {LABEL: "true"}}
    return {
        "apiVersion": JOB.api_version,
        "kind": JOB.name,
        "metadata": metadata | {"annotations": gang if topology else {}},
        "spec": {
            "completionMode": "Indexed" if topology else "NonIndexed",
            "completions": pods,
            "parallelism": pods,
            "ttlSecondsAfterFinished": 20,
            "podFailurePolicy": {"rules": [IGNORE_EVICTIONS]},
            "template": {"spec": spec},
        },
    }


def arrivals(seed):
    """Jobs without end, each with the seconds between it and the one before."""
    rng, near = random.Random(seed), f"{RACK}:preferred"

    def pretrain(name):
        return job("language", name, 4, 8, 120, topology=near, nodeSelector={MODEL: "h100"})

    def world_model(name):
        return job("robotics", name, 5, 8, 60, topology=BLOCK, priorityClassName=PATIENT)

    # Two teams borrow every GPU. Then a gang reclaims its guarantee, and another has to wait.
    for number in range(7):
        yield 0, job("search", f"embed-{number}", 3, 4, 45 + 12 * number, deadline=number % 2)
    for number in range(4):
        yield 0, job("robotics", f"policy-{number}", 2, 8, 70 + 20 * number, topology=near)
    yield 8, pretrain("pretrain-0")
    yield 2, world_model("world-model-0")

    for number in itertools.count(10):
        seconds, deadline = rng.randrange(40, 130), rng.random() < 0.5
        small = (rng.randint(1, 4), rng.choice([1, 2, 4]), seconds)
        gang = (rng.randint(2, 3), rng.choice([4, 8]), seconds)
        choices = [
            job("search", f"embed-{number}", *small, deadline=deadline),
            job("robotics", f"policy-{number}", *gang, topology=near, deadline=deadline),
            job("language", f"finetune-{number}", *gang, topology=RACK, deadline=deadline),
        ]
        [chosen] = rng.choices(choices, weights=[6, 4, 3])
        big = {0: pretrain(f"pretrain-{number}"), 15: world_model(f"world-model-{number}")}
        yield rng.uniform(3, 9), big.get(number % 30, chosen)


class Traffic:
    def __init__(self, api, seed):
        self._api = api
        self._arrivals = arrivals(seed)
        self._draw()

    def submit_due(self):
        while time.monotonic() >= self._due and self._unfinished() < MAX_JOBS:
            due = self._next
            # Drawn first, so that a Job that the server refuses does not block the rest.
            self._draw()
            self._api.create(due)

    def _draw(self):
        pause, self._next = next(self._arrivals)
        self._due = time.monotonic() + pause

    def _unfinished(self):
        jobs = self._api.list(JOB, labels=LABEL)
        return sum(not each.get("status", {}).get("completionTime") for each in jobs)


def end_pods(api, kubelet):
    """A pod whose command is `sleep N` succeeds after N seconds. Others run on, to any deadline."""
    for pod in api.list(POD, fields="status.phase=Running"):
        metadata, spec, started = pod["metadata"], pod["spec"], pod["status"].get("startTime")
        if "deletionTimestamp" in metadata or not started:
            continue
        ran = time.time() - datetime.fromisoformat(started).timestamp()
        name = metadata["name"], metadata["namespace"]
        match spec["containers"][0].get("command"):
            case ["sleep", seconds] if seconds.isdecimal() and ran >= int(seconds):
                kubelet.finish(*name)
            case _ if ran >= spec.get("activeDeadlineSeconds", float("inf")):
                kubelet.finish(*name, phase="Failed", reason="DeadlineExceeded")


@contextmanager
def every_second(action):
    def run():
        while not stopping.wait(1):
            # The user may delete anything at any time. The next pass catches up.
            with suppress(ApiError, ConnectionError):
                action()

    stopping, thread = Event(), Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
