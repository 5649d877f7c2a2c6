"""Takes pods away by suspending their owner, whose controller then counts no failure."""

import anyio

from gangline.engine.decisions import Suspension
from gangline.engine.queries.view import SchedulerView
from gangline.kube.client import MERGE_PATCH
from gangline.kube.errors import KubeError, is_outdated, is_refusal
from gangline.live.apply.context import ApplyContext
from gangline.live.apply.pod_writes import PodWrites
from gangline.live.suspending import suspending
from gangline.model.pods import Pod
from gangline.telemetry.logs import get_logger

# A controller that is running takes far less. After that, the pods are deleted after all.
_PATIENCE_SECONDS = 10
# A GitOps tool may revert the suspension before the controller has seen it.
_TRIES = 3
_LOOK_SECONDS = 0.05

_log = get_logger(__name__)


class Suspender:
    def __init__(self, view: SchedulerView, writes: PodWrites, context: ApplyContext) -> None:
        self.tried = False
        """Whether it has asked for a suspension, and so may have taken a while."""
        self._view = view
        self._writes = writes
        self._context = context

    async def take_away(self, pods: list[Pod], why: str) -> list[Pod]:
        """Returns those that have gone or are terminating by a suspension. It raises nothing."""
        suspensions = self._view.suspensions_for(pods)
        self.tried = bool(suspensions)
        await self._writes.for_each(suspensions, lambda each: self._suspend(each, why))
        return [pod for each in suspensions for pod in each.pods if not self._is_live(pod)]

    async def _suspend(self, suspension: Suspension, why: str) -> None:
        owners, key = self._view.groups.owners, suspension.owner.object_key
        tries, version = 0, ""
        with anyio.move_on_after(_PATIENCE_SECONDS):
            while any(map(self._is_live, suspension.pods)):
                if (owner := owners.get(key)) is None or not owner.suspendable:
                    return
                if not owner.suspended and owner.version != version:
                    if tries == _TRIES:
                        return
                    version = owner.version
                    try:
                        await self._send(suspension._replace(owner=owner))
                    except KubeError as error:
                        if not is_outdated(error):
                            _log.warning("Cannot suspend", owner=str(key), error=str(error))
                            version = ""
                        if is_refusal(error):
                            return
                    else:
                        tries += 1
                        message = f"Suspended {why}. Gangline resumes it once its pods are gone"
                        self._context.events.record(owner, "SuspendedByScheduler", message)
                await anyio.sleep(_LOOK_SECONDS)

    async def _send(self, suspension: Suspension) -> None:
        request = suspending(suspension, self._view.config.scheduler_names[0])
        await self._writes.send("PATCH", request.path, request.body, content_type=MERGE_PATCH)

    def _is_live(self, pod: Pod) -> bool:
        latest = self._view.pods.get(pod.key)
        return latest is not None and latest.uid == pod.uid and latest.live
