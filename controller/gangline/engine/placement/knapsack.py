"""Chooses the blocks in which a group spans the fewest racks.

The blocks with the most room are not always the best, because that room may be in many racks.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gangline.plugin import Ints

# It runs on the event loop. This many cells of the table take some tens of milliseconds.
_MAX_CELLS = 10_000_000


def parts_needed(room: Ints, target: int) -> int:
    """The fewest of these parts that hold the target. More than there are, if all do not."""
    return int(np.searchsorted(np.cumsum(np.append(0, np.sort(room)[::-1])), target))


def fewest_parts(
    given: Ints, wholes: list[Ints], count: int, target: int, most_parts: int
) -> list[int] | None:
    """Which `count` wholes hold the target in the fewest parts, with the help of the `given` parts.

    Arrays have the room of each part. None if it takes more than `most_parts`, or too much work.
    """
    width = most_parts + 1
    if sum(min(len(each), width) for each in wholes) * count * width > _MAX_CELLS:
        return None
    # Each cell has the most members that so many wholes and so many parts can hold.
    start = _ladder(given, most_parts)
    held = np.tile(np.pad(start, (0, width - len(start)), mode="edge"), (count + 1, 1))
    taken = []
    for parts in wholes:
        ladder = _ladder(parts, most_parts)
        padded = np.hstack([np.full((count, len(ladder) - 1), -ladder[-1] - 1), held[:-1]])
        options = sliding_window_view(padded, len(ladder), axis=1)[:, :, ::-1] + ladder
        best = options.max(axis=2)
        taken.append(np.where(best > held[1:], options.argmax(axis=2), 0))
        held[1:] = np.maximum(held[1:], best)
    if held[count, most_parts] < target:
        return None
    chosen: list[int] = []
    left = int(np.argmax(held[count] >= target))
    for index in reversed(range(len(wholes))):
        if len(chosen) < count and (used := taken[index][count - len(chosen) - 1, left]):
            chosen.append(index)
            left -= used
    return chosen


def _ladder(room: Ints, most_parts: int) -> Ints:
    """How many members the largest 0, 1, 2... parts hold."""
    return np.cumsum(np.append(0, np.sort(room)[::-1][:most_parts]))
