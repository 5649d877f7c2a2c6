"""The priorities at which a group competes, and at which it is evicted."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gangline.config import PriorityConfig
from gangline.model.groups import Group, GroupKey
from gangline.model.pods import Pod
from gangline.model.priority import PriorityClass
from gangline.state.groups import MAX_DEPTH, GroupIndex


class EffectivePriority(NamedTuple):
    as_preemptor: int = 0
    """It also waits and holds room at this priority."""
    as_victim: int = 0
    may_preempt: bool = False


class Priorities:
    def __init__(self, config: PriorityConfig, groups: GroupIndex) -> None:
        self.classes: dict[str, PriorityClass] = {}
        self._config = config
        self._groups = groups

    def effective(self, root: GroupKey, members: Sequence[Pod]) -> EffectivePriority:
        """`members` are the live pods of the whole tree, which has one priority."""
        group = self._groups.get(root)
        admitted = min([pod.priority for pod in members], default=0)
        willing = all(pod.may_preempt for pod in members)
        if group is None:
            return EffectivePriority(admitted, admitted, willing)
        stated = self._stated(group, 1)
        may_preempt = self._may_preempt(group, willing)
        if stated is None:
            return EffectivePriority(admitted, admitted, may_preempt)
        trusted = group.priority_admitted or root.namespace in self._config.trusted_namespaces
        if stated <= admitted or trusted:
            return EffectivePriority(stated, stated, may_preempt)
        # Pods pass priority admission and our groups do not: anyone can write any number there.
        protected = max(admitted, min(stated, self._config.victim_ceiling))
        return EffectivePriority(admitted, protected, may_preempt)

    def missing_class(self, groups: Iterable[Group]) -> str:
        for group in groups:
            name = group.priority_class
            if name and group.priority is None and name not in self.classes:
                return f"{group} is invalid: spec.priorityClassName: there is no class {name}"
        return ""

    def _stated(self, group: Group, depth: int) -> int | None:
        if group.priority is not None:
            return group.priority
        if named := self.classes.get(group.priority_class):
            return named.value
        if not group.composite or depth >= MAX_DEPTH:
            return None
        children = self._groups.children(group.key)
        stated = [self._stated(child, depth + 1) for child in children]
        if all(each is None for each in stated):
            return None
        lowest = [each for each in stated if each is not None]
        for child, value in zip(children, stated, strict=True):
            if value is None:
                lowest += [pod.priority for pod in self._groups.members_under(child.key)]
        return min(lowest)

    def _may_preempt(self, root: Group, members_willing: bool) -> bool:
        policies = []
        for key, _ in self._groups.tree(root.key):
            if group := self._groups.get(key):
                named = self.classes.get(group.priority_class)
                unset = False if named and not named.may_preempt else None
                policies.append(unset if group.may_preempt is None else group.may_preempt)
        if policies[0] is not None:
            return policies[0]
        return members_willing and False not in policies
