"""Decoding of what the server sends, with one error for all that can be wrong with it."""

from typing import TypeVar

import msgspec

from gangline.documents.depth import at_any_depth
from gangline.kube.errors import Unreadable

T = TypeVar("T")


def decode_reply(reply: bytes | msgspec.Raw, shape: type[T]) -> T:
    try:
        return at_any_depth(lambda text: msgspec.json.decode(text, type=shape), reply)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"unreadable reply: {error}") from error
