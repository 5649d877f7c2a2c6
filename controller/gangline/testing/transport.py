"""Blocking JSON requests to an API server, over a pool of kept-alive connections."""

import selectors
import socket
import ssl
from collections.abc import Mapping
from contextlib import suppress
from http.client import HTTPException, HTTPSConnection
from queue import Empty, SimpleQueue
from typing import Any
from urllib.parse import urlencode, urlsplit

import msgspec

CONNECTION_ERRORS = (OSError, HTTPException)

_TIMEOUT = 60


class ApiError(Exception):
    """The server answered with an error status."""

    def __init__(self, request: str, status: int, message: str) -> None:
        super().__init__(f"{request}: {status} {message}")
        self.status = status
        self.message = message


class Transport:
    """Safe to share between threads."""

    def __init__(self, url: str, tls: ssl.SSLContext, authorization: str | None) -> None:
        self._server = urlsplit(url)
        self._tls = tls
        self._idle: SimpleQueue[HTTPSConnection] = SimpleQueue()
        self._headers = {"User-Agent": "gangline-testing"}
        if authorization:
            self._headers["Authorization"] = authorization

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, str] | None = None,
        content_type: str = "application/json",
    ) -> Any:
        """The reply, decoded if it is JSON and as text otherwise."""
        target = f"{path}?{urlencode(query)}" if query else path
        payload = None if body is None else msgspec.json.encode(body)
        headers = {**self._headers, "Content-Type": content_type}
        connection = self._checkout()
        try:
            connection.request(method, self._server.path.rstrip("/") + target, payload, headers)
            response = connection.getresponse()
            data = response.read()
        except BaseException:
            connection.close()
            raise
        self._idle.put(connection)
        is_json = "json" in response.getheader("Content-Type", "")
        reply: Any = msgspec.json.decode(data) if is_json else data.decode()
        if response.status >= 400:
            message = reply.get("message", "") if is_json else reply
            raise ApiError(f"{method} {path}", response.status, message)
        return reply

    def close(self) -> None:
        with suppress(Empty):
            while True:
                self._idle.get_nowait().close()

    def _checkout(self) -> HTTPSConnection:
        try:
            connection = self._idle.get_nowait()
        except Empty:
            return HTTPSConnection(self._server.netloc, context=self._tls, timeout=_TIMEOUT)
        # An idle socket is readable only when the server has hung up. Once closed, it reconnects.
        if connection.sock and _readable(connection.sock):
            connection.close()
        return connection


def _readable(sock: socket.socket) -> bool:
    # `select.select` refuses descriptors of 1024 and above.
    with selectors.DefaultSelector() as selector:
        selector.register(sock, selectors.EVENT_READ)
        return bool(selector.select(0))
