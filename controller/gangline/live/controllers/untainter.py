"""Takes our taint off each node that no pod of ours is nominated for, whoever put it there."""

from collections.abc import Iterator
from functools import partial

from gangline.engine.queries.view import SchedulerView
from gangline.kube.client import Client
from gangline.live.controllers.write_loop import Job, WriteLoop
from gangline.live.node_taints import set_taint
from gangline.model.nodes import nominated_taint

_KEY = "the tainted nodes"
_LOOK_SECONDS = 0.5


class Untainter(WriteLoop[str]):
    failure = "Cannot take the taint off a node"

    def __init__(self, client: Client, view: SchedulerView) -> None:
        super().__init__(busy=lambda: False)
        self._client = client
        self._view = view
        self._taint = nominated_taint(view.config.scheduler_names[0])

    def look_soon(self) -> None:
        if self._view.tainted:
            self.add(_KEY, _LOOK_SECONDS)

    def jobs_for(self, key: str) -> Iterator[Job]:
        self.look_soon()
        for node in sorted(set(self._view.tainted) - self._view.nominated_nodes()):
            yield partial(set_taint, self._client, node, self._taint, present=False)
