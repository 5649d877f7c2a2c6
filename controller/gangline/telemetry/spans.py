"""What a span looks like to the code that is traced. These base classes record nothing."""

from contextvars import ContextVar
from types import TracebackType
from typing import NamedTuple, Self


class SpanRef(NamedTuple):
    """Names a span, so that work in another task can be its child, even after it has ended."""

    trace_id: int
    span_id: int
    sampled: bool


current_span: ContextVar[SpanRef | None] = ContextVar("current_span", default=None)


class Span:
    """One timed step, as a context manager. An exception that leaves it marks it failed."""

    ref: SpanRef | None = None

    def set(self, /, **attributes: object) -> None:
        """Add attributes. Those that are None are left out."""

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        pass


_NO_SPAN = Span()


class Tracer:
    """Makes spans. Test `enabled` before working out attributes that cost something."""

    enabled = False

    def span(self, name: str, /, *, parent: SpanRef | None = None, **attributes: object) -> Span:
        """A span under `parent`, else under the current span, else at the root of a new trace."""
        return _NO_SPAN


NO_TRACING = Tracer()
