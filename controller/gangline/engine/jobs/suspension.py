"""Whom to suspend in place of deleting pods, and when to resume them."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from gangline.engine.cache.cache import Cache
from gangline.engine.decisions import Resumption, Suspension
from gangline.engine.jobs.resource_quotas import may_still_need_quota
from gangline.engine.jobs.safety import loss_from_deleting
from gangline.model.groups import Group, GroupKey
from gangline.model.pods import Pod
from gangline.state.owners import job_key


class _Owned(NamedTuple):
    owner: Group
    pods: list[Pod]


def suspensions_for(pods: Sequence[Pod], cache: Cache) -> list[Suspension]:
    """The owners that would stop anyway if these pods were deleted."""
    owners, going = cache.groups.owners, {pod.key for pod in pods}
    by_owner: dict[GroupKey, _Owned] = {}
    for pod in pods if cache.suspendable else ():
        if top := owners.top_of(pod):
            by_owner.setdefault(top.object_key, _Owned(top, [])).pods.append(pod)
    return [
        Suspension(owner, own)
        for owner, own in by_owner.values()
        if may_suspend(owner, cache) and _would_stop(owner, own, going, cache)
    ]


def loss_from_evicting(pods: Sequence[Pod], cache: Cache) -> str:
    """What would be lost by the deletes that no suspension can take the place of."""
    spared = {pod.key for each in suspensions_for(pods, cache) for pod in each.pods}
    return loss_from_deleting([pod for pod in pods if pod.key not in spared], cache.groups)


def may_suspend(owner: Group, cache: Cache) -> bool:
    # Another scheduler's pods outside our pool are not known.
    known = cache.serves(owner.scheduler) or not cache.config.node_selector
    return owner.suspendable and not owner.over and owner.kind in cache.suspendable and known


def _would_stop(owner: Group, own: list[Pod], going: Collection[str], cache: Cache) -> bool:
    def stays(key: GroupKey) -> bool:
        return any(
            pod.live and cache.is_placed(pod) and pod.key not in going
            for pod in cache.groups.owners.pods_of(key)
        )

    if not stays(owner.object_key):
        return True
    # A JobSet does not outlive a Job that fails.
    jobs = set(filter(None, map(job_key, own)))
    return not any(map(stays, jobs)) and bool(loss_from_deleting(own, cache.groups))


def resumptions(cache: Cache, now: float) -> Iterator[Resumption]:
    """What is due for the owners that carry our mark."""
    owners = cache.groups.owners
    for owner in filter(None, map(owners.get, sorted(owners.marked))):
        mark = owner.suspension
        if mark is None or mark.by not in cache.config.scheduler_names:
            continue
        if not (owner.suspended and owner.suspendable and mark.holds_at(owner.generation)):
            yield Resumption(owner, resume=False)
        elif not (_has_pods(owner, cache, now) or may_still_need_quota(mark, owner, cache)):
            yield Resumption(owner, resume=True)
        elif owner.generation != mark.generation:
            yield Resumption(owner, resume=False, renew=True)


def _has_pods(owner: Group, cache: Cache, now: float) -> bool:
    """One that cannot finish terminating is not waited for."""
    patience = cache.config.priorities.victim_patience_seconds
    return any(
        now < (-math.inf if pod.node in cache.unreachable else pod.leaves_at + patience) or pod.live
        for pod in cache.groups.owners.pods_of(owner.object_key)
        if pod.phase == "Active"
    )
