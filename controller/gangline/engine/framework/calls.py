"""Calls into plugins. Whatever goes wrong in one comes out as a `PluginError` that names it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from time import perf_counter
from typing import Any, TypeVar

import numpy as np
from pluggy import HookImpl

from gangline.plugin import Floats
from gangline.telemetry.spans import current_span
from gangline.telemetry.tracing import Tracer

T = TypeVar("T")

_BATCH = 1024


class PluginError(Exception):
    def __init__(self, message: str, plugin: str = "") -> None:
        super().__init__(message)
        self.plugin = plugin


class HookCall:
    """One plugin's implementation of one hook. Arguments are given in the hook's order."""

    def __init__(
        self, hook: str, argnames: Sequence[str], impl: HookImpl, weight: float, tracer: Tracer
    ) -> None:
        self.hook = hook
        self.plugin = impl.plugin_name
        self.weight = weight
        # These are plain totals, because a histogram would cost more than many hooks do.
        self.count, self.seconds = 0, 0.0
        self._function: Callable[..., Any] = impl.function
        wanted = [argnames.index(name) for name in impl.argnames]
        self._wanted = None if wanted == list(range(len(argnames))) else wanted
        self.between_batches: Callable[[], None] = lambda: None
        """It may end a hook that yields very many results."""
        self._tracer = tracer if tracer.enabled else None

    def __call__(self, *args: object) -> Any:
        # Between cycles there is no span, and each call would be a trace of its own.
        if self._tracer and current_span.get():
            with self._tracer.span(f"{self.plugin}.{self.hook}", plugin=self.plugin):
                return self._run(args)
        return self._run(args)

    def _run(self, args: Sequence[object]) -> Any:
        started = perf_counter()
        try:
            result = self._function(
                *(args if self._wanted is None else map(args.__getitem__, self._wanted))
            )
            # A generator does its work when it is read, and that belongs inside the guard.
            if result is not None and hasattr(result, "__next__"):
                return self._read(result)
            return result
        except Exception as error:
            raise self.error(f"raised {type(error).__name__}: {error}") from error
        finally:
            self.count += 1
            self.seconds += perf_counter() - started

    def _read(self, results: Iterator[object]) -> list[object]:
        found = list(islice(results, _BATCH))
        while found and not len(found) % _BATCH and (more := list(islice(results, _BATCH))):
            found += more
            self.between_batches()
        return found

    def one(self, expected: type[T], *args: object) -> T | None:
        result = self(*args)
        if result is not None and not isinstance(result, expected):
            raise self.error(f"returned {type(result).__name__}, not {expected.__name__}")
        return result

    def many(self, expected: tuple[type[T], ...], *args: object) -> list[T]:
        result = self(*args)
        if result is None:
            return []
        several = type(result) is list or (
            isinstance(result, Iterable) and not isinstance(result, np.ndarray | str)
        )
        items = list(result) if several else [result]
        for item in items:
            if not isinstance(item, expected):
                names = " or ".join(each.__name__ for each in expected)
                raise self.error(f"returned {type(item).__name__}, not {names}")
        return items

    def check_array(self, array: object, kinds: str, size: int) -> None:
        """`kinds` lists the numpy kinds that will do: b(ool), i(nt) and f(loat)."""
        if not isinstance(array, np.ndarray):
            raise self.error(f"gave {type(array).__name__} in place of an array")
        if array.shape != (size,):
            raise self.error(f"gave an array of shape {array.shape}, not ({size},)")
        if array.dtype.kind not in kinds:
            expected = {"b": "booleans", "i": "integers"}.get(kinds, "numbers")
            raise self.error(f"gave an array of {array.dtype}, not of {expected}")

    def check_scores(self, scores: Any, size: int) -> None:
        self.check_array(scores, "bif", size)
        if not np.isfinite(scores).all():
            raise self.error("gave a score that is not finite")

    def error(self, what: str) -> PluginError:
        return PluginError(f"plugin {self.plugin} failed: {self.hook} {what}", self.plugin)


def add_scores(total: Floats, calls: Iterable[HookCall], *args: object) -> Floats:
    """`total`, plus each plugin's scores times its weight."""
    for call in calls:
        if (scores := call(*args)) is not None:
            call.check_scores(scores, len(total))
            total = total + call.weight * scores
    return total
