"""Keeps an engine that decides nothing ready to lead, without letting its backlog grow."""

from collections.abc import Iterable

from gangline.engine.cycle.setting import CycleContext
from gangline.engine.recovery.tracker import Recovery
from gangline.model.groups import GroupKey

_Keys = dict[GroupKey, None]


class Standby:
    def __init__(self, context: CycleContext) -> None:
        self._trees: _Keys = {}
        self._unsettled: _Keys = {}
        self._context = context

    def digest(self, changed: Iterable[GroupKey], now: float) -> None:
        """Remembers only the trees that a leader would have to act on."""
        cache = self._context.cache
        # It is thrown away, because a watch that lags can show a gang as half-started.
        recovery = Recovery(cache, cache.config.binding)
        for key in dict.fromkeys(changed):
            group, members = cache.groups.get(key), cache.groups.members_under(key)
            if not key.lone:
                recovery.review(key, now)
            waits = any(pod.unbound for pod in members)
            _set(self._unsettled, key, waits or key in recovery.gangs)
            _set(self._trees, key, waits or (not key.lone and bool(group or members)))
        self._context.running.catch_up()

    def take_over(self) -> tuple[_Keys, _Keys]:
        """Returns the trees to act on, and those whose status must be checked."""
        found, self._unsettled, self._trees = (self._unsettled, self._trees), {}, {}
        return found


def _set(keys: _Keys, key: GroupKey, present: bool) -> None:
    if present:
        keys[key] = None
    else:
        keys.pop(key, None)
