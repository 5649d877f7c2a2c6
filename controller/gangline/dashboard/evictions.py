"""Recent evictions, from the Events that schedulers and kubelets write about pods."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct, field

from gangline.dashboard.naming import gang_id, shown_message, shown_name
from gangline.dialects.wire import Metadata, Reader, Wire, seconds
from gangline.model.groups import GroupKey
from gangline.model.kinds import EVENT
from gangline.text import natural_order

_REASONS = (
    "Preempted",  # Gangline and kube-scheduler
    "Moved",  # Gangline
    "Released",  # Gangline
    "Evict",  # Volcano
    "Evicted",  # The kubelet
    "TaintManagerEviction",
)
_ROUTINE = ("Scheduled", "FailedScheduling", "Pulling", "Pulled", "Created", "Started", "Killing")
# A selector cannot ask for one of several reasons, so it leaves out the commonest others.
SELECTOR = ",".join(["involvedObject.kind=Pod", *(f"reason!={each}" for each in _ROUTINE)])

_MOST_SHOWN = 200
_NAMES_KEPT = 3
_TOGETHER_SECONDS = 30
_NODES = re.compile(r" on node [^\s,]+| from node \S+ to [^\s,]+")
_BY_UID = re.compile(r"(?:a \w+ with uid|pod) ([0-9a-f-]{36})")


class EvictedPod(NamedTuple):
    time: float
    namespace: str
    name: str
    uid: str
    reason: str
    message: str


class Eviction(Struct, omit_defaults=True):
    """The pods of one gang that went at one time, for one reason."""

    time: float
    namespace: str
    reason: str
    message: str
    pods: int
    names: list[str]
    gang: str = ""
    """Its name, if its pods were seen before they went."""
    id: str = ""


class _Subject(Wire):
    name: str = ""
    uid: str = ""


class _Event(Wire):
    metadata: Metadata
    involved_object: _Subject = field(default_factory=_Subject)
    reason: str = ""
    message: str = ""
    last_timestamp: datetime | None = None
    event_time: datetime | None = None


def _read(event: _Event) -> EvictedPod | None:
    if event.reason not in _REASONS or event.message.startswith("Cancelling"):
        return None
    metadata, pod = event.metadata, event.involved_object
    # A tenant can date an Event, and could keep it at the top for ever.
    time = min(seconds(event.last_timestamp or event.event_time), metadata.created)
    name, message = shown_name(pod.name), shown_message(event.message)
    return EvictedPod(time, metadata.namespace, name, pod.uid, event.reason, message)


EVENTS = Reader(EVENT, _Event, _read)


def recent(
    evicted: Iterable[EvictedPod], gangs: Mapping[str, GroupKey], names: Mapping[str, str]
) -> list[Eviction]:
    """The newest first. By uid, `gangs` has each pod's gang and `names` each preemptor's name."""
    batches: list[list[EvictedPod]] = []
    latest: dict[object, list[EvictedPod]] = {}
    for pod in sorted(evicted, reverse=True):
        cause = pod.namespace, gangs.get(pod.uid), pod.reason, _NODES.sub("", pod.message)
        if cause in latest and latest[cause][-1].time - pod.time <= _TOGETHER_SECONDS:
            latest[cause].append(pod)
        elif len(batches) < _MOST_SHOWN:
            latest[cause] = [pod]
            batches.append(latest[cause])
    return [_eviction(batch, gangs.get(batch[0].uid), names) for batch in batches]


def _eviction(batch: list[EvictedPod], key: GroupKey | None, names: Mapping[str, str]) -> Eviction:
    last, pods = batch[0], sorted({pod.name for pod in batch}, key=natural_order)
    alike = all(pod.message == last.message for pod in batch)
    message = last.message if alike else _NODES.sub("", last.message)
    message = _BY_UID.sub(lambda match: names.get(match[1], match[0]), message)
    eviction = Eviction(
        last.time, last.namespace, last.reason, message, len(pods), pods[:_NAMES_KEPT]
    )
    # An Event can name the uid of a pod in another namespace.
    if key and key.namespace == last.namespace:
        eviction.gang, eviction.id = shown_name(key.name), gang_id(key)
    return eviction
