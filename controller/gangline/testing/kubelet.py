"""A stand-in for the kubelets of all nodes."""

import time
from datetime import UTC, datetime
from threading import Event, Thread
from typing import Self

from gangline.model.kinds import POD
from gangline.testing.api import Api
from gangline.testing.builders import Manifest
from gangline.testing.transport import ApiError

_POLL_INTERVAL = 0.1


class Kubelet:
    """Inside `with`, moves bound pods to Running and finishes their graceful deletions.

    The delays are in seconds, and may be changed while it runs: `math.inf` holds pods where they
    are. It admits every pod, whether or not the node has room. It polls, so it suits hundreds of
    pods and not a benchmark.
    """

    def __init__(self, api: Api, *, start_delay: float = 0, stop_delay: float = 0) -> None:
        self.start_delay = start_delay
        self.stop_delay = stop_delay
        self.dead: set[str] = set()
        """The nodes on which pods neither start nor stop."""
        self._api = api
        self._first_seen: dict[tuple[str, bool], float] = {}
        self._stopping = Event()
        self._thread = Thread(target=self._run, name="kubelet", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def finish(
        self, name: str, namespace: str = "default", *, phase: str = "Succeeded", reason: str = ""
    ) -> None:
        """End a pod's containers. With `phase="Failed"` and a reason, it is also a rejection."""
        conditions = [{"type": "Ready", "status": "False"}]
        status = {"phase": phase, "reason": reason, "conditions": conditions}
        self._patch_status(name, namespace, {"status": status})

    def _run(self) -> None:
        while not self._stopping.wait(_POLL_INTERVAL):
            try:
                self._sync(self._api.list(POD, fields="spec.nodeName!="))
            except (ApiError, ConnectionError):
                # A pod changed under us or the server is restarting: the next pass catches up.
                continue

    def _sync(self, pods: list[Manifest]) -> None:
        now = time.monotonic()
        self._first_seen = {key: self._first_seen.get(key, now) for key in map(_stage, pods)}
        for pod in (each for each in pods if each["spec"]["nodeName"] not in self.dead):
            waited = now - self._first_seen[_stage(pod)]
            if _terminating(pod):
                if waited >= self.stop_delay and pod["metadata"]["deletionGracePeriodSeconds"]:
                    self._stop(pod)
            elif pod["status"]["phase"] == "Pending" and waited >= self.start_delay:
                self._start(pod)

    def _start(self, pod: Manifest) -> None:
        metadata = pod["metadata"]
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        running = {"ready": True, "state": {"running": {"startedAt": now}}}
        status = {
            "phase": "Running",
            "startTime": now,
            "containerStatuses": [
                {"name": container["name"], **running} for container in pod["spec"]["containers"]
            ],
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        # The version keeps this from reviving a pod that has finished since it was listed.
        patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status}
        self._patch_status(metadata["name"], metadata["namespace"], patch)

    def _stop(self, pod: Manifest) -> None:
        metadata = pod["metadata"]
        name, namespace = metadata["name"], metadata["namespace"]
        # As a real kubelet does: a Job's failure policy looks only at pods in a final phase.
        if pod["status"]["phase"] not in ("Succeeded", "Failed"):
            patch = {"metadata": {"uid": metadata["uid"]}, "status": {"phase": "Failed"}}
            self._patch_status(name, namespace, patch)
        self._api.delete(POD, name, namespace, uid=metadata["uid"])

    def _patch_status(self, name: str, namespace: str, patch: Manifest) -> None:
        self._api.patch(POD, name, patch, namespace, subresource="status", patch_type="strategic")


def _terminating(pod: Manifest) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def _stage(pod: Manifest) -> tuple[str, bool]:
    return pod["metadata"]["uid"], _terminating(pod)
