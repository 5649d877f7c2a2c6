"""Stops a predecessor's requests from landing late.

Its binds, release marks and deletes name the pod's version, so changing that makes them fail.
"""

import math
import time

from gangline.engine.queries.view import SchedulerView
from gangline.kube.backoff import Backoff
from gangline.kube.errors import KubeError
from gangline.live.apply.pod_writes import PodWrites
from gangline.live.notifier import Notifier
from gangline.model.attempts import FENCED_BY
from gangline.model.pods import Pod
from gangline.telemetry.logs import get_logger

# A pod that cannot be written to, or whose watch event never comes, must not stop all the others.
_PATIENCE_SECONDS = 60

_log = get_logger(__name__)


async def touch(pod: Pod, writes: PodWrites, identity: str) -> bool:
    """Changes the pod's version. Returns whether the pod was still there."""
    metadata = {"uid": pod.uid, "annotations": {FENCED_BY: identity}}
    return await writes.patch_status(pod, {"metadata": metadata}) is not None


async def fence(view: SchedulerView, writes: PodWrites, identity: str, changed: Notifier) -> None:
    """Returns once the watch shows, for each pod at risk, our write or an earlier request."""
    releasable = {pod.key for pod in view.below_minimum() if pod.node and view.owns(pod)}

    def at_risk(pod: Pod) -> bool:
        waiting = pod.unbound and not pod.gated and view.owns(pod)
        marked = pod.released is not None or (pod.holds_room and pod.preempted_at < math.inf)
        doomed = pod.live and (marked or pod.key in releasable)
        return (waiting or doomed) and pod.annotations.get(FENCED_BY) != identity

    def open_still(pod: Pod) -> bool:
        latest = view.pods.get(pod.key)
        return latest is not None and latest.uid == pod.uid and at_risk(latest)

    async def fence_one(pod: Pod) -> None:
        try:
            await touch(pod, writes, identity)
        except KubeError as error:
            _log.debug("Cannot fence a pod", pod=pod.key, error=str(error))
            failed.append(pod)

    pods = failed = [pod for pod in view.pods.values() if at_risk(pod)]
    _log.info("Fencing the last leader, which did not hand over", pods=len(pods))
    backoff, deadline = Backoff(0.1, 2), None
    while pods := [pod for pod in pods if open_still(pod)]:
        if deadline and time.monotonic() > deadline:
            _log.warning("Some pods could not be fenced", pods=len(pods), first=pods[0].key)
            return
        again, failed = failed, []
        await writes.for_each(again, fence_one)
        deadline = deadline or time.monotonic() + _PATIENCE_SECONDS
        if failed:
            await backoff.wait()
        elif not again:
            await changed.wait(1)
