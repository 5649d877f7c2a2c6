"""Limits on what several nodes share, which a `Demand` cannot state since it is per node."""

from collections.abc import Iterator, Sequence

from gangline.plugin import Ints, Spread


def caps(domains: Ints, stock: Ints, needs: Sequence[int]) -> Iterator[Spread]:
    """A pod of class `i` takes `needs[i]` of the `stock` of its node's domain, if it is in one."""
    users = [index for index, need in enumerate(needs) if need]
    if users and (domains >= 0).any():
        pods = stock // min(needs[index] for index in users)
        # With a floor of zero, the skew is a cap, which each domain starts part of the way to.
        cap = int(pods.max())
        yield Spread(domains, users, users, cap - pods, cap, floor_is_zero=True)
