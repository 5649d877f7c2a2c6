"""`gangline simulate`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from gangline.cli.options import ConfigOption, FilesArgument, Output, OutputOption, ReportOption
from gangline.cli.printing import print_json, print_table
from gangline.cli.progress import LONG_WORK_SECONDS, progress
from gangline.errors import InputError
from gangline.text import printable

if TYPE_CHECKING:
    from gangline.model.pods import Pod
    from gangline.simulation.simulator import Outcome


def simulate(
    files: FilesArgument,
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
    report: ReportOption = None,
) -> None:
    """Schedule the pods in manifests, with no cluster.

    \b
    Example:
      gangline snapshot > cluster.yaml
      gangline simulate cluster.yaml my-gang.yaml
    """
    from gangline.config import load_config
    from gangline.documents import read_documents
    from gangline.inspection.queues import HEADER, rows
    from gangline.reports.destination import check_destination, write_report
    from gangline.reports.placements import simulation_page
    from gangline.simulation import simulator
    from gangline.telemetry.logs import configure_logging
    from gangline.telemetry.tracing import tracing_from_environment

    configure_logging("warning", "text")
    time = None if now is None else _seconds(now)
    if report:
        check_destination(report)
    with tracing_from_environment() as tracer, progress(LONG_WORK_SECONDS) as stages:
        engine = simulator.Simulator(load_config(config), scheduler_name or None, tracer)
        view = engine.scheduler.view
        before: dict[str, Pod] = {}

        def loaded() -> None:
            before.update(view.pods)
            waiting = sum(pod.unbound and view.owns(pod) for pod in before.values())
            stages.begin("Placing pods", waiting, lambda: len(view.assumed))

        stages.begin("Reading manifests")
        outcome = simulator.simulate(engine, read_documents(files), time, loaded)
        queues = list(rows(view.queue_reports(time or 0)))
        if report:
            stages.begin("Writing the report")
            # The pods of later stages were made during the run.
            before |= {key: pod for key, pod in view.pods.items() if key not in before}
            write_report(report, simulation_page(view, before, outcome, [HEADER, *queues]))
    if output is Output.JSON:
        print_json(outcome)
    else:
        _print_outcome(outcome)
        if queues:
            print()
            print_table(HEADER, queues)


def _seconds(text: str) -> float:
    from gangline.dialects.wire import seconds

    try:
        return seconds(datetime.fromisoformat(text))
    except ValueError:
        raise InputError(f"--now: {text!r} is not a time, such as 2026-01-31T12:00:00Z") from None


def _print_outcome(outcome: "Outcome") -> None:
    moves = outcome.moves
    rows = [(x, "Evicted", f"moves to {moves[x]}" if x in moves else "") for x in outcome.evictions]
    rows += [(pod, "Bound", node) for pod, node in outcome.bindings.items()]
    rows += [(pod, "Pending", why) for pod, why in outcome.pending.items()]
    if rows:
        colours = {"Evicted": "red", "Bound": "green", "Pending": "yellow"}
        print_table(("POD", "RESULT", "NODE OR REASON"), rows, colours)
        print()
    bound, evicted, pending = map(len, (outcome.bindings, outcome.evictions, outcome.pending))
    print(f"{bound} bound, {evicted} evicted, {pending} pending")
    for name, why in outcome.left_out.items():
        print(printable(f"Left out {name}: {why}"))
