import os
import signal
import sys

import anyio
import pytest

from gangline.live.apply.forks import ForkFailed, call_in_fork


def call(function, seconds=60):
    return anyio.run(call_in_fork, function, seconds, 64)


def test_the_copy_sees_our_state_and_cannot_change_it():
    state = [1, 2]
    assert call(state.pop) == 2
    assert state == [1, 2]


@pytest.mark.parametrize(
    ("function", "seconds", "why"),
    [
        (signal.pause, 0.05, "stopped after 0.05 s"),
        (lambda: 1 / 0, 60, "ZeroDivisionError"),
        (lambda: os._exit(1), 60, "its process died"),
    ],
)
def test_a_failure_is_named(function, seconds, why):
    with pytest.raises(ForkFailed, match=why):
        call(function, seconds)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux applies the limit")
def test_memory_is_limited():
    assert call(lambda: len(bytearray(2**24))) == 2**24
    with pytest.raises(ForkFailed, match="MemoryError"):
        call(lambda: len(bytearray(2**29)))
