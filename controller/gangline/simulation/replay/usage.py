"""How many GPUs some jobs held, or waited for, at each moment."""

from collections.abc import Iterable, Iterator

import numpy as np

from gangline.plugin import Floats
from gangline.simulation.replay.driver import Record

Stretch = tuple[float, float, int]
"""A start, an end, and a number of GPUs."""


def held(records: Iterable[Record]) -> Iterator[Stretch]:
    return ((*run, record.job.gpus) for record in records for run in record.runs)


def waited_for(records: Iterable[Record]) -> Iterator[Stretch]:
    """A wait that never ends is left out."""
    return ((*wait, record.job.gpus) for record in records for wait in record.waits())


def span(records: Iterable[Record]) -> tuple[float, float]:
    """From the first submission to the last submission or end."""
    times = [x for each in records for x in (each.job.submit_seconds, *(r.end for r in each.runs))]
    return min(times), max(times)


def levels(stretches: Iterable[Stretch], start: float, end: float) -> tuple[Floats, Floats]:
    """The moments of change, counted from `start`, and the GPUs between each and the next."""
    starts, ends, gpus = np.array([(start, end, 0), *stretches], float).T
    times, moment = np.unique(np.concatenate([starts, ends]) - start, return_inverse=True)
    return times, np.bincount(moment, np.concatenate([gpus, -gpus])).cumsum(dtype=float)[:-1]
