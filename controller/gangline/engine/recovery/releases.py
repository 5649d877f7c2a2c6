"""The only reasons for which a gang's pods are released."""

import math
from collections.abc import Iterator, Sequence

from gangline.engine.decisions import Release
from gangline.engine.recovery.evidence import HalfStart
from gangline.engine.recovery.parts import Part
from gangline.model.attempts import DEGRADED, HALF_STARTED, RELEASE_AFTER
from gangline.model.groups import Group
from gangline.model.pods import Pod


def degraded_patience(group: Group) -> float:
    """How long it may run below its minimum. A wrong value never leads to a deletion."""
    if (text := group.annotations.get(RELEASE_AFTER)) is None:
        return group.release_after
    return int(text) if text.isdecimal() and len(text) < 10 else math.inf


def begun(root: Group, members: Sequence[Pod], parts: Sequence[Part]) -> Release | None:
    """What is left of a release. Every pod is marked before any is deleted."""
    marks = [pod.released for pod in members if pod.released]
    if not marks:
        return None
    pods = {pod.key: pod for pod in members if pod.released}
    for part in parts:
        pods |= {pod.key: pod for pod in _still_to_mark(part, part.group is root)}
    left = [pod for pod in pods.values() if pod.node and pod.live]
    return Release(root, marks[0].reason, left, resumed=True) if left else None


def upcoming(
    root: Group, parts: Sequence[Part], half_starts: Sequence[HalfStart], short_since: float
) -> list[tuple[float, Release]]:
    """The possible releases, each with the time from which it is allowed, earliest first."""
    found = [
        (each.deadline, Release(root, HALF_STARTED, each.pods, list(each.part.members.values())))
        for each in half_starts
    ]
    if (due := short_since + degraded_patience(root)) < math.inf:
        members = list(parts[0].members.values())
        pods = [pod for pod in members if pod.node and pod.live]
        found.append((due, Release(root, DEGRADED, pods, members)))
    return sorted(found, key=lambda each: each[0])


def _still_to_mark(part: Part, whole: bool) -> Iterator[Pod]:
    """The rest of a release. It leaves out later attempts, since a marked pod can linger."""
    attempts, before = set(), -math.inf
    for pod in part.members.values():
        if pod.released and pod.released.reason == HALF_STARTED and pod.attempt:
            attempts.add(pod.attempt.id)
        elif pod.released and pod.released.reason == DEGRADED and whole:
            before = max(before, pod.released.time)
    for pod in part.members.values():
        attempt = pod.attempt
        if (attempt and attempt.id in attempts) or (
            attempt.started if attempt else pod.created
        ) < before:
            yield pod
