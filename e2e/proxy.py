"""A loopback proxy that injects faults between a client and the real API server.

It runs in its own thread, so it serves blocking tests and other processes too. For the `proxy`
fixture, put `pytest_plugins = ["e2e.proxy"]` in a test module.
"""

import asyncio
import math
import re
import ssl
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field

import aiohttp
import pytest
import yaml
from aiohttp import web
from anyio.from_thread import start_blocking_portal
from yarl import URL

_FORWARDED_HEADERS = ("Accept", "Authorization", "Content-Type", "Retry-After", "User-Agent")
_HOLD_POLL_SECONDS = 0.01


@dataclass
class Fault:
    """Applies to the next `times` requests that match. `hits` counts those it has applied to."""

    pattern: str
    times: float = math.inf
    delay: float = 0
    query: dict = field(default_factory=dict)
    status: int | None = None
    retry_after: int | None = None
    drop_reply: bool = False
    held: bool = False
    hits: int = 0

    def stop(self):
        self.times = 0
        self.held = False


class FaultProxy:
    """Patterns are regular expressions, searched for in `METHOD /path?query`."""

    def __init__(self, control_plane):
        self.requests = []
        self._bodies = []
        self._control_plane = control_plane
        self._faults = []
        self._cleanup = ExitStack()

    def __enter__(self):
        self._portal = self._cleanup.enter_context(start_blocking_portal())
        self._cleanup.enter_context(self._portal.wrap_async_context_manager(self._serving()))
        self.kubeconfig = self.reroute(self._control_plane.scheduler_kubeconfig)
        self.admin_kubeconfig = self.reroute(self._control_plane.kubeconfig)
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def reroute(self, kubeconfig):
        """A copy of a kubeconfig that leads through this proxy."""
        content = yaml.safe_load(kubeconfig.read_text())
        content["clusters"][0]["cluster"] = {"server": self.url}
        return self._control_plane.write_yaml("proxied-kubeconfig", content)

    def refuse(self, pattern, status=503, *, retry_after=None, times=math.inf):
        """Answer with an error. The server never sees the request."""
        return self._add(Fault(pattern, times, status=status, retry_after=retry_after))

    def delay(self, pattern, seconds, *, times=math.inf):
        """Hold the request back. It lands afterwards even if its client has given up."""
        return self._add(Fault(pattern, times, delay=seconds))

    def hold(self, pattern, *, times=math.inf):
        """Hold the request back until the fault is stopped."""
        return self._add(Fault(pattern, times, held=True))

    def drop_reply(self, pattern, *, times=math.inf):
        """Let the server act, then break the connection."""
        return self._add(Fault(pattern, times, drop_reply=True))

    def rewrite_query(self, pattern, query, *, times=math.inf):
        return self._add(Fault(pattern, times, query=query))

    def cut_connections(self):
        """Break every open connection, watches included."""
        self._portal.call(self._abort_all)

    def seen(self, pattern):
        return [request for request in self.requests if re.search(pattern, request)]

    def bodies(self, pattern):
        return [body for request, body in self._bodies if re.search(pattern, request)]

    def _add(self, fault):
        self._faults.append(fault)
        return fault

    def _fault_for(self, line):
        for fault in self._faults:
            if fault.hits < fault.times and re.search(fault.pattern, line):
                fault.hits += 1
                return fault
        return Fault("")

    @asynccontextmanager
    async def _serving(self):
        tls = ssl.create_default_context(cafile=self._control_plane.ca_file)
        connector = aiohttp.TCPConnector(ssl=tls, limit=0)
        self._upstream = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())
        self._runner = web.ServerRunner(
            web.Server(self._handle, access_log=None), shutdown_timeout=0.01
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        try:
            yield
        finally:
            await self._runner.cleanup()
            await self._upstream.close()

    def _abort_all(self):
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()

    def _inbound(self, request, body):
        """The path and body that the server gets."""
        return request.raw_path, body

    def _outbound(self, request, reply):
        """The chunks that the client gets."""
        return reply.content.iter_any()

    async def _handle(self, request):
        line = f"{request.method} {request.raw_path}"
        self.requests.append(line)
        fault = self._fault_for(line)
        with suppress(aiohttp.ClientError, ConnectionError):
            body = await request.read()
            self._bodies.append((line, body))
            await asyncio.sleep(fault.delay)
            while fault.held:
                await asyncio.sleep(_HOLD_POLL_SECONDS)
            if fault.status:
                return _refusal(fault)
            path, body = self._inbound(request, body)
            url = URL(self._control_plane.url + path, encoded=True)
            async with self._upstream.request(
                request.method,
                url.update_query(fault.query) if fault.query else url,
                data=body or None,
                headers=_forwarded(request.headers),
            ) as reply:
                if not fault.drop_reply:
                    return await _relay(reply, request, self._outbound(request, reply))
        if request.transport:
            request.transport.abort()
        return web.Response()


@pytest.fixture
def proxy(control_plane):
    with FaultProxy(control_plane) as proxy:
        yield proxy


async def _relay(reply, request, chunks):
    response = web.StreamResponse(status=reply.status, headers=_forwarded(reply.headers))
    await response.prepare(request)
    async for chunk in chunks:
        await response.write(chunk)
    return response


def _refusal(fault):
    status = {"kind": "Status", "status": "Failure", "code": fault.status, "message": "injected"}
    headers = {} if fault.retry_after is None else {"Retry-After": str(fault.retry_after)}
    return web.json_response(status, status=fault.status, headers=headers)


def _forwarded(headers):
    return {name: headers[name] for name in _FORWARDED_HEADERS if name in headers}
