"""What really happened in a history, as the checker needs it. It uses none of Gangline's code."""

import json
import math
from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from tests.histories.dra import devices_of
from tests.histories.history import Work
from tests.histories.server import BUDGETS, CLAIMS, DEVICE_CLAIMS, JOBS, NODES, PODS

OUR_TAINT = "gangline.dev/nominated"


class Pod(NamedTuple):
    name: str
    work: Work
    gpus: int
    priority: int
    created: str
    node: str
    nominated: str
    ready: bool
    leaves_by: float
    """It is infinite unless the pod is terminating."""

    @property
    def group(self):
        return self.name if self.work.minimum is None else self.work.name

    @property
    def leads(self):
        return self.work.dialect == "led" and self.name.endswith("-0")

    @property
    def live(self):
        return self.leaves_by == math.inf


class State(NamedTuple):
    time: float
    pods: dict[str, Pod]
    """Failed pods are left out."""
    usable: frozenset[str]
    """The nodes that take pods."""
    held: dict[str, dict[str, str]]
    """For each holder, the node that is held for each of its pods."""
    dead: frozenset[str] = frozenset()
    expected: frozenset[tuple[str, str, str, int]] = frozenset()
    """The seats of replacements, which no object shows: a key, the work, the node and its GPUs."""


class Bind(NamedTuple):
    """A bind that was sent, whether or not it was a dry run, and whatever became of it."""

    time: float
    pod: Pod
    node: str
    attempt: str


class Record:
    def __init__(self, history, server, loop):
        self.states = [State(-math.inf, {}, frozenset(), {})]
        self.binds = []
        self.seen = {}
        """Every pod as it was first seen. Its claim can outlast it."""
        self.allocations = {}
        """For each device claim: its pod and node, and until when it has had the devices."""
        self.budgets = {}
        """For each work with a budget: since when, and how many of its pods must stay ready."""
        self.provisioning = set()
        self.trouble = defaultdict(list)
        """For each kind of trouble, the times from and until which it lasted."""
        self.lines = []
        self._works = {work.name: work for work in history.works}
        self._places = {}
        """A Job that was suspended keeps the time at which its first pods were made."""
        self._loop = loop
        server.listeners.append(self._follow)

    @property
    def now(self):
        return self.states[-1]

    def between(self, start, end=math.inf):
        """Every state that the cluster was in at some time between these two."""
        first, last = (
            bisect_right(self.states, x, key=lambda each: each.time) for x in (start, end)
        )
        return self.states[first - 1 : last]

    def note_trouble(self, kind, seconds=0):
        self.trouble[kind].append((self._loop.now, self._loop.now + seconds))

    def had(self, *kinds, since):
        return any(end >= since for kind in kinds for _, end in self.trouble.get(kind, ()))

    def note_bind(self, call):
        if pod := self.now.pods.get(call.name):
            attempt = json.loads(call.body["metadata"]["annotations"]["gangline.dev/attempt"])
            node = call.body["target"]["name"]
            self.binds.append(Bind(self._loop.now, pod, node, attempt.get("id", "")))

    def note_holds(self, held):
        if held != self.now.held:
            self._advance(f"held: {held}", held=held)

    def note_expected(self, seats):
        if seats != self.now.expected:
            self._advance(f"expected: {sorted(seats)}", expected=seats)

    def say(self, line):
        self.lines.append(f"{self._loop.now:8.3f}  {line}")

    def _follow(self, resource, manifest, gone):
        name = manifest["metadata"]["name"]
        if resource == PODS:
            self._follow_pod(name, None if gone else manifest)
        elif resource == NODES:
            taints = [x for x in manifest["spec"].get("taints", ()) if x["key"] != OUR_TAINT]
            usable = not (gone or taints or manifest["spec"].get("unschedulable"))
            nodes = self.now.usable | {name} if usable else self.now.usable - {name}
            dead = self.now.dead | {name} if taints else self.now.dead - {name}
            self._advance(
                f"node {name}: {'gone' if gone else manifest['spec']}", usable=nodes, dead=dead
            )
        elif resource == JOBS and manifest["spec"].get("suspend"):
            times = [pod.created for pod in self.now.pods.values() if pod.work.name == name]
            self._places |= {name: min(times)} if times else {}
        elif resource == BUDGETS:
            self.budgets.setdefault(name, (self._loop.now, manifest["spec"]["minAvailable"]))
            self.say(f"budget {name}: {manifest['status']}")
        elif resource == DEVICE_CLAIMS:
            self._follow_devices(name, manifest, gone)
        elif resource == CLAIMS:
            busy = manifest["metadata"]["annotations"] and "volumeName" not in manifest["spec"]
            (self.provisioning.add if busy else self.provisioning.discard)(name)
            self.note_trouble("volume")

    def _follow_devices(self, name, claim, gone):
        devices = [] if gone else sorted(devices_of(claim))
        self.say(f"claim {name}: {'gone' if gone else ' '.join(map('/'.join, devices)) or 'free'}")
        seat, until = self.allocations.get(name, (None, 0))
        if devices:
            seat = claim["metadata"]["ownerReferences"][0]["name"], devices[0][0]
        self.allocations[name] = seat, math.inf if devices else min(until, self._loop.now)

    def _follow_pod(self, name, manifest):
        old, pods = self.now.pods.get(name), dict(self.now.pods)
        if manifest is None or manifest["status"]["phase"] == "Failed":
            if pods.pop(name, None):
                if old.leaves_by < self._loop.now - 1:
                    # It may be the victim that did not leave, for which a group has paused.
                    self.note_trouble("cause gone")
                if manifest:
                    self.note_trouble(("rejection", old.work.name))
                self._advance(f"{name} is {'rejected' if manifest else 'gone'}", pods=pods)
            return
        metadata, spec, status = manifest["metadata"], manifest["spec"], manifest["status"]
        work = self._works[metadata["labels"]["work"]]
        leaves_by = old.leaves_by if old else math.inf
        if "deletionTimestamp" in metadata:
            leaves_by = min(leaves_by, self._loop.now + work.grace)
        node = spec.get("nodeName", "")
        pod = pods[name] = Pod(
            name,
            work,
            work.gpus[int(metadata["labels"]["rank"])],
            spec["priority"],
            self._places.get(work.name, metadata["creationTimestamp"]),
            node,
            "" if node else status.get("nominatedNodeName", ""),
            status["phase"] == "Running",
            leaves_by,
        )
        self.seen.setdefault(name, pod)
        if pod != old:
            stage = "terminating" if not pod.live else "running" if pod.ready else "bound"
            waits = f"nominated for {pod.nominated}" if pod.nominated else "waiting"
            self._advance(f"{name} is {f'{stage} on {node}' if node else waits}", pods=pods)

    def _advance(self, line, **changes):
        self.say(line)
        self.states.append(self.now._replace(time=self._loop.now, **changes))
