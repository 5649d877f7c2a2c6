"""Retries, and the waits that grow between them."""

import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

from gangline.kube.errors import KubeError, is_final

T = TypeVar("T")

_TRIES = 6


class Backoff:
    """Doubles from `initial` to `maximum` seconds. Each wait is stretched by up to 100%."""

    def __init__(self, initial: float, maximum: float) -> None:
        if not 0 < initial <= maximum:
            raise ValueError(f"need 0 < initial <= maximum, not {initial} and {maximum}")
        self._initial = initial
        self._maximum = maximum
        self._step = initial

    def next_delay(self) -> float:
        # The jitter keeps clients that failed together from coming back together.
        delay = self._step * random.uniform(1, 2)
        self._step = min(self._step * 2, self._maximum)
        return delay

    async def wait(self) -> None:
        await anyio.sleep(self.next_delay())

    def reset(self) -> None:
        self._step = self._initial


async def retrying(
    send: Callable[[], Awaitable[T]], hopeless: Callable[[KubeError], bool] = is_final
) -> T:
    """Try a request that is safe to repeat a few times, and raise its last error."""
    backoff = Backoff(0.05, 1)
    for _ in range(_TRIES - 1):
        try:
            return await send()
        except KubeError as error:
            if hopeless(error):
                raise
        await backoff.wait()
    return await send()
