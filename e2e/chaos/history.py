"""What the API server showed. Like the checker, this uses none of the scheduler's code."""

import json
import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

_UNITS = {"m": 1e-3, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}


class Attempt(NamedTuple):
    id: str
    started: float
    required: int
    peers: tuple = ()


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    room: dict


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    minimum: int
    evicted_whole: bool = False
    min_available: int = 0


@dataclass(frozen=True, slots=True)
class Pod:
    name: str
    uid: str
    gang: str
    requests: dict = field(default_factory=dict)
    controlled: bool = True
    priority: int = 0
    node: str = ""
    nominated: str = ""
    phase: str = "Pending"
    attempt: Attempt | None = None
    mark: str = ""
    """The reason of its DisruptionTarget."""
    grace: int | None = None
    """Set once it is being deleted."""

    @property
    def holds_room(self):
        return bool(self.node) and self.phase in ("Pending", "Running")

    @property
    def on_node(self):
        return self.holds_room and self.grace is None

    @property
    def waits(self):
        return not self.node and self.grace is None


class Change(NamedTuple):
    version: int
    time: float
    value: Node | Group | Pod
    gone: bool = False


class History:
    def __init__(self):
        self._changes = []

    def record(self, event_type, body):
        value = _READERS[body["kind"]](body["metadata"], body.get("spec"), body.get("status", {}))
        version = int(body["metadata"]["resourceVersion"])
        self._changes.append(Change(version, time.time(), value, event_type == "DELETED"))

    def shows(self, name):
        return any(change.value.name == name for change in reversed(self._changes))

    def in_order(self):
        """All kinds live in one etcd, so their versions are one sequence."""
        return sorted(self._changes, key=lambda change: change.version)


def _node(metadata, _, status):
    return Node(metadata["name"], _amounts(status["allocatable"]))


def _group(metadata, spec, _):
    minimum = spec["schedulingPolicy"]["gang"]["minCount"]
    # The budget is deleted with the group, which its finalizer keeps for longer.
    deleted = "deletionTimestamp" in metadata
    kept = 0 if deleted else int(metadata["annotations"]["example.com/min-available"])
    return Group(metadata["name"], minimum, spec.get("disruptionMode") == "PodGroup", kept)


def _pod(metadata, spec, status):
    [container] = spec["containers"]
    marks = [
        each["reason"]
        for each in status.get("conditions", ())
        if (each["type"], each["status"]) == ("DisruptionTarget", "True")
    ]
    return Pod(
        name=metadata["name"],
        uid=metadata["uid"],
        gang=metadata["labels"]["gangline.dev/pod-group"],
        requests={"pods": 1, **_amounts(container["resources"]["requests"])},
        controlled=any(each.get("controller") for each in metadata.get("ownerReferences", ())),
        priority=spec.get("priority", 0),
        node=spec.get("nodeName", ""),
        nominated=status.get("nominatedNodeName", ""),
        phase=status["phase"],
        attempt=_attempt(metadata.get("annotations", {}).get("gangline.dev/attempt")),
        mark=marks[0] if marks else "",
        grace=metadata.get("deletionGracePeriodSeconds"),
    )


def _attempt(annotation):
    if annotation is None:
        return None
    fields = json.loads(annotation)
    started = datetime.fromisoformat(fields["started"]).timestamp()
    return Attempt(fields["id"], started, fields["required"], tuple(fields.get("peers", ())))


def _amounts(quantities):
    return {name: _amount(text) for name, text in quantities.items()}


def _amount(text):
    digits = text.rstrip("mKMGTi")
    return int(digits) * _UNITS.get(text[len(digits) :], 1)


_READERS = {"Node": _node, "PodGroup": _group, "Pod": _pod}
