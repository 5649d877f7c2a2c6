"""What lies between the scheduler and the server: delays, outages, and writes that go astray."""

import asyncio
from collections import defaultdict, deque
from contextlib import asynccontextmanager, suppress

from msgspec.json import encode

from gangline.kube.client import Client
from gangline.kube.errors import ApiError, Unanswered
from tests.histories.server import Call

LATEST_WRITE_SECONDS = 2
# For this long after an outage, discovery lists nothing and only core kinds can be read.
WARM_UP_SECONDS = 1


class Network(Client):
    def __init__(self, server, loop, rng, lag, witness):
        """`witness` is told of each write when it is sent, when it lands and when it fails."""
        self.host = "memory"
        self.down_until = self.warm_at = self.flaky_until = 0
        self.unreadable_until = defaultdict(float)
        self._server, self._loop, self._rng, self._lag = server, loop, rng, lag
        self._witness = witness
        self._streams = defaultdict(list)
        self._oldest_version = 0
        server.listeners.append(self._publish)

    def cut(self, seconds, restarted):
        self.down_until = max(self.down_until, self._loop.now + seconds)
        if restarted:
            self.warm_at = self.down_until + WARM_UP_SECONDS
            self._oldest_version = self._server.version
        for resource in self._streams:
            self.break_watches(resource)

    def break_watches(self, resource):
        for stream in self._streams[resource]:
            stream.deliver(None)

    async def request(self, method, path, body=None, *, params=None, **_):
        if path.endswith("/events"):
            return b"{}"
        call, reply = Call.of(method, path, body, params), self._loop.create_future()
        if method != "GET":
            self._witness.sent(call)
        self._loop.call_later(self._rng.uniform(0.001, 0.01), self._arrive, call, reply)
        return await reply

    @asynccontextmanager
    async def stream(self, path, params, *, silence):
        resource, since = Call.of("GET", path).resource, int(params["resourceVersion"])
        self._check_reachable(resource)
        if resource not in self._server.served:
            raise ApiError(404, "NotFound", "the server could not find the requested resource")
        if since < self._oldest_version:
            raise ApiError(410, "Expired", "too old resource version")
        missed = [line for version, line in self._server.events[resource] if version > since]
        self._streams[resource].append(stream := _Stream(self._loop, b"".join(missed)))
        try:
            yield stream
        finally:
            self._streams[resource].remove(stream)

    def _publish(self, resource, *_):
        for stream in self._streams[resource]:
            delay = self._lag * self._rng.uniform(0.2, 1)
            stream.send(self._server.events[resource][-1][1], delay)

    def _arrive(self, call, reply):
        try:
            result = encode(self._answer(call))
        except (ApiError, Unanswered) as error:
            self._witness.failed(call, error)
            if not reply.done():
                reply.set_exception(error)
        else:
            if not reply.done():
                reply.set_result(result)

    def _answer(self, call):
        self._check_reachable(call.resource)
        if call.resource == ("", ""):
            listed = {each for each, _ in self._server.served if self._loop.now >= self.warm_at}
            return {"groups": [{"versions": [{"groupVersion": each} for each in listed]}]}
        if call.method == "GET" or self._loop.now >= self.flaky_until or self._rng.random() < 0.5:
            return self._server.handle(call, self._witness.landed)
        match self._rng.choice(["error", "lost request", "lost reply", "late"]):
            case "error":
                raise ApiError(500, "InternalError", "etcd timed out")
            case "lost reply":
                self._land(call)
            case "late":
                self._loop.call_later(self._rng.uniform(0, LATEST_WRITE_SECONDS), self._land, call)
        raise Unanswered("timed out")

    def _land(self, call):
        with suppress(ApiError):
            self._server.handle(call, self._witness.landed)

    def _check_reachable(self, resource):
        now = self._loop.now
        if now < self.down_until:
            raise Unanswered("connection refused")
        if now < self.unreadable_until[resource]:
            raise ApiError(503, "ServiceUnavailable", "the storage is not ready")
        if now < self.warm_at and "/" in resource[0]:
            raise ApiError(404, "NotFound", "the server could not find the requested resource")


class _Stream:
    """One watch. Its events are late, but in order."""

    def __init__(self, loop, missed):
        self._loop = loop
        self._on_the_way = deque()
        self._arrived = asyncio.Queue()
        if missed:
            self.deliver(missed)

    def send(self, line, delay):
        self._on_the_way.append(line)
        self._loop.call_later(delay, lambda: self.deliver(self._on_the_way.popleft()))

    def deliver(self, chunk):
        self._arrived.put_nowait(chunk)

    def __aiter__(self):
        return self

    async def __anext__(self):
        if (chunk := await self._arrived.get()) is None:
            raise Unanswered("connection reset")
        return chunk
