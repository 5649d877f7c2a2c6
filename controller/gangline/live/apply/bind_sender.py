"""Sends the binds of plans, a limited number at a time and in the order in which they were made.

One gang's binds thus go out together, and it is half-started for the shortest time. Very large
plans have a lane of their own, which takes turns with the other, so that none holds the rest up.
"""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from anyio.abc import TaskGroup

from gangline.dialects.attempts import write_attempt
from gangline.engine.decisions import Plan
from gangline.engine.scheduler import Scheduler
from gangline.kube.errors import KubeError
from gangline.live.apply.binder import Bind, Binder
from gangline.live.apply.context import ApplyContext
from gangline.live.apply.preparer import Preparation
from gangline.live.notifier import Notifier
from gangline.model.attempts import Attempt
from gangline.telemetry.tracing import Span

# How many of the plan's other pods each Binding names.
_PEERS = 3
# So many binds take about a quarter of a second.
_LARGE_PLAN = 256


@dataclass(slots=True)
class Progress:
    """How far one attempt has come."""

    plan: Plan
    attempt: Attempt
    span: Span
    preparation: Preparation | None = None
    sent: int = 0
    bound: set[str] = field(default_factory=set)
    lost: int = 0
    failure: str = ""
    pending: bool = False

    @property
    def hopeless(self) -> bool:
        too_few = len(self.plan.placements) - self.lost < self.plan.required
        return too_few or bool(self.failure and not self.sent)

    @property
    def over(self) -> bool:
        return not self.pending and self.sent == len(self.bound) + self.lost

    def annotation(self) -> str:
        """The attempt's annotation for the next pod that is sent."""
        ring = self.plan.placements
        steps = range(1, min(_PEERS + 1, len(ring)))
        peers = tuple([ring[(self.sent + step) % len(ring)].pod.uid for step in steps])
        return write_attempt(self.attempt._replace(peers=peers) if peers else self.attempt)


class BindSender:
    def __init__(
        self,
        scheduler: Scheduler,
        context: ApplyContext,
        tasks: TaskGroup,
        ended: Callable[[Progress], None],
    ) -> None:
        """`ended` is called once no bind of an attempt can land any more."""
        self.unsent = 0
        self.closed = False
        """Once this is set, attempts that have sent nothing are given up."""
        self.running_low = Notifier()
        self._scheduler = scheduler
        self._context = context
        self._tasks = tasks
        self._ended = ended
        self._binder = Binder(context.client, context.slots)
        self._concurrency = scheduler.config.binding.concurrency
        self._small: deque[Progress] = deque()
        self._large: deque[Progress] = deque()
        self._large_had_turn = False
        self._senders = 0

    @property
    def backlog(self) -> int:
        """The unsent binds, apart from those of the large plan that a new plan would pass."""
        if not self._large:
            return self.unsent
        return self.unsent - len(self._large[0].plan.placements) + self._large[0].sent

    def add(self, progress: Progress) -> None:
        progress.pending = True
        self._lane_of(progress).append(progress)
        self.unsent += len(progress.plan.placements)
        for _ in range(min(len(progress.plan.placements), self._concurrency - self._senders)):
            self._senders += 1
            self._tasks.start_soon(self._keep_sending)

    async def _keep_sending(self) -> None:
        while self._small or self._large:
            async with self._context.slots:
                if (turn := self._next()) is None:
                    break
                progress, bind = turn
                span = self._context.tracer.span(
                    "bind", parent=progress.span.ref, pod=bind.pod.key, node=bind.node
                )
                error = await self._binder.send(bind)
            if error:
                # Recovery can take long, so it gets its own task and holds no slot meanwhile.
                self._tasks.start_soon(self._recover, progress, bind, span, error)
            else:
                self._note(progress, bind, span, "")
        self._senders -= 1

    def _next(self) -> tuple[Progress, Bind] | None:
        while self._small or self._large:
            self._large_had_turn = not self._small or bool(self._large and not self._large_had_turn)
            progress = (self._large if self._large_had_turn else self._small)[0]
            placements = progress.plan.placements
            if not progress.sent:
                self._begin(progress)
            if progress.hopeless:
                self._take(progress, len(placements) - progress.sent)
                if progress.over:
                    self._ended(progress)
                continue
            pod, node = placements[progress.sent]
            # Our own status writes may have moved the pod's version on since the plan.
            latest = self._scheduler.view.pods.get(pod.key, pod)
            pod = latest if latest is pod or latest.can_be_bound_as(pod) else pod
            bind = Bind(pod, node, progress.attempt.id, progress.annotation(), time.monotonic())
            self._take(progress, 1)
            progress.sent += 1
            return progress, bind
        return None

    def _lane_of(self, progress: Progress) -> deque[Progress]:
        return self._large if len(progress.plan.placements) > _LARGE_PLAN else self._small

    def _begin(self, progress: Progress) -> None:
        if not progress.plan.repairs:
            progress.attempt = progress.attempt._replace(started=time.time())
        if self.closed:
            progress.failure = progress.failure or "the scheduler is stopping"
        progress.failure = progress.failure or self._scheduler.recheck(progress.plan)

    def _take(self, progress: Progress, count: int) -> None:
        if progress.sent + count == len(progress.plan.placements):
            self._lane_of(progress).popleft().pending = False
        self.unsent -= count
        if self.backlog <= self._concurrency:
            self.running_low.notify()

    async def _recover(self, progress: Progress, bind: Bind, span: Span, error: KubeError) -> None:
        self._note(progress, bind, span, await self._binder.recover(bind, error))

    def _note(self, progress: Progress, bind: Bind, span: Span, failure: str) -> None:
        pod = bind.pod
        with span:
            span.set(failure=failure)
        self._context.metrics.bind_ended(not failure, time.monotonic() - bind.began)
        if failure:
            if bind.refused:
                self._scheduler.note_refusal(progress.plan, pod, bind.node, time.time())
            if bind.not_found:
                self._scheduler.note_deleted(pod, time.time())
            progress.lost += 1
            progress.failure = progress.failure or f"cannot bind pod {pod.name}: {failure}"
        else:
            progress.bound.add(pod.key)
            self._context.events.scheduled(pod, bind.node, in_gang=progress.plan.required > 1)
        if progress.over:
            self._ended(progress)
