"""What a script sees of the `gangline` command."""

from enum import EnumType
from typing import get_args, get_type_hints

import typer

from gangline.cli import app
from gangline.engine.framework.listing import Listed
from gangline.errors import InputError, StartupError
from gangline.inspection.explanation import Explanation
from gangline.inspection.queues import QueueSummary
from gangline.inspection.status import Status
from gangline.simulation.replay.job import COLUMNS, Job
from gangline.simulation.replay.slurm import jobs as slurm
from gangline.simulation.replay.summary import Summary
from gangline.simulation.simulator import Outcome
from tests.surface.schemas import fields, schema_of, type_name

_OUTPUTS = {
    "status": schema_of(Status),
    "explain": schema_of(Explanation),
    "simulate": schema_of(Outcome),
    "replay": schema_of(Summary),
    "queues": {"properties": {"queues": schema_of(list[QueueSummary])}},
    "plugins": {"properties": {"plugins": schema_of(list[Listed])}},
}


def flags():
    main = typer.main.get_command(app)
    yield from _flags("gangline", main)
    for name, command in main.commands.items():
        yield from _flags(f"gangline {name}", command)


def exit_statuses():
    yield f"{StartupError.exit_status}: the cluster cannot be used"
    yield f"{InputError.exit_status}: bad input"


def json_output():
    for command, schema in _OUTPUTS.items():
        yield from (f"{command} .{path}: {type_name(field)}" for path, field, _ in fields(schema))


def history_columns():
    for name in COLUMNS:
        yield name if name in Job._field_defaults else f"{name}, required"


def sacct_fields():
    return (*slurm._FIELDS, "Account")


def _flags(name, command):
    """What is required shares a line, so that a further requirement shows as a change."""
    options = [each for each in command.params if each.param_type_name == "option"]
    required = [
        each.opts[0] if each in options else "ARGUMENT" if each.nargs == 1 else "ARGUMENT..."
        for each in command.params
        if each.required
    ]
    yield " ".join([name, *required])
    for option in options:
        value = "" if option.is_flag else " VALUE..." if option.multiple else " VALUE"
        default = f", default {option.default}" if option.default else ""
        yield f"{name} {' '.join(option.opts + option.secondary_opts)}{value}{default}"
        hint = get_type_hints(command.callback)[option.name]
        for choices in (x for x in (hint, *get_args(hint)) if isinstance(x, EnumType)):
            yield from (f"{name} {option.opts[0]} = {each.value}" for each in choices)
