"""Counts of the pods that match a selector, per node, kept up to date as pods move.

The indexes are plain dicts, because every move walks them and cachetools is four times slower.
"""

from collections.abc import Callable, Iterable, Mapping

from gangline.model.pods import Pod
from gangline.model.selectors import Labels, PodSelector, Requirement
from gangline.plugin import SelectorIndex, Tally
from gangline.state.time_slice import TimeSlice

# All of these selectors must match; and whether terminating pods count.
Query = tuple[tuple[PodSelector, ...], bool]

_MAX_QUERIES = 256
_MAX_LABEL_KEYS = 32


class PodIndex:
    """Only the selectors and label keys that were asked about lately are indexed."""

    def __init__(
        self,
        placed: Mapping[str, tuple[Pod, int]],
        namespace_labels: Callable[[str], Labels],
        time_slice: TimeSlice,
    ) -> None:
        self._placed = placed
        self._time_slice = time_slice
        self._namespace_labels = namespace_labels
        self._tallies: dict[Query, Tally] = {}
        self._queries: SelectorIndex[Query] = SelectorIndex()
        self._by_label: dict[str, dict[str, set[str]]] = {}

    @property
    def active(self) -> bool:
        return bool(self._tallies or self._by_label)

    def forget_counts(self) -> None:
        self._tallies.clear()
        self._queries = SelectorIndex()

    def tally(self, query: Query) -> Tally:
        if (tally := self._tallies.pop(query, None)) is not None:
            # The query that was used last is dropped last.
            self._tallies[query] = tally
            return tally
        if len(self._tallies) >= _MAX_QUERIES:
            oldest = next(iter(self._tallies))
            del self._tallies[oldest]
            self._queries.remove(oldest[0][0], oldest)
        tally = self._tallies[query] = Tally()
        self._queries.add(query[0][0], query)
        for _, row in self.find(query):
            tally.add(row, 1)
        # One hook can ask for many counts, and each new one may look at every pod.
        self._time_slice.check(progress_kept=True)
        return tally

    def find(self, query: Query) -> list[tuple[Pod, int]]:
        found = (self._placed[key] for key in self._candidates(query[0]))
        return [(pod, row) for pod, row in found if self._matches(query, pod)]

    def moved(self, pod: Pod, row: int, sign: int) -> None:
        for query in self._queries.candidates(pod.labels):
            if self._matches(query, pod):
                self._tallies[query].add(row, sign)
        for key, pods in self._by_label.items():
            if (value := pod.labels.get(key)) is None:
                continue
            if sign > 0:
                pods.setdefault(value, set()).add(pod.key)
            else:
                pods[value].remove(pod.key)
                if not pods[value]:
                    del pods[value]

    def _matches(self, query: Query, pod: Pod) -> bool:
        selectors, terminating = query
        if pod.terminating and not terminating:
            return False
        namespace = self._namespace_labels(pod.namespace)
        return all(each.matches(pod.labels, pod.namespace, namespace) for each in selectors)

    def _candidates(self, selectors: tuple[PodSelector, ...]) -> Iterable[str]:
        options = [self._with(anchor) for each in selectors for anchor in each.anchors]
        if not options:
            return self._placed
        return set().union(*min(options, key=lambda sets: sum(map(len, sets))))

    def _with(self, anchor: Requirement) -> list[set[str]]:
        if (pods := self._by_label.get(anchor.key)) is None:
            if len(self._by_label) >= _MAX_LABEL_KEYS:
                del self._by_label[next(iter(self._by_label))]
            pods = self._by_label[anchor.key] = {}
            for key, (pod, _) in self._placed.items():
                if (value := pod.labels.get(anchor.key)) is not None:
                    pods.setdefault(value, set()).add(key)
        if anchor.operator == "Exists":
            return list(pods.values())
        return [pods[value] for value in anchor.values if value in pods]
