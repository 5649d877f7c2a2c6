"""Names and messages on the page. Tenants can put any text in them, of any length."""

from hashlib import sha256

from gangline.model.groups import GroupKey
from gangline.model.pods import Pod
from gangline.reports.racks import Member, gang_key
from gangline.state.groups import Groups
from gangline.text import printable

_MAX_NAME = 253
_MAX_MESSAGE = 1024


def shown_name(text: str) -> str:
    """Escaped as in a terminal, since a bidi override would reorder the text beside it."""
    return printable(text[:_MAX_NAME])


def shown_message(text: str) -> str:
    return printable(text[:_MAX_MESSAGE])


def gang_id(key: GroupKey) -> str:
    """What names a gang in a URL."""
    text = "/".join(key).rstrip("/")
    if len(text) <= 2 * _MAX_NAME:
        return text
    return f"{text[:_MAX_NAME]}/{sha256(text.encode()).hexdigest()[:16]}"


def gang_of(pod: Pod, groups: Groups) -> GroupKey:
    """The pod's own gang, and never the entry that stands for all pods without GPUs."""
    return gang_key(Member(pod, "waiting", "", 0), groups)
