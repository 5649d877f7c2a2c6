"""The ways in which a request to the API server fails."""

from http.client import responses
from typing import Self

import msgspec

_PASSING_STATUSES = (401, 408, 409, 429)
"""An expired token, a newer version and a busy server pass. Other refusals below 500 do not."""

_UNSERVED = ("the server could not find the requested resource", "404 page not found")
# Enough of a gateway's error page to recognise it.
_EXCERPT_BYTES = 200


class KubeError(Exception):
    """A request did not succeed."""


class Unanswered(KubeError):
    """A timeout or a broken connection. A write may have landed, and may still land."""


class Untrusted(Unanswered):
    """The server's certificate did not pass, so nothing was sent."""


class Unreadable(KubeError):
    """The reply is not what an API server sends."""


class _Status(msgspec.Struct):
    code: int = 0
    reason: str = ""
    message: str = ""


class ApiError(KubeError):
    """The server answered with an error status."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(status, reason, message)
        self.status = status
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return f"{self.status} {self.reason}: {self.message}"

    @classmethod
    def from_reply(cls, body: bytes, http_status: int | None = None) -> Self:
        """Read a Status object, or whatever a gateway sent in its place."""
        try:
            status = msgspec.json.decode(body, type=_Status)
        except ValueError:
            status = _Status()
        code = http_status or status.code
        reason = status.reason or responses.get(code, "Unknown").replace(" ", "")
        excerpt = body[:_EXCERPT_BYTES].decode(errors="replace").strip()
        return cls(code, reason, status.message or excerpt)


def is_final(error: KubeError) -> bool:
    """Whether the server refused the request, and would refuse it again."""
    if not isinstance(error, ApiError) or _is_unserved(error):
        return False
    return error.status < 500 and error.status not in _PASSING_STATUSES


def is_refusal(error: KubeError) -> bool:
    """Whether a policy or a missing permission forbids the request, and not the object's state."""
    return is_final(error) and not is_outdated(error)


def is_outdated(error: KubeError) -> bool:
    """Whether the object has changed or gone since it was read. Its watch will say which."""
    return isinstance(error, ApiError) and error.status in (404, 409) and not _is_unserved(error)


def _is_unserved(error: ApiError) -> bool:
    """A server that is starting answers so for whole kinds. That says nothing of the object."""
    return error.status == 404 and error.message.startswith(_UNSERVED)
