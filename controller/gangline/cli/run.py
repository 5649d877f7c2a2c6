"""`gangline run`."""

import sys
from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from gangline.cli.options import ConfigOption, KubeconfigOption, listen_address


class LogFormat(StrEnum):
    JSON = "json"
    TEXT = "text"


def run(
    kubeconfig: KubeconfigOption = None,
    config: ConfigOption = None,
    scheduler_name: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A schedulerName to serve. Repeatable. Default: gangline."
        ),
    ] = None,
    leader_elect: Annotated[
        bool, typer.Option(help="Schedule only while holding the Lease.")
    ] = True,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve /livez, /readyz and /metrics.")
    ] = None,
    log_level: Annotated[str, typer.Option(help="debug, info, warning or error.")] = "info",
    log_format: Annotated[
        LogFormat | None, typer.Option(help="Default: text on a terminal, else json.")
    ] = None,
) -> None:
    """Schedule the pods of a cluster.

    \b
    Example:
      gangline run --kubeconfig ~/.kube/config --no-leader-elect
    """
    from msgspec.structs import replace

    from gangline.config import ObjectName, convert_strictly, load_config
    from gangline.telemetry.logs import configure_logging
    from gangline.telemetry.tracing import tracing_from_environment

    as_text = log_format is LogFormat.TEXT if log_format else sys.stderr.isatty()
    configure_logging(log_level, "text" if as_text else "json")
    address = listen_address(listen) if listen else None
    settings = load_config(config)
    if scheduler_name:
        names = [convert_strictly(n, ObjectName, f"--scheduler-name {n!r}") for n in scheduler_name]
        settings = replace(settings, scheduler_names=tuple(names))

    import anyio

    from gangline.live.process import serve

    with tracing_from_environment() as tracer:
        anyio.run(
            partial(serve, leader_elect=leader_elect, listen=address, tracer=tracer),
            settings,
            kubeconfig,
            backend_options={"use_uvloop": sys.platform != "win32"},
        )
