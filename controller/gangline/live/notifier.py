"""Lets one task wake the others."""

import anyio


class Notifier:
    """Wakes all who are waiting now. Check a condition, then wait, with no await in between."""

    def __init__(self) -> None:
        self._event: anyio.Event | None = None

    def notify(self) -> None:
        if self._event:
            self._event.set()
            self._event = None

    async def wait(self, seconds: float | None = None) -> None:
        event = self._event = self._event or anyio.Event()
        with anyio.move_on_after(seconds):
            await event.wait()
