"""Slurm's spellings of times, counts and resources. Each reader raises ValueError."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from gangline.simulation.replay.numbers import read_number

JOB_ID = r"(?P<job>\d+(?:_\d+|_\[[^\]]*\]?)?)(?P<component>\+\d+)?(?P<step>\.[\w+.-]+)?"
CLOCK = r"(?:(?:(\d+)-)?(\d+):)?(\d+):(\d\d)(?:[.,]\d+)?"
NO_TIME = "|unknown|none|n/a|invalid|unlimited|infinite|partition_limit"
# No key comes twice, which tells where one list ends if commas also separate the fields.
TRES = r"(?:([\w/:.+-]+)=(?![^\n]*,\1=)[\w.]+(?:, ?|$))*"

_NO_TIME = frozenset(NO_TIME.split("|"))
_CLOCK = re.compile(CLOCK, re.ASCII)
# Some releases stored the id of the `gpu` plugin in place of its name.
_GRES = re.compile(
    r"(?:per_(?P<per>[a-z]+):)?(?:gres[:/])?(?:gpu|7696487)"
    r"(?::(?P<model>(?!\d+$)[^:=]+))?(?:[:=](?P<count>\d+))?"
)


class Resources(NamedTuple):
    gpus: int = 0
    models: tuple[str, ...] = ()
    nodes: int = 0


def moment(text: str) -> float | None:
    """Seconds since 1970. sacct prints local time and no zone, so it is taken as UTC."""
    if text.casefold() in _NO_TIME:
        return None
    if re.fullmatch(r"[0-9]{9,10}", text):
        return float(text)
    if match := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)[-T ](\d\d?)(:.+)", text):
        year, month, day, hour, rest = match.groups()
        with suppress(ValueError):
            read = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}{rest}")
            return read.replace(tzinfo=read.tzinfo or UTC).timestamp()
    raise ValueError(
        "is not a time such as 2026-01-31T12:00:00. Run sacct with SLURM_TIME_FORMAT=standard"
    )


def clock(text: str) -> int | None:
    if text.casefold() in _NO_TIME:
        return None
    if not (match := _CLOCK.fullmatch(text)):
        raise ValueError("is not a duration such as 1-12:00:00, 12:00:00 or 05:30")
    days, hours, minutes, seconds = map(int, match.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def count(text: str) -> int | None:
    """Without --noconvert, sacct prints 1024 as 1K."""
    if text.casefold() in _NO_TIME:
        return None
    if match := re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?)[Kk]", text):
        return round(float(match[1]) * 1024)
    if (number := int(read_number(text, set(), whole=True))) < 0:
        raise ValueError("is negative")
    return number


def trackable(text: str) -> Resources:
    """A list such as `cpu=64,gres/gpu:a100=8,gres/gpu=8,node=2`, whose amounts are totals."""
    amounts = {}
    for entry in filter(None, text.casefold().split(",")):
        key, _, amount = map(str.strip, entry.partition("="))
        if not amount:
            raise ValueError("is not a list such as cpu=8,gres/gpu=1,node=1")
        if key in ("node", "gres/gpu") or key.startswith("gres/gpu:"):
            amounts[key] = count(amount) or 0
    typed = {key.split(":")[1]: gpus for key, gpus in amounts.items() if ":" in key and gpus}
    # The entry without a model counts the same GPUs again.
    gpus = max(amounts.get("gres/gpu", 0), sum(typed.values()))
    return Resources(gpus, tuple(typed), amounts.get("node", 0))


def generic(text: str, nodes: int) -> Resources:
    """A list such as `gpu:v100:4,mps:50`, from before Slurm 20.11. Amounts are times `nodes`."""
    gpus = 0
    models: list[str] = []
    for entry in re.sub(r"\([^()]*\)", "", text.casefold()).split(","):
        if match := _GRES.fullmatch(entry.strip()):
            if match["per"] not in (None, "node", "job"):
                raise ValueError("does not give the job's total. Add the field AllocTRES")
            gpus += int(match["count"] or 1) * (1 if match["per"] == "job" else nodes)
            models += filter(None, [match["model"]])
    return Resources(gpus, tuple(dict.fromkeys(models)))
