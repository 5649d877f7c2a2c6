"""Requests about single pods that are safe to repeat, with their retries."""

from collections.abc import Awaitable, Callable, Collection
from itertools import count
from typing import Any, TypeVar

import anyio

from gangline.dialects.pod_status import reprieve_patch
from gangline.dialects.pods import decode_pod
from gangline.kube.backoff import Backoff, retrying
from gangline.kube.client import STRATEGIC_MERGE, Client
from gangline.kube.errors import ApiError, KubeError, is_final, is_outdated
from gangline.kube.tasks import for_each
from gangline.live.apply.binder import Bind
from gangline.model.attempts import FENCED_BY
from gangline.model.kinds import POD
from gangline.model.pods import Pod

T = TypeVar("T")

_CONFLICTS = 5


class PodWrites:
    """Each method raises `KubeError` when it gives up."""

    def __init__(
        self, client: Client, slots: anyio.Semaphore, workers: int, unreachable: Collection[str]
    ) -> None:
        self._unreachable = unreachable
        self._client = client
        self._slots = slots
        self._workers = max(1, workers)

    async def for_each(
        self,
        items: Collection[T],
        act: Callable[[T], Awaitable[object]],
        go_on: Callable[[], bool] = lambda: True,
    ) -> None:
        await for_each(items, act, self._workers, go_on)

    async def read(self, pod: Pod) -> Pod | None:
        """The pod as the server has it now, or None if it is gone or replaced."""
        try:
            found = decode_pod(await self.send("GET", POD.path(pod.namespace, pod.name)))
        except ApiError as error:
            if error.status != 404:
                raise
            return None
        return found if found.uid == pod.uid else None

    async def patch_status(self, pod: Pod, patch: dict[str, Any]) -> Pod | None:
        """Returns the patched pod, or None if it is gone. The patch must name the pod's uid."""
        path = POD.path(pod.namespace, pod.name, "status")
        try:
            return decode_pod(await self.send("PATCH", path, patch, content_type=STRATEGIC_MERGE))
        except ApiError as error:
            # A patch that names another pod's uid is refused as a conflict, or as invalid.
            if error.status not in (404, 409, 422) or await self.read(pod):
                raise
            return None

    async def try_bind(self, pod: Pod, node: str) -> None:
        """Sends the bind as a dry run."""
        body = Bind(pod, node, "", "{}").body()
        del body["metadata"]["resourceVersion"]
        path = POD.path(pod.namespace, pod.name, "binding")
        await self.send("POST", path, body, params={"dryRun": "All"})

    async def mark(self, pod: Pod, patch: dict[str, Any]) -> Pod | None:
        """A mark leads to a deletion, so it names the version and can be fenced off.

        Returns the marked pod, or None if it is no longer live.
        """

        async def write(latest: Pod) -> Pod | None:
            metadata = patch["metadata"] | {"resourceVersion": latest.version}
            return await self.patch_status(latest, patch | {"metadata": metadata})

        return await self.at_latest_version(pod, write)

    async def unmark(self, pod: Pod) -> None:
        """Takes `DisruptionTarget` off, and stops a mark or a delete that is still on its way."""
        backoff, patch = Backoff(0.05, 1), reprieve_patch(pod)
        patch["metadata"]["annotations"] = {FENCED_BY: f"spared at version {pod.version}"}
        while True:
            try:
                # It names the version too, or a late copy could remove a later round's mark.
                await self.mark(pod, patch)
                return
            except KubeError as error:
                if is_final(error):
                    return
            await backoff.wait()

    async def delete(
        self,
        pod: Pod,
        *,
        dry_run: bool = False,
        guard: Callable[[], None] = lambda: None,
        grace: int | None = None,
    ) -> bool:
        """Returns whether it was this call that deleted the pod.

        The request names the pod's version, so that a successor can fence it off. `guard` is called
        before each repeat, and may raise to stop it.
        """

        tries = count()

        def before_each() -> None:
            if next(tries):
                guard()

        async def send(latest: Pod) -> bool:
            version = {} if dry_run else {"resourceVersion": latest.version}
            options: dict[str, Any] = {"preconditions": {"uid": pod.uid, **version}}
            if grace is not None and grace < pod.grace_seconds:
                options["gracePeriodSeconds"] = grace
            elif not pod.grace_seconds and pod.node in self._unreachable:
                # With none, its name would be freed while it may still be running.
                options["gracePeriodSeconds"] = 1
            if dry_run:
                options["dryRun"] = ["All"]
            # The server goes by the body. The query is what an audit log shows.
            params = {"dryRun": "All"} if dry_run else None
            path = POD.path(pod.namespace, pod.name)
            await self.send("DELETE", path, options, before_each, params=params)
            return True

        return bool(await self.at_latest_version(pod, send))

    async def shorten_grace(self, pod: Pod, seconds: int) -> None:
        """For a pod that is terminating. The server counts them from when it was first deleted."""
        options = {"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": seconds}
        try:
            await self.send("DELETE", POD.path(pod.namespace, pod.name), options)
        except KubeError as error:
            if not is_outdated(error):
                raise

    async def at_latest_version(self, pod: Pod, write: Callable[[Pod], Awaitable[T]]) -> T | None:
        """After a conflict, read the pod and write again. Returns None if it is no longer live."""
        for _ in range(_CONFLICTS):
            try:
                return await write(pod)
            except KubeError as error:
                if not is_outdated(error):
                    raise
            if (latest := await self.read(pod)) is None or not latest.live:
                return None
            pod = latest
        return await write(pod)

    async def send(
        self,
        method: str,
        path: str,
        body: object = None,
        guard: Callable[[], None] = lambda: None,
        **options: Any,
    ) -> bytes:
        async def once() -> bytes:
            async with self._slots:
                guard()
                return await self._client.request(method, path, body, **options)

        return await retrying(once, lambda error: is_final(error) or is_outdated(error))
