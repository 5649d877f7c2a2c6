"""Deletes the pods of a gang that cannot run, so that their controllers make them again."""

import time

from gangline.dialects.status import disruption_patch
from gangline.engine.outcomes import Release
from gangline.engine.recovery.evidence import is_stranded
from gangline.engine.store import Store
from gangline.kube.errors import ApiError, KubeError
from gangline.live.events import Events
from gangline.live.pod_writes import PodWrites
from gangline.model.attempts import HALF_STARTED
from gangline.model.kinds import NODE
from gangline.model.pods import Pod


class Releaser:
    def __init__(self, release: Release, store: Store, writes: PodWrites, events: Events) -> None:
        self.deleted = 0
        self._release = release
        self._store = store
        self._writes = writes
        self._events = events
        self._failure = ""
        self._marked: list[Pod] = []
        half = release.reason == HALF_STARTED
        why = "did not start whole in time" if half else "has been below its minimum for too long"
        self._message = f"Released, because {release.group} {why}"

    async def run(self) -> str:
        """Returns why it did not finish, or the empty string. It is then tried again."""
        release, writes = self._release, self._writes
        await writes.for_each(release.members, self._verify, lambda: not self._failure)
        if self._failure:
            return self._failure
        # The marks let a successor finish, and tell a Job that the deletion is no failure.
        await writes.for_each(release.pods, self._mark)
        if not self._failure:
            await writes.for_each(self._marked, self._delete)
        if self.deleted and not release.resumed:
            self._events.record(release.group, "Released", self._message, warning=True)
        return self._failure

    async def _verify(self, pod: Pod) -> None:
        """The decision came from a cache, and only a consistent read may lead to a deletion."""
        try:
            if _standing(await self._writes.read(pod)) != _standing(pod):
                self._failure = f"pod {pod.name} has changed"
            elif is_stranded(pod, self._store) and await self._node_exists(pod.node):
                self._failure = f"node {pod.node} exists after all"
        except KubeError as error:
            self._failure = f"cannot read pod {pod.name}: {error}"

    async def _node_exists(self, name: str) -> bool:
        try:
            await self._writes.send("GET", NODE.path("", name))
        except ApiError as error:
            if error.status != 404:
                raise
            return False
        return True

    async def _mark(self, pod: Pod) -> None:
        patch = disruption_patch(pod, self._message, time.time(), self._release.reason)
        try:
            marked = pod if pod.released else await self._writes.patch_status(pod, patch)
        except KubeError as error:
            self._failure = f"cannot mark pod {pod.name}: {error}"
        else:
            self._marked += [marked] if marked and marked.live else []

    async def _delete(self, pod: Pod) -> None:
        try:
            if await self._writes.delete(pod):
                self._events.record(pod, "Released", self._message, warning=True)
            self.deleted += 1
        except KubeError as error:
            self._failure = f"cannot delete pod {pod.name}: {error}"


def _standing(pod: Pod | None) -> object:
    return pod and (pod.node, pod.phase, pod.terminating)
