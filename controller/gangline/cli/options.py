"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"


ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="A SchedulerConfiguration file.")
]
OutputOption = Annotated[Output, typer.Option("--output", "-o", help="The output format.")]
