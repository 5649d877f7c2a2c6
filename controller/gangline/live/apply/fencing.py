"""Stops a predecessor's requests from landing late.

Its binds, release marks and deletes name the pod's version, so changing that makes them fail.
"""

import time
from collections.abc import Iterator

from gangline.engine.cache.cache import Cache
from gangline.engine.recovery.parts import short_parts
from gangline.engine.scheduler import Scheduler
from gangline.kube.backoff import Backoff
from gangline.kube.errors import KubeError
from gangline.live.apply.pod_writes import PodWrites
from gangline.live.notifier import Notifier
from gangline.model.pods import Pod
from gangline.telemetry.logs import get_logger

FENCED_BY = "gangline.dev/fenced-by"

# A pod that cannot be written to, or whose watch event never comes, must not stop all the others.
_PATIENCE_SECONDS = 60

_log = get_logger(__name__)


async def fence(scheduler: Scheduler, writes: PodWrites, identity: str, changed: Notifier) -> None:
    """Returns once the watch has shown, for every pod at risk, our write or what beat it."""
    cache = scheduler.cache
    releasable = {pod.key for pod in _below_minimum(cache) if pod.node and scheduler.owns(pod)}

    def at_risk(pod: Pod) -> bool:
        waiting = pod.unbound and not pod.gated and scheduler.owns(pod)
        doomed = pod.live and (
            bool(pod.released) or pod.key in cache.marked or pod.key in releasable
        )
        return (waiting or doomed) and pod.annotations.get(FENCED_BY) != identity

    def open_still(pod: Pod) -> bool:
        latest = cache.pods.get(pod.key)
        return latest is not None and latest.uid == pod.uid and at_risk(latest)

    async def touch(pod: Pod) -> None:
        try:
            metadata = {"uid": pod.uid, "annotations": {FENCED_BY: identity}}
            await writes.patch_status(pod, {"metadata": metadata})
        except KubeError as error:
            _log.debug("Cannot fence a pod", pod=pod.key, error=str(error))
            failed.append(pod)

    pods = failed = [pod for pod in cache.pods.values() if at_risk(pod)]
    _log.info("Fencing the last leader, which did not hand over", pods=len(pods))
    backoff, deadline = Backoff(0.1, 2), None
    while pods := [pod for pod in pods if open_still(pod)]:
        if deadline and time.monotonic() > deadline:
            _log.warning("Some pods could not be fenced", pods=len(pods), first=pods[0].key)
            return
        again, failed = failed, []
        await writes.for_each(again, touch)
        deadline = deadline or time.monotonic() + _PATIENCE_SECONDS
        if failed:
            await backoff.wait()
        elif not again:
            await changed.wait(1)


def _below_minimum(cache: Cache) -> Iterator[Pod]:
    groups = cache.groups
    keys = {groups.key_of(pod) for pod in cache.pods.values() if pod.groups and pod.holds_room}
    for root in {groups.lineage(key).root for key in keys}:
        if group := groups.get(root):
            for part in short_parts(group, cache):
                yield from part.members.values()
