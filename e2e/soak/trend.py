"""Whether memory is flat."""

from statistics import median
from typing import NamedTuple

# The bounded caches fill at the start, so the first half of a run is not judged.
# Keeping so much as the name of every pod would cost more than this.
MAX_BYTES_PER_POD = 50
# The allocator takes and returns memory in steps of this order.
NOISE_BYTES = 2**20


class Sample(NamedTuple):
    pods: int
    rss: int


class Trend(NamedTuple):
    """From the middle of a run's third quarter to the middle of its fourth."""

    pods: float
    growth: float

    @property
    def limit(self):
        return NOISE_BYTES + MAX_BYTES_PER_POD * self.pods

    @property
    def flat(self):
        return self.growth <= self.limit


def trend(samples):
    quarter = len(samples) // 4
    third, fourth = _middle(samples[-2 * quarter : -quarter]), _middle(samples[-quarter:])
    return Trend(fourth.pods - third.pods, fourth.rss - third.rss)


def _middle(samples):
    return Sample(*map(median, zip(*samples, strict=True)))
