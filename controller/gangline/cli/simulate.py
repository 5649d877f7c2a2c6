"""`gangline simulate`."""

import json
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from gangline.cli.options import ConfigOption, Output, OutputOption
from gangline.cli.tables import print_table
from gangline.errors import InputError

if TYPE_CHECKING:
    from gangline.simulation.simulator import Outcome


def simulate(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="YAML or JSON manifests, folders, or - for stdin."),
    ],
    config: ConfigOption = None,
    scheduler_name: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only pods with this schedulerName. Default: all pods."),
    ] = None,
    now: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="RFC 3339. Default: the newest timestamp in the input."),
    ] = None,
    output: OutputOption = Output.TABLE,
) -> None:
    """Schedule the pods in manifests, with no cluster.

    \b
    Example:
      kubectl get nodes,pods -A -o yaml > cluster.yaml
      gangline simulate cluster.yaml my-gang.yaml
    """
    from gangline.config import load_config
    from gangline.documents import read_documents
    from gangline.simulation import simulator
    from gangline.telemetry.logs import configure_logging
    from gangline.telemetry.tracing import tracing_from_environment

    configure_logging("warning", "text")
    time = None if now is None else _seconds(now)
    with tracing_from_environment() as tracer:
        engine = simulator.Simulator(load_config(config), scheduler_name or None, tracer)
        outcome = simulator.simulate(engine, read_documents(files), time)
    if output is Output.JSON:
        print(json.dumps(asdict(outcome), indent=2))
    else:
        _print_outcome(outcome)


def _seconds(text: str) -> float:
    from gangline.dialects.wire import seconds

    try:
        return seconds(datetime.fromisoformat(text))
    except ValueError:
        raise InputError(f"--now: {text!r} is not a time, such as 2026-01-31T12:00:00Z") from None


def _print_outcome(outcome: "Outcome") -> None:
    rows = [(pod, "Evicted", "") for pod in outcome.evictions]
    rows += [(pod, "Bound", node) for pod, node in outcome.bindings.items()]
    rows += [(pod, "Pending", why) for pod, why in outcome.pending.items()]
    if rows:
        colours = {"Evicted": "red", "Bound": "green", "Pending": "yellow"}
        print_table(("POD", "RESULT", "NODE OR REASON"), rows, colours)
        print()
    bound, evicted, pending = map(len, (outcome.bindings, outcome.evictions, outcome.pending))
    print(f"{bound} bound, {evicted} evicted, {pending} pending")
