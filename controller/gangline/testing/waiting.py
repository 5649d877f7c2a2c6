"""Waiting for a condition instead of sleeping."""

import inspect
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_FIRST_PAUSE = 0.01
_LONGEST_PAUSE = 0.2


def wait_for(
    condition: Callable[[], T | None],
    what: str = "",
    *,
    timeout: float = 30,
    check: Callable[[], None] | None = None,
    explain: Callable[[], object] | None = None,
) -> T:
    """Poll until `condition` returns something true, and return that.

    A failed `assert` inside the condition means "not yet". The timeout message holds `what` (by
    default the condition's source), the last outcome, and whatever `explain` returns. `check`
    runs after each miss, and raises when there is no point in waiting longer.
    """
    deadline = time.monotonic() + timeout
    pause = _FIRST_PAUSE
    while True:
        try:
            if result := condition():
                return result
            outcome = repr(result)
        except AssertionError as error:
            outcome = f"AssertionError: {error}"
        if check:
            check()
        if time.monotonic() >= deadline:
            break
        time.sleep(pause)
        pause = min(pause * 1.5, _LONGEST_PAUSE)
    message = f"Waited {timeout:g} s for {what or _source(condition)}\nLast outcome: {outcome}"
    raise TimeoutError(f"{message}\n{explain()}" if explain else message)


def _source(condition: Callable[[], object]) -> str:
    try:
        return inspect.getsource(condition).strip()
    except (OSError, TypeError):
        return repr(condition)
