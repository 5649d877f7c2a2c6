"""A job of a history."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, ValidationError, convert


class Part(NamedTuple):
    """Equal pods of one job."""

    pods: int
    gpus_per_pod: int
    gpu_model: str = ""


class Job(NamedTuple):
    name: str
    # The limit allows seconds since 1970 but not milliseconds, which are a likely mistake.
    submit_seconds: Annotated[float, Meta(ge=0, le=10**10)]
    duration_seconds: Annotated[float, Meta(ge=0, le=10**9)]
    pods: Annotated[int, Meta(ge=1, le=100_000)]
    gpus_per_pod: Annotated[int, Meta(ge=0, le=100_000)]
    priority: Annotated[int, Meta(ge=-(2**31), le=10**9)] = 0
    time_limit_seconds: Annotated[float, Meta(ge=1, le=10**9)] = math.inf
    queue: str = ""
    gpu_model: str = ""
    topology: str = ""
    preferred_topology: str = ""
    team: str = ""
    """Like `queue`, but no Queue need have this name."""
    other_parts: tuple[Part, ...] = ()
    """The rest of a gang whose pods differ."""

    @property
    def parts(self) -> tuple[Part, ...]:
        return Part(self.pods, self.gpus_per_pod, self.gpu_model), *self.other_parts

    @property
    def gpus(self) -> int:
        first = self.pods * self.gpus_per_pod
        return first + sum(part.pods * part.gpus_per_pod for part in self.other_parts)

    @property
    def run_seconds(self) -> float:
        return min(self.duration_seconds, self.time_limit_seconds)


COLUMNS = [name for name in Job._fields if name not in ("team", "other_parts")]


def within_limits(column: str, number: float) -> Any:
    """Raises ValueError."""
    try:
        return convert(number, Job.__annotations__[column])
    except ValidationError as error:
        raise ValueError(f"is out of range. {error}") from None


@dataclass
class Remarks:
    """Where a replay departs from its input."""

    left_out: Counter[str] = field(default_factory=Counter)
    """The rows of the history that are not replayed, by reason."""
    notes: list[str] = field(default_factory=list)
