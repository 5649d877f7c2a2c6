"""Runs tasks side by side, for callers that catch plain exceptions."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable
from contextlib import asynccontextmanager
from typing import TypeVar

import anyio
from anyio.abc import TaskGroup

T = TypeVar("T")

_TURN_SECONDS = 0.02


@asynccontextmanager
async def plain_task_group() -> AsyncIterator[TaskGroup]:
    """Like anyio's, but raises the first failure itself instead of an ExceptionGroup."""
    try:
        async with anyio.create_task_group() as tasks:
            yield tasks
    except BaseExceptionGroup as failures:
        first = failures.exceptions[0]
    else:
        return
    raise first  # Outside the handler, so that the group does not become its context.


async def for_each(
    items: Collection[T],
    act: Callable[[T], Awaitable[object]],
    workers: int,
    go_on: Callable[[], bool] = lambda: True,
) -> None:
    """Act on so many items at a time, in order. No new one is begun once `go_on` is false."""
    remaining = iter(items)

    async def work() -> None:
        for item in remaining:
            if not go_on():
                return
            await act(item)

    async with plain_task_group() as tasks:
        for _ in range(min(workers, len(items))):
            tasks.start_soon(work)


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    """The items, with a turn for other tasks whenever working through them has taken a while."""
    turn_at = time.monotonic() + _TURN_SECONDS
    for item in items:
        yield item
        if time.monotonic() >= turn_at:
            await anyio.lowlevel.checkpoint()
            turn_at = time.monotonic() + _TURN_SECONDS
