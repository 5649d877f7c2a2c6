"""Binds one pod, and does not return until it knows whether the bind has landed or ever can."""

import time
from dataclasses import dataclass
from typing import Any

import anyio

from gangline.dialects.pod_status import pod_condition_patch
from gangline.dialects.pods import decode_pod
from gangline.engine.decisions import Reason
from gangline.engine.queries.status import POD_SCHEDULED
from gangline.kube.backoff import Backoff
from gangline.kube.client import STRATEGIC_MERGE, Client
from gangline.kube.errors import ApiError, KubeError, is_final, is_refusal
from gangline.model.attempts import ATTEMPT
from gangline.model.groups import Condition
from gangline.model.kinds import POD
from gangline.model.pods import Pod

_TRIES = 6


@dataclass(slots=True)
class Bind:
    pod: Pod
    node: str
    attempt_id: str
    annotation: str
    began: float = 0
    in_doubt: bool = False
    """Whether a request that named the pod's present version went unanswered."""
    refused: bool = False
    not_found: bool = False

    def body(self) -> dict[str, Any]:
        pod = self.pod
        return {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {
                "name": pod.name,
                "uid": pod.uid,
                "resourceVersion": pod.version,
                "annotations": {ATTEMPT: self.annotation},
            },
            "target": {"kind": "Node", "name": self.node},
        }


class Binder:
    def __init__(self, client: Client, slots: anyio.Semaphore) -> None:
        self._client = client
        self._slots = slots

    async def send(self, bind: Bind) -> KubeError | None:
        """Tries the bind once. The caller holds a slot."""
        path = POD.path(bind.pod.namespace, bind.pod.name, "binding")
        try:
            await self._client.request("POST", path, bind.body())
        except KubeError as error:
            # A 5xx can come from a proxy that gave up on a request that is still on its way.
            bind.in_doubt |= not isinstance(error, ApiError) or error.status >= 500
            bind.refused = is_refusal(error)
            bind.not_found = isinstance(error, ApiError) and error.status == 404
            return error
        return None

    async def recover(self, bind: Bind, error: KubeError) -> str:
        """Follows up a failed try. Returns why the pod is not on its node, or "" if it is."""
        backoff, tries = Backoff(0.05, 1), 1
        while True:
            if is_final(error) and not bind.in_doubt:
                return str(error)
            if tries > 1 or bind.in_doubt:
                await backoff.wait()
            async with self._slots:
                try:
                    if (fate := await self._read(bind)) is not None:
                        return fate
                    if is_final(error) or tries >= _TRIES:
                        if bind.in_doubt:
                            await self._fence(bind, error)
                        return str(error)
                except KubeError as trouble:
                    if not bind.in_doubt and tries >= _TRIES:
                        return str(trouble)
                    tries += 1
                    continue
                if (again := await self.send(bind)) is None:
                    return ""
            error, tries = again, tries + 1

    async def _read(self, bind: Bind) -> str | None:
        """The pod's fate, or None if it still waits."""
        try:
            raw = await self._client.request("GET", POD.path(bind.pod.namespace, bind.pod.name))
        except ApiError as error:
            if error.status == 404:
                return "it was deleted"
            raise
        pod = decode_pod(raw)
        if pod.uid != bind.pod.uid:
            return "it was replaced"
        if pod.node:
            return "" if pod.node == bind.node else "it was bound by someone else"
        if not pod.unbound:
            return "it is being deleted"
        if pod.version != bind.pod.version:
            bind.in_doubt = False
            if not pod.can_be_bound_as(bind.pod) or pod.groups != bind.pod.groups:
                return "it was changed"
            bind.pod = pod
        return None

    async def _fence(self, bind: Bind, error: KubeError) -> None:
        """Change the pod's version, so that no bind that is still on its way can land."""
        # The message names the version, because a write that changes nothing fences nothing.
        message = f"attempt {bind.attempt_id} could not bind version {bind.pod.version}: {error}"
        condition = Condition(POD_SCHEDULED, "False", Reason.ERROR.value, message)
        await self._client.request(
            "PATCH",
            POD.path(bind.pod.namespace, bind.pod.name, "status"),
            pod_condition_patch(bind.pod, condition, time.time()),
            content_type=STRATEGIC_MERGE,
        )
