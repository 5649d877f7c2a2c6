"""Handing freed memory back to the system."""

import ctypes
import sys
from typing import NoReturn

import anyio

_EVERY_SECONDS = 30


def return_free_memory() -> None:
    """glibc keeps freed pages that lie below a used one. With other C libraries this does nothing.

    Each TLS connection has a buffer of 256 KiB. As connections come and go, these wander over the
    heap, and every page that one has touched would stay resident.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))


async def keep_returning_memory() -> NoReturn:
    while True:
        await anyio.sleep(_EVERY_SECONDS)
        return_free_memory()
