"""Plays everyone but the scheduler: users, workload controllers, kubelets and the pod collector."""

import itertools
import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Event, Thread

from e2e.chaos import workload
from e2e.preempting import BUDGET
from gangline.model.kinds import NODE, POD, POD_GROUP
from gangline.testing import GROUP_LABEL, ApiError

_GANGS_PER_SECOND = 5
_MAX_OPEN_GANGS = 40
_TICK_SECONDS = 0.05
_WORKERS = 4
_STOP_SECONDS = 0.3


@dataclass
class _Slot:
    generation: int = 0
    uid: str | None = None


class _Gang:
    def __init__(self, spec):
        self.spec = spec
        self.slots = [_Slot() for _ in spec.gpus]
        self.has_group = False
        self.whole_since = self.hopeless_since = math.inf


class Churn:
    """Inside `with`, gangs arrive while `arriving` is true, run for a while, and are deleted."""

    def __init__(self, api, random, linger):
        """What can never run is left for `linger` seconds, in which it could be wrongly deleted."""
        self.arriving = False
        self.submitted = 0
        self.gangs = {}
        self.own_deletions = set()
        self.to_reject = set()
        """Names of pods. Each is removed when its kubelet has rejected it."""
        self._api, self._random, self._linger = api, random, linger
        self._pods, self._gone, self._first_seen = {}, set(), {}
        self._handled = set()
        self._racks = {}
        self._node_serials = itertools.count()
        self._next_arrival = 0
        self._error = None
        self._stopping = Event()
        self._thread = Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._api.create(workload.URGENT)
        for index in range(workload.NODES):
            self._add_node(index % workload.RACKS)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()

    @property
    def drained(self):
        return not (self.gangs or self._pods)

    def check(self):
        if self._error:
            raise self._error

    def observe(self, event_type, pod):
        uid = pod["metadata"]["uid"]
        if event_type == "DELETED":
            self._gone.add(uid)
            del self._pods[uid]
        else:
            self._pods[uid] = pod

    def running_gang(self):
        """The name of the gang with a controller that became whole last, if there is one."""
        whole = [
            (gang.whole_since, gang.spec.name)
            for gang in list(self.gangs.values())
            if gang.whole_since < math.inf and gang.spec.controller
        ]
        return max(whole)[1] if whole else None

    def delete_pods(self, prefix):
        for pod in list(self._pods.values()):
            if pod["metadata"]["name"].startswith(prefix):
                self._delete(pod)

    def replace_node(self, name):
        if (rack := self._racks.pop(name, None)) is not None:
            self._api.delete(NODE, name)
            self._add_node(rack)

    def _add_node(self, rack):
        node = workload.gpu_node(next(self._node_serials), rack)
        self._racks[node["metadata"]["name"]] = rack
        self._api.create(node)

    def _run(self):
        try:
            with ThreadPoolExecutor(_WORKERS) as pool:
                while not self._stopping.wait(_TICK_SECONDS):
                    self._admit()
                    chores = [(self._control, gang) for gang in list(self.gangs.values())]
                    chores += [(self._tend, pod) for pod in list(self._pods.values())]
                    list(pool.map(_try_each, [chores[at::_WORKERS] for at in range(_WORKERS)]))
        except Exception as error:
            self._error = error

    def _admit(self):
        now = time.monotonic()
        self._next_arrival = max(self._next_arrival, now - 1)
        while self.arriving and self._next_arrival <= now and len(self.gangs) < _MAX_OPEN_GANGS:
            spec = workload.draw_gang(f"gang{self.submitted}", self._random)
            self.gangs[spec.name] = _Gang(spec)
            self.submitted += 1
            self._next_arrival += 1 / _GANGS_PER_SECOND

    def _control(self, gang):
        spec, now = gang.spec, time.monotonic()
        if not gang.has_group:
            if spec.min_available:
                self._create(BUDGET, spec.budget())
            self._create(POD_GROUP, spec.group())
            gang.has_group = True
        running = 0
        for rank, slot in enumerate(gang.slots):
            pod = self._pods.get(slot.uid)
            lost = slot.uid in self._gone or (pod is not None and _is_over(pod))
            running += pod is not None and not lost and pod["status"]["phase"] == "Running"
            if not spec.feasible or (lost and not spec.controller):
                gang.hopeless_since = min(gang.hopeless_since, now)
            if lost and spec.controller == "set" and slot.uid not in self._gone:
                if not _is_terminating(pod):
                    self._delete(pod)
            elif lost and spec.controller:
                slot.generation, slot.uid = slot.generation + 1, None
            if slot.uid is None:
                slot.uid = self._create(POD, spec.pod(rank, slot.generation))
        gang.whole_since = min(gang.whole_since, now) if running >= spec.minimum else math.inf
        if now > min(gang.whole_since + spec.run_seconds, gang.hopeless_since + self._linger):
            with _unless(404):
                self._api.delete(POD_GROUP, spec.name)
            with _unless(404):
                self._api.delete(BUDGET, spec.name)
            del self.gangs[spec.name]

    def _tend(self, pod):
        metadata, node = pod["metadata"], pod["spec"].get("nodeName")
        if _is_terminating(pod):
            if self._has_been("terminating", pod, _STOP_SECONDS):
                self._delete(pod)
        elif metadata["labels"][GROUP_LABEL] not in self.gangs:
            self._delete(pod)
        elif node and node not in self._racks:
            if self._has_been("orphaned", pod, self._linger):
                self._delete(pod)
        elif node and ("admitted", metadata["uid"]) not in self._handled:
            rejected = metadata["name"] in self.to_reject
            status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            if rejected:
                status = {"phase": "Failed", "reason": "OutOfcpu", "message": "Pod was rejected"}
            patch = {"metadata": {"uid": metadata["uid"]}, "status": status}
            self._api.patch(
                POD, metadata["name"], patch, subresource="status", patch_type="strategic"
            )
            self._handled.add(("admitted", metadata["uid"]))
            if rejected:
                self.to_reject.discard(metadata["name"])

    def _has_been(self, state, pod, seconds):
        now = time.monotonic()
        return now >= self._first_seen.setdefault((state, pod["metadata"]["uid"]), now) + seconds

    def _create(self, kind, manifest):
        with _unless(409):
            return self._api.create(manifest)["metadata"]["uid"]
        return self._api.get(kind, manifest["metadata"]["name"])["metadata"]["uid"]

    def _delete(self, pod):
        uid = pod["metadata"]["uid"]
        if ("deleted", uid) not in self._handled:
            self.own_deletions.add(uid)
            with _unless(404, 409):
                self._api.delete(POD, pod["metadata"]["name"], uid=uid)
            self._handled.add(("deleted", uid))


def _try_each(chores):
    for act, subject in chores:
        # The server is restarting, or the object has changed. The next tick tries again.
        with suppress(ApiError, ConnectionError):
            act(subject)


@contextmanager
def _unless(*statuses):
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise


def _is_terminating(pod):
    return "deletionTimestamp" in pod["metadata"]


def _is_over(pod):
    return _is_terminating(pod) or pod["status"]["phase"] == "Failed"
