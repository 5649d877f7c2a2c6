"""The later stages of sets, which are due once the pods before them have nodes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from gangline.simulation.control_plane.controllers import Stage


class LaterStages:
    def __init__(self, stages: Sequence[Stage], has_started: Callable[[str], bool]) -> None:
        self._stages = stages
        self._awaited = {
            n: {x for x in each.started if not has_started(x)} for n, each in enumerate(stages)
        }
        self._by_pod: dict[str, list[int]] = defaultdict(list)
        for number, keys in self._awaited.items():
            for key in keys:
                self._by_pod[key].append(number)
        self._due = [number for number, keys in self._awaited.items() if not keys]

    def note_started(self, keys: Iterable[str]) -> None:
        for key in keys:
            for number in self._by_pod.pop(key, ()):
                self._awaited[number].remove(key)
                self._due += [] if self._awaited[number] else [number]

    def take_due(self) -> list[Stage]:
        due, self._due = sorted(self._due), []
        return [self._stages[number] for number in due]

    def never_due(self) -> list[tuple[Stage, str]]:
        """Each with the key of a pod that it waits for."""
        return [(self._stages[n], min(keys)) for n, keys in self._awaited.items() if keys]
