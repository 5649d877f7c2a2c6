"""sacct's rows to jobs."""

import math
import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from gangline.documents.parsing import ParseError, abbreviated
from gangline.errors import InputError
from gangline.simulation.replay import sheet
from gangline.simulation.replay.job import Job, Part, Remarks, within_limits
from gangline.simulation.replay.sheet import Header, Row
from gangline.simulation.replay.slurm import values
from gangline.simulation.replay.slurm.layout import COMMAND, Splitter
from gangline.text import counted

T = TypeVar("T")

_IDS = ("JobID", "JobIDRaw")
_ARRIVALS = ("Eligible", "Submit")
_RESOURCES = ("AllocTRES", "AllocGRES", "ReqTRES", "ReqGRES")
_NODES = ("AllocNodes", "NNodes", "ReqNodes")
_TIMES = ("Start", "End", "Elapsed", "ElapsedRaw", "Timelimit", "TimelimitRaw")
_FIELDS = (*_IDS, *_ARRIVALS, *_RESOURCES, *_NODES, *_TIMES, "JobName", "State", "Cluster")
_JOB_ID = re.compile(values.JOB_ID, re.ASCII)

# The reasons for which rows are left out, as the JSON has them, and in words.
LEFT_OUT = {
    "steps": "job steps",
    "never_ran": "never ran in Slurm",
    "no_gpus": "used no GPU",
    "no_times": "submit time or run time unknown",
    "repeated": "repeated rows",
}
_NOTES = {
    "running": "Still running, and replayed for the time so far: {}.",
    "again": "Further runs of requeued jobs, each replayed as a job: {}.",
    "held": "Held or dependent in Slurm, and submitted at the Eligible time: {}.",
}


def describe_left_out(left_out: dict[str, int]) -> str:
    reasons = ", ".join(f"{LEFT_OUT[reason]} ({rows})" for reason, rows in left_out.items())
    return f"Left out {counted(sum(left_out.values()), 'row')}: {reasons}."


def read_jobs(
    text: str, header: Header, team_column: str, source: str, remarks: Remarks
) -> list[Job]:
    _check_fields(header)
    team = team_column or "Account"
    fields = [*_FIELDS, team]
    # sacct prints a field as often as it is asked for.
    keys = list(map(sheet.column_key, header.titles))
    once = [title if keys.index(keys[at]) == at else "" for at, title in enumerate(header.titles)]
    records = (x for x in Splitter(text, header, fields).records() if x[1] != header.titles)
    rows = sheet.named_cells(header._replace(titles=once), records, fields)
    id_field = "JobIDRaw" if header.lacks(["JobID"]) else "JobID"
    sheet.drop_totals(rows, id_field, source)
    reader = _Reader(id_field, team, remarks.left_out)
    jobs = reader.jobs(rows)
    if remarks.left_out:
        remarks.notes.append(describe_left_out(remarks.left_out))
    if rows and not jobs:
        hint = " Does AccountingStorageTRES list gres/gpu?" if "no_gpus" in remarks.left_out else ""
        raise InputError(f"{source}: there is no job to replay. {remarks.notes[-1]}{hint}")
    remarks.notes += [_NOTES[x].format(counted(n, "row")) for x, n in reader.noted.items() if n]
    if header.lacks([team]):
        remarks.notes.append("To compare teams, add sacct's Account field, or give --team-by.")
    return jobs


def _check_fields(header: Header) -> None:
    def has(*fields: str) -> bool:
        return len(header.lacks(fields)) < len(fields)

    needs = {
        "JobID": has(*_IDS),
        "Submit": has(*_ARRIVALS),
        "Elapsed": has("Elapsed", "ElapsedRaw") or (has("Start") and has("End")),
        "AllocTRES": has(*_RESOURCES),
        "NNodes": has("AllocTRES", "ReqTRES", *_NODES) or not has(*_RESOURCES),
    }
    if missing := [field for field, met in needs.items() if not met]:
        lacking = " and no ".join(missing)
        raise ParseError(header.line, f"this sacct output has no {lacking}. Run: {COMMAND}")


class _Reader:
    def __init__(self, id_field: str, team_field: str, left_out: Counter[str]) -> None:
        self._id_field = id_field
        self._team_field = team_field
        self._left_out = left_out
        self.noted: Counter[str] = Counter()

    def jobs(self, rows: list[Row]) -> list[Job]:
        gangs: dict[tuple[object, ...], Job] = {}
        seen = set()
        for (cluster, job_id, component, run), row in self._runs(rows).items():
            job = self._job(row, job_id)
            if isinstance(job, str):
                self._left_out[job] += 1
                continue
            # The components of a heterogeneous job start together.
            if first := gangs.get(key := (cluster, job_id, run)):
                longest = max(first.duration_seconds, job.duration_seconds)
                job = first._replace(
                    duration_seconds=longest,
                    time_limit_seconds=max(first.time_limit_seconds, job.time_limit_seconds),
                    other_parts=first.other_parts + job.parts,
                )
            gangs[key] = job
            self.noted["again"] += (cluster, job_id, component) in seen
            seen.add((cluster, job_id, component))
        return list(gangs.values())

    def _runs(self, rows: list[Row]) -> dict[tuple[str, str, str, str], Row]:
        """Exports that overlap list a run twice, and the later row knows more."""
        runs = {}
        for row in rows:
            cells, job_id = row.cells, _read(row, self._id_field, _job_id)
            assert job_id
            if job_id["step"]:
                self._left_out["steps"] += 1
                continue
            run = cells.get("Start") or cells.get("Submit") or cells.get("Eligible", "")
            key = cells.get("Cluster", ""), job_id["job"], job_id["component"], run
            if key in runs:
                self._left_out["repeated"] += 1
            runs[key] = row
        return runs

    def _job(self, row: Row, job_id: str) -> Job | str:
        """The job, or the reason why there is none."""
        elapsed = _elapsed(row)
        if "[" in job_id or _never_ran(row, elapsed):
            return "never_ran"
        if not (parts := _parts(row)):
            return "no_gpus"
        eligible, submit = (_read(row, field, _arrival) for field in _ARRIVALS)
        if elapsed is None or not (eligible or submit):
            return "no_times"
        self.noted["held"] += bool(eligible and submit and eligible > submit)
        unfinished = row.cells.get("End", "").casefold() == "unknown"
        self.noted["running"] += unfinished or _state(row) in ("RUNNING", "SUSPENDED")
        minutes = _read(row, "TimelimitRaw", values.count)
        limit = minutes * 60 if minutes else _read(row, "Timelimit", values.clock)
        name = row.cells.get("JobName")
        return Job(
            name=f"{job_id} {name}" if name else job_id,
            submit_seconds=max(eligible or 0, submit or 0),
            duration_seconds=_limited(row, "duration_seconds", elapsed),
            pods=_limited(row, "pods", parts[0].pods),
            gpus_per_pod=_limited(row, "gpus_per_pod", parts[0].gpus_per_pod),
            time_limit_seconds=limit if limit and limit <= 10**9 else math.inf,
            gpu_model=parts[0].gpu_model,
            team=row.cells.get(self._team_field, ""),
            other_parts=tuple(x._replace(pods=_limited(row, "pods", x.pods)) for x in parts[1:]),
        )


def _read(row: Row, field: str, reader: Callable[[str], T]) -> T | None:
    if (text := row.cells.get(field)) is None:
        return None
    try:
        return reader(text)
    except ValueError as error:
        raise ParseError(row.line, f"{abbreviated(text)!r} {error}.", [field]) from None


def _limited(row: Row, column: str, number: float) -> Any:
    try:
        return within_limits(column, number)
    except ValueError as error:
        raise ParseError(row.line, f"{number:g} {error}.", [column]) from None


def _job_id(text: str) -> re.Match[str]:
    if match := _JOB_ID.fullmatch(text):
        return match
    raise ValueError("is not a job id such as 123, 123_4 or 123+0")


def _arrival(text: str) -> float | None:
    seconds = values.moment(text)
    return seconds and within_limits("submit_seconds", seconds)


def _state(row: Row) -> str:
    return row.cells.get("State", "").partition(" ")[0].rstrip("+").upper()


def _elapsed(row: Row) -> float | None:
    for field, reader in (("ElapsedRaw", values.count), ("Elapsed", values.clock)):
        if (seconds := _read(row, field, reader)) is not None:
            return seconds
    start, end = (_read(row, field, values.moment) for field in ("Start", "End"))
    return end - start if start and end and end >= start else None


def _never_ran(row: Row, elapsed: float | None) -> bool:
    if elapsed:
        return False
    # Older releases give a job that is cancelled while it waits a start, equal to its end.
    return (
        _state(row) in ("PENDING", "CANCELLED", "DEADLINE", "REVOKED")
        or ("Start" in row.cells and not _read(row, "Start", values.moment))
        or row.cells.get("AllocTRES") == ""
    )


def _parts(row: Row) -> list[Part]:
    """A pod for each node that had GPUs. sacct gives their total, which is spread evenly."""
    allocated, requested = (
        _read(row, field, values.trackable) or values.Resources()
        for field in ("AllocTRES", "ReqTRES")
    )
    counts = (_read(row, field, values.count) for field in _NODES)
    nodes = allocated.nodes or next(filter(None, counts), requested.nodes) or 1
    sources = (
        allocated,
        _read(row, "AllocGRES", partial(values.generic, nodes=1)),
        requested,
        _read(row, "ReqGRES", partial(values.generic, nodes=nodes)),
    )
    with_gpus = [each for each in sources if each and each.gpus]
    if not with_gpus:
        return []
    model = "|".join(next((each.models for each in with_gpus if each.models), ()))
    each, fuller = divmod(with_gpus[0].gpus, nodes)
    parts = (Part(fuller, each + 1, model), Part(nodes - fuller, each, model))
    return [part for part in parts if part.pods and part.gpus_per_pod]
