"""Adjusts the process to its operating system: open files, and memory that has been freed."""

import ctypes
import sys
from contextlib import suppress
from typing import NoReturn

import anyio

# This is far above the largest `binding.concurrency` plus the watches.
_OPEN_FILES = 8192
_TRIM_SECONDS = 30


def raise_open_file_limit() -> None:
    """Many runtimes start a process with a soft limit of 1024, and leave it to ask for more."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(OSError, ValueError):  # The usual settings fit under any limit.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def return_free_memory() -> None:
    """glibc keeps freed pages that lie below a used one. With other C libraries this does nothing.

    Each TLS connection has a buffer of 256 KiB. As connections come and go, these wander over the
    heap, and every page that one has touched would stay resident.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))


async def keep_returning_memory() -> NoReturn:
    while True:
        await anyio.sleep(_TRIM_SECONDS)
        return_free_memory()
