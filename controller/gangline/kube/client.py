"""Requests to the API server: bytes in and out, with time limits and typed failures."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import aiohttp
import anyio
import msgspec

from gangline.kube.credentials import find_source
from gangline.kube.errors import ApiError, Unanswered, Untrusted
from gangline.kube.replies import decode_reply
from gangline.kube.tasks import paced, plain_task_group
from gangline.kube.transport import Transport

T = TypeVar("T")

MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_MERGE = "application/strategic-merge-patch+json"

_REQUEST_SECONDS = 30.0
_PAGES_AHEAD = 2
# The server gives up on a list after this long.
_LIST_SECONDS = 60.0
_CONNECT_SECONDS = 10.0
_MAX_THROTTLED_RETRIES = 10
_MAX_THROTTLED_SECONDS = 30.0
# About 25 pods: few enough that handling one chunk does not hold up the event loop.
_CHUNK_BYTES = 64 * 1024

_BROKEN = (aiohttp.ClientError, OSError)
_encode = msgspec.json.Encoder().encode


class _PageMetadata(msgspec.Struct, rename="camel"):
    resource_version: str
    next_page: str = msgspec.field(name="continue", default="")


class _Page(msgspec.Struct):
    metadata: _PageMetadata
    items: list[msgspec.Raw] | None = None


class Client:
    """Made by `connect`."""

    def __init__(self, transport: Transport, namespace: str | None) -> None:
        self._transport = transport
        self.host = transport.host
        self.namespace = namespace
        self.guard: Callable[[], None] | None = None
        """Called before each send that is not a GET, retries included. It raises to stop it."""

    async def request(
        self,
        method: str,
        path: str,
        body: object | None = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = "application/json",
        timeout: float = _REQUEST_SECONDS,
    ) -> bytes:
        """The body of a successful reply. Raises `ApiError` or `Unanswered` otherwise.

        Only a 429 with Retry-After is sent again. After a 401, the next request reloads the
        credentials first.
        """
        data = None if body is None else _encode(body)
        headers = {} if body is None else {"Content-Type": content_type}
        limits = _limits(timeout)
        retries, waited = 0, 0.0
        while True:
            await self._transport.freshen()
            if self.guard is not None and method != "GET":
                self.guard()
            try:
                response = await self._transport.send(method, path, params, headers, data, limits)
                reply = await response.read()  # Releases the connection, also when it fails.
            except _BROKEN as error:
                raise _unanswered(method, path, error) from error
            if response.status < 300:
                return reply
            pause = _requested_pause(response)
            if (
                pause is None
                or retries == _MAX_THROTTLED_RETRIES
                or waited + pause > _MAX_THROTTLED_SECONDS
            ):
                raise ApiError.from_reply(reply, response.status)
            retries, waited = retries + 1, waited + pause
            await anyio.sleep(pause)

    async def list_all(
        self,
        path: str,
        decode: Callable[[msgspec.Raw], T],
        params: Mapping[str, str] = {},
        page_size: int = 500,
    ) -> tuple[list[T], str]:
        """The objects of one consistent list, read page by page, and the list's version."""
        try:
            return await self._list_pages(path, decode, {**params, "limit": str(page_size)})
        except ApiError as error:
            if error.status != 410:
                raise
        # The list was compacted between pages. That could happen again, so take it whole.
        return await self._list_pages(path, decode, {**params})

    async def _list_pages(
        self, path: str, decode: Callable[[msgspec.Raw], T], query: dict[str, str]
    ) -> tuple[list[T], str]:
        items: list[T] = []
        version = ""
        send, receive = anyio.create_memory_object_stream[_Page](_PAGES_AHEAD)

        async def fetch(query: dict[str, str]) -> None:
            with send:
                while True:
                    reply = await self.request("GET", path, params=query, timeout=_LIST_SECONDS)
                    await send.send(page := decode_reply(reply, _Page))
                    if not page.metadata.next_page:
                        return
                    query = query | {"continue": page.metadata.next_page}

        # The server makes the next pages while we decode this one.
        with receive:
            async with plain_task_group() as tasks:
                tasks.start_soon(fetch, query)
                async for page in receive:
                    items += [decode(item) async for item in paced(page.items or ())]
                    version = page.metadata.resource_version
        return items, version

    @asynccontextmanager
    async def stream(
        self, path: str, params: Mapping[str, str], *, silence: float
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """The chunks of a long GET. They end with the reply, or after `silence` quiet seconds."""
        await self._transport.freshen()
        limits = aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=silence)
        try:
            with anyio.fail_after(_REQUEST_SECONDS):
                response = await self._transport.send("GET", path, params, {}, None, limits)
                if response.status >= 300:
                    raise ApiError.from_reply(await response.read(), response.status)
        except _BROKEN as error:
            raise _unanswered("GET", path, error) from error
        try:
            yield _Chunks(response, path)
        finally:
            response.close()


@asynccontextmanager
async def connect(
    kubeconfig: Path | None, *, context: str | None = None, in_cluster_first: bool = True
) -> AsyncIterator[Client]:
    """A client for `kubeconfig`, else the pod's own cluster, else KUBECONFIG or the usual file.

    Without `in_cluster_first`, the pod's own cluster comes last, as it does in kubectl.
    Nothing is sent yet: `discovery.server_version` tells whether the server accepts it.
    """
    source = find_source(kubeconfig, context, in_cluster_first=in_cluster_first)
    transport = Transport(source, await source.load())
    try:
        yield Client(transport, source.namespace)
    finally:
        with anyio.move_on_after(_CONNECT_SECONDS, shield=True):
            await transport.close()


class _Chunks(AsyncIterator[bytes]):
    def __init__(self, response: aiohttp.ClientResponse, path: str) -> None:
        self._content = response.content
        self._path = path

    async def __anext__(self) -> bytes:
        try:
            chunk = await self._content.read(_CHUNK_BYTES)
        except aiohttp.SocketTimeoutError:
            raise StopAsyncIteration from None
        except _BROKEN as error:
            raise _unanswered("GET", self._path, error) from error
        if not chunk:
            raise StopAsyncIteration
        return chunk


@lru_cache(maxsize=8)
def _limits(seconds: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(total=seconds, sock_connect=_CONNECT_SECONDS)


def _requested_pause(response: aiohttp.ClientResponse) -> float | None:
    """A 429 that names no pause is a refusal, such as a disruption budget's, not throttling."""
    seconds = response.headers.get("Retry-After", "")
    return float(seconds) if response.status == 429 and seconds.isdecimal() else None


def _unanswered(method: str, path: str, error: Exception) -> Unanswered:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        problem = error.certificate_error
        return Untrusted(getattr(problem, "verify_message", None) or str(problem))
    if isinstance(error, TimeoutError):
        cause = "timed out"
    elif isinstance(error, aiohttp.ClientConnectorError):
        cause = f"cannot connect to {error.host}:{error.port}: {error.os_error}"
    elif isinstance(error, aiohttp.ClientHttpProxyError):
        cause = f"the proxy answered {error.status}"  # Its own text holds the proxy's password.
    else:
        cause = str(error) or type(error).__name__
    return Unanswered(f"{method} {path}: {cause}")
