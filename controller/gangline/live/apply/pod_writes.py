"""Requests about single pods that are safe to repeat, with their retries."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

import anyio

from gangline.dialects.pods import PODS
from gangline.kube.backoff import Backoff
from gangline.kube.client import STRATEGIC_MERGE, Client
from gangline.kube.errors import ApiError, KubeError, is_final
from gangline.live.apply.binder import Bind
from gangline.model.kinds import POD
from gangline.model.pods import Pod

T = TypeVar("T")

_TRIES = 6


class PodWrites:
    """Each method raises `KubeError` when it gives up."""

    def __init__(self, client: Client, slots: anyio.Semaphore, workers: int) -> None:
        self._client = client
        self._slots = slots
        self._workers = max(1, workers)

    async def for_each(
        self,
        items: Iterable[T],
        act: Callable[[T], Awaitable[object]],
        go_on: Callable[[], bool] = lambda: True,
    ) -> None:
        pending = iter(items)

        async def work() -> None:
            for item in pending:
                if not go_on():
                    return
                await act(item)

        async with anyio.create_task_group() as tasks:
            for _ in range(self._workers):
                tasks.start_soon(work)

    async def read(self, pod: Pod) -> Pod | None:
        """The pod as the server has it now, or None if it is gone or replaced."""
        try:
            found = _decode(await self.send("GET", POD.path(pod.namespace, pod.name)))
        except ApiError as error:
            if error.status != 404:
                raise
            return None
        return found if found.uid == pod.uid else None

    async def patch_status(self, pod: Pod, patch: dict[str, Any]) -> Pod | None:
        """Returns the patched pod, or None if it is gone. The patch must name the pod's uid."""
        path = POD.path(pod.namespace, pod.name, "status")
        try:
            return _decode(await self.send("PATCH", path, patch, content_type=STRATEGIC_MERGE))
        except ApiError as error:
            # A patch that names another pod's uid is refused as a conflict, or as invalid.
            if error.status not in (404, 409, 422) or await self.read(pod):
                raise
            return None

    async def try_bind(self, pod: Pod, node: str) -> None:
        """A dry run."""
        body = Bind(pod, node, "", "{}").body()
        del body["metadata"]["resourceVersion"]
        path = POD.path(pod.namespace, pod.name, "binding")
        await self.send("POST", path, body, params={"dryRun": "All"})

    async def delete(self, pod: Pod, *, dry_run: bool = False) -> bool:
        """Returns whether it was this call that deleted the pod.

        The request names the pod's version, so that a successor can fence it off.
        """
        tries = 0
        while True:
            options: dict[str, Any] = {"preconditions": {"uid": pod.uid}}
            if dry_run:
                options["dryRun"] = ["All"]
            else:
                options["preconditions"]["resourceVersion"] = pod.version
            # The server goes by the body. The query is what an audit log shows.
            params = {"dryRun": "All"} if dry_run else None
            try:
                await self.send("DELETE", POD.path(pod.namespace, pod.name), options, params=params)
            except ApiError as error:
                tries += 1
                if error.status not in (404, 409) or tries == _TRIES:
                    raise
            else:
                return True
            latest = await self.read(pod)
            if latest is None or not latest.live:
                return False
            pod = latest

    async def send(self, method: str, path: str, body: object = None, **options: Any) -> bytes:
        backoff, tries = Backoff(0.05, 2), 1
        while True:
            try:
                async with self._slots:
                    return await self._client.request(method, path, body, **options)
            except KubeError as error:
                conflict = isinstance(error, ApiError) and error.status == 409
                if tries == _TRIES or conflict or is_final(error):
                    raise
            tries += 1
            await backoff.wait()


def _decode(raw: bytes) -> Pod:
    pod = PODS.read(raw).value
    assert isinstance(pod, Pod)
    return pod
