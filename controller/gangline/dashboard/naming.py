"""How the page names a gang. A pod's annotation can give its group any name, of any length."""

from hashlib import sha256

from gangline.model.groups import GroupKey
from gangline.model.pods import Pod
from gangline.reports.racks import Member, gang_key
from gangline.state.groups import Groups

MAX_NAME = 253
MAX_MESSAGE = 1024


def gang_id(key: GroupKey) -> str:
    """What names a gang in a URL."""
    text = "/".join(key).rstrip("/")
    if len(text) <= 2 * MAX_NAME:
        return text
    return f"{text[:MAX_NAME]}/{sha256(text.encode()).hexdigest()[:16]}"


def gang_of(pod: Pod, groups: Groups) -> GroupKey:
    """The gang that lists it, if it waits or has gone."""
    return gang_key(Member(pod, "waiting", "", 0), groups)
