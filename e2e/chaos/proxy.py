"""The fault proxy, with slow replies and with faults that remember what they hit."""

import asyncio
import re
import time
from dataclasses import dataclass

from e2e.proxy import FaultProxy


@dataclass
class Lag:
    pattern: str
    until: float
    hits: int = 0


class ChaosProxy(FaultProxy):
    def __init__(self, control_plane):
        super().__init__(control_plane)
        self._lag = Lag("", 0)
        self._caught = {}
        self._expiries = []

    def refuse_until(self, pattern, status, is_over):
        self._expiries.append((self.refuse(pattern, status), is_over))

    def lag_replies(self, pattern, seconds):
        """For this long the server acts, and its replies and watch events are held back."""
        self._lag = Lag(pattern, time.monotonic() + seconds)
        return self._lag

    def caught(self, fault):
        """The last request that the fault applied to, or None."""
        return self._caught.get(id(fault))

    def _fault_for(self, line):
        for each, is_over in self._expiries:
            if each.times and is_over():
                each.stop()
        fault = super()._fault_for(line)
        if fault.hits:
            self._caught[id(fault)] = line
        return fault

    async def _outbound(self, request, reply):
        async for chunk in reply.content.iter_any():
            lag, now = self._lag, time.monotonic()
            if now < lag.until and re.search(lag.pattern, f"{request.method} {request.raw_path}"):
                lag.hits += 1
                await asyncio.sleep(lag.until - now)
            yield chunk
