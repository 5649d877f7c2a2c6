"""How a replay's figures are picked and rounded."""

import math
from collections.abc import Sequence


def percentile(ordered: Sequence[float], percent: int) -> float:
    """By nearest rank, so it is a value that occurred."""
    return tidy(ordered[math.ceil(len(ordered) * percent / 100) - 1])


def tidy(number: float) -> float:
    """Without the noise of floating point, and without `.0`."""
    rounded = round(float(number), 6)
    return int(rounded) if rounded.is_integer() else rounded
