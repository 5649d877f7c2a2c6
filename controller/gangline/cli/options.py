"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gangline.errors import InputError


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"


FilesArgument = Annotated[
    list[str],
    typer.Argument(metavar="FILE...", help="YAML or JSON manifests, folders, or - for stdin."),
]
FilesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--filename",
        "-f",
        metavar="FILE",
        help="Manifests to read in place of a cluster. Repeatable.",
    ),
]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="A SchedulerConfiguration file.")
]
KubeconfigOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Default: in-cluster credentials, else $KUBECONFIG, else ~/.kube/config.",
    ),
]
ReportOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE.html", readable=False, help="Also draw the result, as one page."),
]
OutputOption = Annotated[Output, typer.Option("--output", "-o", help="The output format.")]


def listen_address(listen: str) -> tuple[str, int]:
    if "/" in listen:
        raise InputError(f"--listen: give HOST:PORT and not a URL, in place of {listen!r}")
    host, colon, port = listen.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 65536):
        raise InputError(f"--listen: {listen!r} is not HOST:PORT, such as 127.0.0.1:8080")
    return host.strip("[]"), int(port)
