"""Combines a group that a controller has made for an owner with that owner's own rules."""

from msgspec.structs import replace

from gangline.model.attempts import RELEASE_AFTER
from gangline.model.groups import Group, GroupKey
from gangline.model.kinds import JOB, JOB_SET, LEADER_WORKER_SET


class MadeGroups:
    """It keeps them as they were written, since either side can change."""

    def __init__(self) -> None:
        self._by_owner: dict[GroupKey, dict[GroupKey, Group]] = {}

    def replace(self, old: Group | None, new: Group | None) -> None:
        if old and old.made_by:
            del self._by_owner[old.made_by][old.key]
            if not self._by_owner[old.made_by]:
                del self._by_owner[old.made_by]
        if new and new.made_by:
            self._by_owner.setdefault(new.made_by, {})[new.key] = new

    def of(self, owner: GroupKey) -> list[Group]:
        return list(self._by_owner.get(owner, {}).values())


def combined(made: Group, owner: Group | None) -> Group:
    """The rules of both hold."""
    assert made.made_by
    if owner is None:
        # A group that asks for nothing itself may be all that stands between a gang and its pods.
        waits = made.made_by.dialect == JOB.resource and (made.minimum or 1) == 1
        return replace(made, awaits=f"Job {made.made_by.name}") if waits else made
    if owner.dissolved:
        # Its pods cannot be in both groups, and only this one has these rules.
        torn = owner.named and made.key not in owner.named and (made.topology or made.claims)
        why = "a topology or claims beside the group that its pod template names" if torn else ""
        return replace(made, unsupported=made.unsupported or owner.unsupported or why)
    keys = {level.key for level in owner.topology if level.required}
    own = [level for level in made.topology if level.key not in keys]
    keys = {level.key for level in own}
    topology = (*own, *(level for level in owner.topology if level.key not in keys))
    if owner.kind in (JOB_SET, LEADER_WORKER_SET):
        # It may be for only a part of the set.
        return replace(made, topology=topology)
    after = owner.annotations.get(RELEASE_AFTER)
    asked = int(after) if after and after.isdecimal() and len(after) < 10 else float("inf")
    return replace(
        made,
        minimum=max(made.minimum or 0, owner.minimum or 0) or None,
        topology=topology,
        evicted_whole=made.evicted_whole or owner.evicted_whole,
        release_after=made.release_after if after is None else asked,
        finished=owner.finished,
        surplus=owner.surplus,
        unsupported=made.unsupported or owner.unsupported,
        problem=made.problem or (owner.problem and f"its {owner} is: {owner.problem}"),
    )
