"""Lets a standby see all that the last leader wrote, before it decides anything.

A watch cannot tell whether it is up to date. Most kinds that a leader writes are small enough to
check against a list. Pods are not, so one is written to: a watch that shows that write has shown
all before it.
"""

import time
from collections.abc import Iterator
from itertools import chain, islice

from gangline.config import Config
from gangline.engine.queries.view import SchedulerView
from gangline.inputs.feeds import Feed
from gangline.kube.errors import KubeError
from gangline.kube.tasks import plain_task_group
from gangline.live.apply.fencing import touch
from gangline.live.apply.pod_writes import PodWrites
from gangline.live.notifier import Notifier
from gangline.live.watching.preflight import permissions_for
from gangline.live.watching.watches import Watches
from gangline.model.attempts import FENCED_BY
from gangline.model.kinds import JOB, JOB_SET, NODE, POD, WORKLOAD
from gangline.model.pods import Pod

_TRIES = 3
_PATIENCE_SECONDS = 3


async def catch_up(
    view: SchedulerView, watches: Watches, writes: PodWrites, identity: str, changed: Notifier
) -> None:
    async with plain_task_group() as tasks:
        tasks.start_soon(watches.catch_up, lambda feed: _is_written(feed, view.config))
        for pod in list(islice(_own_pods(view), _TRIES)):
            if await _write_and_see(pod, view, writes, identity, changed):
                return
        await watches.catch_up(lambda feed: feed.reader.kind == POD)


def _is_written(feed: Feed, config: Config) -> bool:
    kind = feed.reader.kind
    if kind == NODE and config.binding.taint_nominated_nodes:
        return True
    changes = any(each.verb not in ("list", "watch") for each in permissions_for(feed))
    return changes or kind in (JOB, JOB_SET, WORKLOAD)


def _own_pods(view: SchedulerView) -> Iterator[Pod]:
    """Those that wait come first, since their controllers expect us to write to them."""
    pods = view.pods.values()
    waiting = (pod for pod in pods if pod.unbound and view.owns(pod))
    return chain(waiting, (pod for pod in pods if pod.node and pod.live and view.owns(pod)))


async def _write_and_see(
    pod: Pod, view: SchedulerView, writes: PodWrites, identity: str, changed: Notifier
) -> bool:
    try:
        written = await touch(pod, writes, identity)
    except KubeError:
        return False
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while written and (seen := view.pods.get(pod.key)) and time.monotonic() < deadline:
        if seen.annotations.get(FENCED_BY) == identity:
            return True
        await changed.wait(deadline - time.monotonic())
    return False
