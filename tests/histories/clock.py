"""An event loop on a virtual clock, which jumps to the next timer instead of sleeping."""

import asyncio
import gc
import time
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

EPOCH = 1_800_000_000
# Time moves with every turn of the loop, so that a wait cannot be rounded down to nothing.
_TICK = 1e-6


class VirtualLoop(asyncio.BaseEventLoop):
    def __init__(self):
        super().__init__()
        self.now = 0.0
        self._selector = self

    def time(self):
        return self.now

    def select(self, timeout):
        assert timeout is not None, "every task waits for another"
        self.now += timeout + _TICK
        return ()

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass


@contextmanager
def virtual_time(cycle_seconds):
    """Every clock of the process follows the loop that this yields."""
    loop = VirtualLoop()

    def perf_counter():
        # The scheduler reads this clock three times for each cycle, and for nothing else.
        loop.now += cycle_seconds / 3
        return loop.now

    replaced = [
        (time, "time", lambda: EPOCH + loop.now),
        (time, "monotonic", loop.time),
        (time, "perf_counter", perf_counter),
        # Otherwise each scheduler would keep all that earlier histories have left.
        (gc, "freeze", lambda: None),
    ]
    with ExitStack() as stack:
        stack.callback(gc.set_threshold, *gc.get_threshold())
        stack.callback(loop.close)
        for each in replaced:
            stack.enter_context(patch.object(*each))
        yield loop
