"""Follows one gang through a history: which attempts completed, and which stood half-started."""

import math
from dataclasses import dataclass, field

RELEASED = "GangHalfStarted"


@dataclass
class Course:
    """What became of one attempt."""

    required: int
    bound: set = field(default_factory=set)
    """The uids of all the pods that it ever bound, less those that could not start."""
    completed: bool = False
    release_began: float | None = None
    half_started: list = field(default_factory=list)
    """Stretches of time, as [from, until]."""
    releasable: list = field(default_factory=list)
    """The parts of those in which the rules called for a release."""


@dataclass
class Gang:
    name: str
    minimum: float = math.inf
    evicted_whole: bool = False
    pods: dict = field(default_factory=dict)
    courses: dict = field(default_factory=dict)
    ran: bool = False
    feasible: bool = True
    _spent_witnesses: set = field(default_factory=set)

    @property
    def runs(self):
        return sum(map(_has_started, self.pods.values())) >= self.minimum

    def review(self, now, nodes):
        """After any change to its pods, or to `nodes`, the names of those that exist."""
        pods, runs = self.pods.values(), self.runs
        self.ran |= runs
        lost = {pod.uid for pod in pods if _could_not_start(pod, nodes)}
        witnesses = lost | {pod.uid for pod in pods if pod.waits}
        seated = [pod for pod in pods if pod.on_node or pod.phase == "Succeeded"]
        short = sum(pod.uid not in lost for pod in seated) < self.minimum
        if not short:
            # The gang has reached its minimum without these, so they no longer show anything.
            self._spent_witnesses |= witnesses
        for pod in pods:
            if pod.attempt:
                course = self.courses.setdefault(pod.attempt.id, Course(pod.attempt.required))
                (course.bound.discard if pod.uid in lost else course.bound.add)(pod.uid)
        for id_, course in self.courses.items():
            own = [pod for pod in pods if pod.attempt and pod.attempt.id == id_]
            started = sum(map(_has_started, own))
            course.completed |= started >= course.required or (runs and started > 0)
            on_nodes = [pod for pod in own if pod.on_node]
            unfinished = short and not course.completed and len(course.bound) < course.required
            releasing = any(pod.mark == RELEASED for pod in own)
            # If all its pods went with their nodes, none of the gang has started or holds room.
            standing = any(pod.uid not in lost for pod in on_nodes)
            half_started = (unfinished and standing) or (releasing and bool(on_nodes))
            members = {uid for pod in own for uid in (pod.uid, *pod.attempt.peers)}
            proven = releasing or bool(members & (witnesses - self._spent_witnesses))
            safe = all(pod.controlled for pod in on_nodes)
            _track(course.half_started, half_started, now)
            _track(course.releasable, half_started and proven and safe, now)


def _has_started(pod):
    return pod.phase == "Succeeded" or (pod.on_node and pod.phase == "Running")


def _could_not_start(pod, nodes):
    # The only pods that fail in a chaos run are those that a kubelet rejects.
    stranded = pod.on_node and pod.phase == "Pending" and pod.node not in nodes
    return pod.phase == "Failed" or stranded


def _track(stretches, holds, now):
    is_open = bool(stretches) and stretches[-1][1] == math.inf
    if holds and not is_open:
        stretches.append([now, math.inf])
    elif is_open and not holds:
        stretches[-1][1] = now
