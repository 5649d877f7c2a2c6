"""Decoding of what the server sends, with one error for all that can be wrong with it."""

from typing import TypeVar

import msgspec

from gangline.kube.errors import Unreadable

T = TypeVar("T")


def decode_reply(reply: bytes | msgspec.Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(reply, type=shape)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"unreadable reply: {error}") from error
