"""Puts a verdict into words. A message names counts and rules, and never another tenant's pod."""

from collections.abc import Mapping

from gangline.engine.decisions import Waiting
from gangline.engine.diagnosis import (
    Cause,
    Diagnosis,
    Labels,
    Loss,
    MissingLabels,
    MissingMembers,
    OtherDomain,
    Refused,
    Rejections,
    Setback,
    Shortfall,
)
from gangline.text import counted, of_nodes

_MAX_REJECTIONS = 5


def message_for(waiting: Waiting) -> str:
    message = waiting.why if isinstance(waiting.why, str) else _diagnosis(waiting.why)
    if waiting.setback:
        message += f" ({_setback(waiting.setback)})"
    if waiting.restraint:
        message += f" (nothing is evicted, because {waiting.restraint})"
    return message


def in_order(rejections: Mapping[str, int]) -> list[tuple[str, int]]:
    """The commonest first. Equal counts go by their text, whichever was met first."""
    return sorted(rejections.items(), key=lambda each: (-each[1], each[0]))


def _setback(setback: Setback) -> str:
    taker = f"pods of the scheduler {setback.detail}" if setback.detail else "other pods"
    because = {
        Loss.ROOM_TAKEN: f"{taker} took the room",
        Loss.VICTIM_STAYED: "a victim did not leave",
        Loss.ATTEMPT_FAILED: f"its attempt failed: {setback.detail}",
        Loss.OTHER: "its nominated nodes no longer fitted it",
    }
    message = f"it evicted pods and did not start, because {because[setback.loss]}"
    if setback.pause_seconds:
        message += f"; it stops evicting for {setback.pause_seconds / 60:.0f} minutes"
    return message


def _diagnosis(why: Diagnosis) -> str:
    message = _cause(why.cause)
    if why.exhausted:
        message = f"the search budget ran out, so a placement may exist; at best so far, {message}"
    if why.reserved_nodes:
        nodes = counted(why.reserved_nodes, "node")
        message += f" (room on {nodes} is promised to other waiting pods)"
    return message


def domain_name(labels: Labels) -> str:
    return ",".join(f"{key}={value}" for key, value in labels)


def _cause(cause: Cause) -> str:
    match cause:
        case Shortfall():
            return _shortfall(cause)
        case Rejections(nodes, pod):
            rules = ["the cluster has no nodes"]
            if nodes is not None:
                rules = [of_nodes(count, why) for why, count in in_order(nodes)[:_MAX_REJECTIONS]]
            return (f"for {pod}, " if pod else "") + ", ".join(rules)
        case Refused(reason, pod):
            return f"for {pod}, {reason}" if pod else reason
        case MissingLabels(keys, in_parent_domain):
            subject = "no node here" if in_parent_domain else "no node"
            return f"{subject} has the label{'s' * (len(keys) > 1)} {' and '.join(keys)}"
        case OtherDomain(level):
            return f"its running members are in another {level}"
        case MissingMembers(shortage):
            return f"waiting for members: {shortage}"


def _shortfall(short: Shortfall) -> str:
    domain = domain_name(short.domain)
    amount = f"{short.fitting} of {short.minimum} {'groups' if short.group.composite else 'pods'}"
    if short.joining:
        head = f"waiting to join {short.group}" + (f" in {domain}" if domain else "")
    else:
        head = f"{domain} has room for {amount}" if domain else f"{amount} fit"
    parts = (head, short.child, short.cause and _cause(short.cause))
    return ": ".join(str(part) for part in parts if part)
