"""Calls a function in a copy of this process, which has limits on its time and memory.

A thread would share the interpreter with the loop, and could be neither stopped nor capped. A fork
also gives the function the engine's state as it is at that moment, with nothing to copy or send.
"""

import gc
import os
import pickle
import resource
import signal
import socket
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from stat import S_ISSOCK
from typing import NoReturn, TypeVar

import anyio

T = TypeVar("T")

_NICENESS = 5
_CHUNK_BYTES = 2**20


class ForkFailed(Exception):
    pass


async def call_in_fork(function: Callable[[], T], seconds: float, memory_mib: int) -> T:
    """`memory_mib` is how much the copy may allocate. Cancelling the call kills it."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs, warnings.catch_warnings():
            # The other threads only do I/O, and the copy uses none of their locks.
            warnings.simplefilter("ignore", DeprecationWarning)
            if not (pid := os.fork()):
                _run(function, theirs, seconds, memory_mib)
        try:
            reply = await _read_all(ours)
        finally:
            os.kill(pid, signal.SIGKILL)
            with anyio.CancelScope(shield=True):
                _, status = await anyio.to_thread.run_sync(os.waitpid, pid, 0)
    if os.waitstatus_to_exitcode(status) == -signal.SIGALRM:
        raise ForkFailed(f"it was stopped after {seconds:g} s")
    try:
        failure, result = pickle.loads(reply)
    except (EOFError, pickle.UnpicklingError):
        failure = f"its process died, perhaps for using more than {memory_mib} MiB"
    if failure:
        raise ForkFailed(failure)
    return result  # type: ignore[no-any-return]


async def _read_all(connection: socket.socket) -> bytearray:
    reply = bytearray()
    while True:
        await anyio.wait_readable(connection)
        if not (chunk := connection.recv(_CHUNK_BYTES)):
            return reply
        reply += chunk


def _run(
    function: Callable[[], object], parent: socket.socket, seconds: float, memory_mib: int
) -> NoReturn:
    try:
        _detach(parent.fileno(), seconds)
        before = _limit_memory(memory_mib)
        try:
            reply = "", function()
        except Exception:
            resource.setrlimit(resource.RLIMIT_AS, before)
            reply = traceback.format_exc(), None
        resource.setrlimit(resource.RLIMIT_AS, before)
        parent.sendall(pickle.dumps(reply))
    finally:
        os._exit(0)


def _detach(kept: int, seconds: float) -> None:
    # The collector would write to every object, and so copy the parent's memory.
    gc.freeze()
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)
    # The alarm ends it even if the parent has been killed.
    signal.setitimer(signal.ITIMER_REAL, seconds)
    os.nice(_NICENESS)
    # Sockets must close when the parent closes them. Files stay, since a plugin may read one.
    for descriptor in [int(path.name) for path in Path("/dev/fd").iterdir()]:
        with suppress(OSError):
            if descriptor > 2 and descriptor != kept and S_ISSOCK(os.fstat(descriptor).st_mode):
                os.close(descriptor)


def _limit_memory(mib: int) -> tuple[int, int]:
    """Returns the limits that were in force. Only Linux applies this one."""
    before = resource.getrlimit(resource.RLIMIT_AS)
    with suppress(OSError, ValueError):
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + mib * 2**20, before[1]))
    return before
