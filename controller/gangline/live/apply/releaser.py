"""Deletes the pods of a gang that cannot run, so that their controllers make them again."""

import time

from gangline.dialects.pod_status import disruption_patch
from gangline.dialects.wire import Metadata, Wire
from gangline.engine.decisions import Release
from gangline.engine.queries.view import SchedulerView
from gangline.kube.errors import ApiError, KubeError, is_refusal
from gangline.kube.replies import decode_reply
from gangline.live.apply.context import ApplyContext
from gangline.live.apply.pod_writes import PodWrites
from gangline.live.apply.suspender import Suspender
from gangline.model.attempts import HALF_STARTED, RELEASE_AFTER
from gangline.model.groups import DECLARED
from gangline.model.kinds import NODE
from gangline.model.pods import Pod


class _Object(Wire):
    metadata: Metadata


class _List(Wire):
    items: tuple[_Object, ...] = ()


class Releaser:
    def __init__(
        self, release: Release, view: SchedulerView, writes: PodWrites, context: ApplyContext
    ) -> None:
        self.deleted = 0
        self.begun = release.resumed
        """Whether it leaves pods marked or deleted, so that it has to be finished."""
        self._refused = False
        self._release = release
        self._writes = writes
        self._events = context.events
        self._suspender = Suspender(view, writes, context)
        owners = view.groups.workloads_of(release.pods)
        self._told = {each.uid: each for each in (*owners, release.group)}.values()
        self._failure = ""
        self._marked: list[Pod] = []
        half = release.reason == HALF_STARTED
        why = "did not start whole in time" if half else "has been below its minimum for too long"
        self._reason = "Moved" if release.destinations else "Released"
        if release.destinations:
            why = "cannot be mended where it is, and fits elsewhere"
        self._message = f"{self._reason}, because {release.group} {why}"

    async def run(self) -> str:
        """Returns why it did not finish, or the empty string. It is then tried again."""
        release, writes = self._release, self._writes
        if not (release.resumed or release.group.key.dialect == DECLARED):
            await self._verify_group()
        await writes.for_each(release.members, self._verify, lambda: not self._failure)
        if not release.resumed:
            await writes.for_each(release.pods, self._try_delete, lambda: not self._failure)
        if self._failure:
            return self._failure
        self.begun = True
        # The marks let a successor finish, and tell a Job that the deletion is no failure.
        await writes.for_each(release.pods, self._mark)
        if not self._failure:
            await self._take_away()
        if self._refused and not self.deleted:
            # It cannot be finished, and its marks would keep the gang from being repaired.
            await writes.for_each(self._marked, writes.unmark)
            self.begun = False
        for each in self._told if self.deleted else ():
            self._events.record(each, self._reason, self._message, warning=True)
        return self._failure

    async def _take_away(self) -> None:
        why = "so that the release of its pods counts as no failure"
        taken = {pod.key for pod in await self._suspender.take_away(self._marked, why)}
        self.deleted += len(taken)
        rest = [pod for pod in self._marked if pod.key not in taken]
        if rest and self._release.loss and not taken:
            self._refused = True
            self._failure = f"its owner cannot be suspended, and {self._release.loss}"
        else:
            await self._writes.for_each(rest, self._delete)

    async def _verify_group(self) -> None:
        """Scheduling goes on while a dialect's watch is broken, so our copy may be stale."""
        group = self._release.group
        # A list is as consistent as a get, and needs no further permission.
        params = {"fieldSelector": f"metadata.name={group.key.name.partition('/')[0]}"}
        try:
            raw = await self._writes.send(
                "GET", group.kind.path(group.key.namespace), params=params
            )
            found = [each.metadata for each in decode_reply(raw, _List).items]
        except KubeError as error:
            self._failure = f"cannot read {group}: {error}"
            return
        known = (group.uid, group.generation, group.annotations.get(RELEASE_AFTER))
        if [(x.uid, x.generation, x.annotations.get(RELEASE_AFTER)) for x in found] != [known]:
            self._failure = f"{group} has changed"

    async def _verify(self, pod: Pod) -> None:
        """The decision came from a cache, and only a consistent read may lead to a deletion."""
        try:
            if _state_of(await self._writes.read(pod)) != _state_of(pod):
                self._failure = f"pod {pod.name} has changed"
            elif pod.node in self._release.missing_nodes and await self._node_exists(pod.node):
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

    async def _try_delete(self, pod: Pod) -> None:
        try:
            await self._writes.delete(pod, dry_run=True)
        except KubeError as error:
            self._failure = f"cannot delete pod {pod.name}: {error}"

    async def _mark(self, pod: Pod) -> None:
        patch = disruption_patch(pod, self._message, time.time(), self._release.reason)
        try:
            marked = pod if pod.released or not pod.live else await self._writes.mark(pod, patch)
        except KubeError as error:
            self._refused |= is_refusal(error)
            self._failure = f"cannot mark pod {pod.name}: {error}"
        else:
            self._marked += [marked] if marked and marked.live else []

    async def _delete(self, pod: Pod) -> None:
        try:
            if await self._writes.delete(pod):
                self._events.record(pod, self._reason, self._message, warning=True)
            self.deleted += 1
        except KubeError as error:
            self._refused |= is_refusal(error)
            self._failure = f"cannot delete pod {pod.name}: {error}"


def _state_of(pod: Pod | None) -> object:
    return pod and (pod.node, pod.phase, pod.terminating)
