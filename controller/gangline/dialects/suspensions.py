"""Reads whether a Job or a JobSet may be suspended, and writes the patches that do it."""

import math
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from gangline.dialects.wire import Metadata
from gangline.model.groups import Group
from gangline.model.suspensions import QUEUED_SINCE, SUSPENDED, SuspensionMark

_KUEUE = "kueue.x-k8s.io/"
JOB_CONTROLLER = "kubernetes.io/job-controller"
JOB_SET_CONTROLLER = "jobset.sigs.k8s.io/jobset-controller"
BUILT_IN_MANAGERS = ("", JOB_CONTROLLER, JOB_SET_CONTROLLER)
"""The values of `spec.managedBy` that leave an object to its usual controller."""


def with_suspension(group: Group, metadata: Metadata, suspended: bool, managed_by: str) -> Group:
    """Another controller would undo a suspension, or take it for its own. A CronJob does not."""
    controlled = any(x.controller and x.kind != "CronJob" for x in metadata.owner_references)
    foreign = controlled or managed_by not in BUILT_IN_MANAGERS or is_kueues(metadata)
    since = metadata.annotations.get(QUEUED_SINCE, "")
    return replace(
        group,
        suspended=suspended,
        suspendable=not (foreign or metadata.deletion_timestamp),
        suspension=mark_on(metadata),
        # A tenant can write any time there, so it counts only from the object's creation.
        queued_since=max(int(since), group.created)
        if since.isdecimal() and len(since) < 12
        else math.inf,
    )


def is_kueues(metadata: Metadata) -> bool:
    return any(key.startswith(_KUEUE) for key in (*metadata.labels, *metadata.annotations))


def mark_on(metadata: Metadata) -> SuspensionMark | None:
    # A tenant can write anything there, nested to any depth.
    with suppress(msgspec.MsgspecError, RecursionError):
        if text := metadata.annotations.get(SUSPENDED):
            return msgspec.json.decode(text, type=SuspensionMark)
    return None


def suspending_patch(owner: Group, mark: SuspensionMark, since: float) -> dict[str, Any]:
    notes = {SUSPENDED: msgspec.json.encode(mark).decode()}
    if (since := min(since, owner.queued_since)) < math.inf:
        notes[QUEUED_SINCE] = str(int(since))
    metadata = {"resourceVersion": owner.version, "annotations": notes}
    return {"metadata": metadata, "spec": {"suspend": True}}


def unmarking_patch(version: str, *, resume: bool) -> dict[str, Any]:
    patch = {"metadata": {"resourceVersion": version, "annotations": {SUSPENDED: None}}}
    return patch | {"spec": {"suspend": False}} if resume else patch
