"""Blocking JSON requests to an API server, over a pool of kept-alive connections."""

import ssl
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import msgspec
import urllib3

_TIMEOUT = 60
# More requests than this may be in flight, but their connections are not kept.
_KEPT_CONNECTIONS = 64


class ApiError(Exception):
    """The server answered with an error status."""

    def __init__(self, request: str, status: int, message: str) -> None:
        super().__init__(f"{request}: {status} {message}")
        self.status = status
        self.message = message


class Transport:
    """Safe to share between threads. A request that gets no answer raises `ConnectionError`."""

    def __init__(self, url: str, tls: ssl.SSLContext, authorization: str | None) -> None:
        self._url = url.rstrip("/")
        self._pool = urllib3.PoolManager(
            ssl_context=tls, maxsize=_KEPT_CONNECTIONS, timeout=_TIMEOUT, retries=False
        )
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
        try:
            response = self._pool.request(method, self._url + target, body=payload, headers=headers)
        except urllib3.exceptions.HTTPError as error:
            raise ConnectionError(f"{method} {path}: {error}") from error
        is_json = "json" in response.headers.get("Content-Type", "")
        reply: Any = msgspec.json.decode(response.data) if is_json else response.data.decode()
        if response.status >= 400:
            message = reply.get("message", "") if is_json else reply
            raise ApiError(f"{method} {path}", response.status, message)
        return reply

    def close(self) -> None:
        self._pool.clear()
