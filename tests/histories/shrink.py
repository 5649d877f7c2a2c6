"""Cuts a failing history down to one that breaks the same promise and is easy to read."""

from dataclasses import MISSING, fields, replace

from tests.histories.history import Work
from tests.histories.run import play


def shrink(history, promise):
    def still_fails(candidate):
        violation = play(candidate).checker.violation
        return violation and violation.promise == promise

    while simpler := next(filter(still_fails, _simpler(history)), None):
        history = simpler
    return history


def _simpler(history):
    steps = history.steps
    for at in reversed(range(len(steps))):
        yield replace(history, steps=steps[:at] + steps[at + 1 :])
    yield from (each for each in _with_a_default(history) if each.seed == history.seed)
    for at, step in enumerate(steps):
        if step.arguments and isinstance(work := step.arguments[0], Work):
            for plainer in _with_a_default(work):
                changed = step._replace(arguments=(plainer,))
                yield replace(history, steps=(*steps[:at], changed, *steps[at + 1 :]))


def _with_a_default(value):
    for each in fields(value):
        # Most of a work's other fields make sense only for a group.
        # Work must name one of the queues, since they all list its namespace.
        if each.name in ("minimum", "queue", "queues"):
            continue
        if each.default not in (MISSING, getattr(value, each.name)):
            yield replace(value, **{each.name: each.default})
