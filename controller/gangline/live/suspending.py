"""The requests that suspend and resume a Job or a JobSet."""

import math

from msgspec.structs import replace

from gangline.dialects.suspensions import suspending_patch, unmarking_patch
from gangline.engine.decisions import Resumption, Suspension
from gangline.live.requests import Request
from gangline.model.groups import Group
from gangline.model.suspensions import SuspensionMark


def suspending(suspension: Suspension, scheduler_name: str) -> Request:
    owner, pods, first = suspension
    reference = f"{first.kind.resource}/{first.object_key.name}/{first.uid}" if first else ""
    mark = SuspensionMark(scheduler_name, owner.generation + 1, reference)
    since = min([pod.created for pod in pods], default=math.inf)
    return Request("PATCH", _path(owner), suspending_patch(owner, mark, since))


def resuming(resumption: Resumption) -> Request:
    owner = resumption.owner
    patch = unmarking_patch(owner.version, resume=resumption.resume)
    if resumption.renew and owner.suspension:
        mark = replace(owner.suspension, generation=owner.generation)
        patch = suspending_patch(owner, mark, math.inf)
    return Request("PATCH", _path(owner), patch)


def _path(owner: Group) -> str:
    return owner.kind.path(owner.key.namespace, owner.object_key.name)
