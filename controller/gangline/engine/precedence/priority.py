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
    """That of the member that would be hardest to evict."""
    may_preempt: bool = False


class Priorities:
    def __init__(self, config: PriorityConfig, groups: GroupIndex) -> None:
        self.classes: dict[str, PriorityClass] = {}
        self._config = config
        self._groups = groups

    def effective(self, root: GroupKey, members: Sequence[Pod]) -> EffectivePriority:
        """`members` are the live pods of the whole tree, which competes at one priority."""
        group = self._groups.get(root)
        priorities = [pod.priority for pod in members] or [0]
        willing = all(pod.may_preempt for pod in members)
        if group is None:
            return EffectivePriority(min(priorities), max(priorities), willing)
        may_preempt = self._may_preempt(group, willing)
        if (stated := self.stated(group)) is None:
            return EffectivePriority(min(priorities), max(priorities), may_preempt)
        competing = stated if self._is_trusted(group) else min(stated, *priorities)
        highest = max(self.as_victims(members).values(), default=stated)
        return EffectivePriority(competing, highest, may_preempt)

    def as_victims(self, members: Iterable[Pod]) -> dict[str, int]:
        """The priority at which each of these members of one tree is evicted, by its key."""
        groups = self._groups
        by_group: dict[GroupKey, list[Pod]] = {}
        for pod in members:
            by_group.setdefault(groups.key_of(pod), []).append(pod)
        by_statement: dict[tuple[GroupKey, int] | None, list[Pod]] = {}
        for key, pods in by_group.items():
            by_statement.setdefault(self._statement_over(key), []).extend(pods)
        found = {pod.key: pod.priority for pod in by_statement.get(None, ())}
        for statement, pods in by_statement.items():
            if statement:
                keys = [pod.key for pod in pods]
                found |= dict.fromkeys(keys, self._protection(*statement, pods))
        wholes: dict[GroupKey, list[Pod]] = {}
        for key, pods in by_group.items():
            if whole := groups.evicted_with(key):
                wholes.setdefault(whole, []).extend(pods)
        for pods in wholes.values():
            highest = max([found[pod.key] for pod in _running(pods)])
            found |= dict.fromkeys([pod.key for pod in pods], highest)
        return found

    def missing_class(self, groups: Iterable[Group]) -> str:
        for group in groups:
            name = group.priority_class
            if name and group.priority is None and name not in self.classes:
                return f"{group} is invalid: spec.priorityClassName: there is no class {name}"
        return ""

    def _is_trusted(self, group: Group) -> bool:
        """Pods pass priority admission and our groups do not: anyone can write any number there."""
        return (
            not group.priority_admitted and group.key.namespace in self._config.trusted_namespaces
        )

    def _protection(self, key: GroupKey, stated: int, members: Sequence[Pod]) -> int:
        group = self._groups.get(key)
        assert group
        if group.priority_admitted:
            return max(stated, *[pod.priority for pod in _running(members)])
        lowest = min([pod.priority for pod in members])
        if stated <= lowest or self._is_trusted(group):
            return stated
        return max(lowest, min(stated, self._config.victim_ceiling))

    def _statement_over(self, key: GroupKey) -> tuple[GroupKey, int] | None:
        """The highest of a group and its ancestors that states a priority, with that priority."""
        found, group = None, self._groups.get(key)
        for _ in range(MAX_DEPTH):
            if group is None:
                break
            found = found if (own := self._own(group)) is None else (group.key, own)
            group = self._groups.get(group.parent) if group.parent else None
        return found

    def _own(self, group: Group) -> int | None:
        named = self.classes.get(group.priority_class)
        return named.value if named and group.priority is None else group.priority

    def stated(self, group: Group, depth: int = 1) -> int | None:
        if (own := self._own(group)) is not None or not group.composite or depth >= MAX_DEPTH:
            return own
        children = self._groups.children(group.key)
        stated = [self.stated(child, depth + 1) for child in children]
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


def _running(members: Sequence[Pod]) -> Sequence[Pod]:
    """Those on nodes. A group that is about to start is judged by all."""
    return [pod for pod in members if pod.node] or members
