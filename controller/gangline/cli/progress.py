"""A line on stderr that shows long work going on. Pipes and files get nothing."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from gangline.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress

LONG_WORK_SECONDS = 0.5


class Stages:
    """The work, one stage at a time."""

    def __init__(self, display: "Progress | None" = None) -> None:
        self._display = display

    def begin(
        self, description: str, total: int | None = None, done: Callable[[], int] = lambda: 0
    ) -> None:
        """`done` is polled by the thread that draws, so the work itself pays nothing."""
        if self._display:
            for task in self._display.task_ids:
                self._display.remove_task(task)
            self._display.add_task(printable(description), total=total, done=done)

    def count(self, description: str, total: int) -> Callable[[], None]:
        """Begins a stage, and returns what to call after each of its steps."""
        done = 0

        def advance() -> None:
            nonlocal done
            done += 1

        self.begin(description, total, lambda: done)
        return advance


@contextmanager
def progress(after_seconds: float = 0) -> Iterator[Stages]:
    """Work that ends within `after_seconds` shows nothing."""
    if not sys.stderr.isatty():
        yield Stages()
        return
    from rich import progress as bars
    from rich.console import Console, RenderableType

    shown_from = time.monotonic() + after_seconds

    class Delayed(bars.Progress):
        def get_renderables(self) -> Iterable[RenderableType]:
            for task in self.tasks:
                task.completed = task.fields["done"]()
            return super().get_renderables() if time.monotonic() >= shown_from else ()

    columns = (
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn("{task.completed:,.0f}/{task.total:,.0f}"),
        bars.TimeElapsedColumn(),
    )
    terminal, console = sys.stderr, Console(stderr=True)
    display = Delayed(*columns, console=console, transient=True, redirect_stdout=False)
    with display, ExitStack() as undo:
        # Rich has replaced stderr, so that warnings can go above the line and not through it.
        for handler in logging.root.handlers:
            if isinstance(handler, logging.StreamHandler) and handler.stream is terminal:
                undo.callback(handler.setStream, handler.setStream(sys.stderr))
        yield Stages(display)
