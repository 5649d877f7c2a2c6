"""Priority classes."""

from typing import NamedTuple


class PriorityClass(NamedTuple):
    value: int
    may_preempt: bool
