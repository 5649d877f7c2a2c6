"""`gangline replay`."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from gangline.cli.options import ConfigOption, Output, OutputOption, ReportOption
from gangline.cli.printing import print_json, print_table
from gangline.cli.progress import progress
from gangline.errors import InputError
from gangline.text import counted, printable, some_of

if TYPE_CHECKING:
    from gangline.config import Config
    from gangline.simulation.replay.summary import Summary
    from gangline.simulation.replay.teams import QueueSummary

_NUMBER = r"(\d+(?:\.\d+)?)"
_DURATION = re.compile(rf"(?:{_NUMBER}d)?(?:{_NUMBER}h)?(?:{_NUMBER}m)?(?:{_NUMBER}s)?", re.ASCII)
_UNIT_SECONDS = (86_400, 3600, 60, 1)
_MAX_HOLD_AFTER_SECONDS = 10**9


def replay(
    context: typer.Context,
    history: Annotated[
        str,
        typer.Argument(
            metavar="JOBS.csv", help="The job history, as CSV or from sacct -P. - is stdin."
        ),
    ],
    nodes: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=100_000, help="How many equal nodes.")
    ] = None,
    gpus_per_node: Annotated[
        int | None, typer.Option(metavar="G", min=1, max=100_000, help="The GPUs of each.")
    ] = None,
    cluster: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE...", help="Manifests of a cluster. --nodes adds to it."),
    ] = None,
    nodes_only: Annotated[
        bool,
        typer.Option(
            "--nodes-only", help="Keep the nodes and Queues of --cluster, and none of its work."
        ),
    ] = False,
    team_by: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="The column that names a job's team. Default: queue, or sacct's Account.",
        ),
    ] = None,
    gpu_model_label: Annotated[
        str | None,
        typer.Option(
            metavar="KEY",
            help="The node label that names the GPU model, or none to ignore models. "
            "Default: nvidia.com/gpu.product and its like.",
        ),
    ] = None,
    hold_after: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="The wait after which a gang holds nodes: 60s, 5m, 1h30m or never. "
            "Default: as configured.",
        ),
    ] = None,
    movable_up_to: Annotated[
        int | None,
        typer.Option(metavar="GPUS", min=0, help="Jobs of up to this size consent to being moved."),
    ] = None,
    config: ConfigOption = None,
    output: OutputOption = Output.TABLE,
    report: ReportOption = None,
) -> None:
    """Run a job history through the scheduler, in virtual time.

    The columns are name, submit_seconds, duration_seconds, pods and gpus_per_pod, and optionally
    priority, time_limit_seconds, queue, gpu_model, topology and preferred_topology. The output of
    Slurm's sacct -P is read as it comes. --cluster brings the Queues.

    \b
    Examples:
      gangline replay jobs.csv --nodes 128 --gpus-per-node 8 --hold-after 60s
      gangline replay sacct.txt --cluster snapshot.yaml queues.yaml --nodes-only
    """
    import msgspec

    from gangline.config import load_config
    from gangline.documents import read_documents
    from gangline.reports.destination import check_destination, write_report
    from gangline.reports.timeline import replay_page
    from gangline.simulation.replay import driver
    from gangline.simulation.replay.cluster import build_cluster, unusable_gpus
    from gangline.simulation.replay.history import read_history
    from gangline.simulation.replay.job import Remarks
    from gangline.simulation.replay.objects import uniform_nodes
    from gangline.simulation.replay.summary import summarise
    from gangline.telemetry.logs import configure_logging

    configure_logging("warning", "text")
    # An option takes one value, so the rest of `--cluster *.yaml` is left over.
    more_manifests = context.args
    if more_manifests and not cluster:
        raise InputError(f"Unexpected argument {more_manifests[0]!r}. Give one job history.")
    if (nodes is None) != (gpus_per_node is None) or not (nodes or cluster):
        raise InputError("Describe the cluster with --nodes and --gpus-per-node, or --cluster.")
    if nodes_only and not cluster:
        raise InputError("--nodes-only needs --cluster.")
    if report:
        check_destination(report)
    settings = load_config(config)
    if hold_after is not None:
        settings = _with_holds(settings, hold_after)
    remarks = Remarks()
    jobs = read_history(history, team_by or "", remarks)
    manifests = read_documents([*(cluster or ()), *more_manifests])
    added = uniform_nodes(nodes or 0, gpus_per_node or 0)
    simulator = build_cluster(settings, added, manifests, nodes_only)
    remarks.notes += unusable_gpus(simulator.scheduler)
    with progress() as stages:
        done = stages.count("Jobs done", len(jobs))
        movable = -1 if movable_up_to is None else movable_up_to
        replayed = driver.replay(simulator, jobs, done, movable, gpu_model_label, remarks)
    summary = summarise(replayed)
    if report:
        write_report(report, replay_page(replayed, summary))
    if output is Output.JSON:
        print_json(msgspec.to_builtins(summary))
    else:
        _print_summary(summary)


def _with_holds(config: "Config", hold_after: str) -> "Config":
    from msgspec.structs import replace

    if hold_after.strip().lower() == "never":
        return replace(config, holds=replace(config.holds, enabled=False))
    holds = replace(config.holds, enabled=True, after_seconds=_seconds(hold_after))
    return replace(config, holds=holds)


def _seconds(text: str) -> float:
    compact = re.sub(r"(?<=[a-z]) +| +(?=[a-z])", "", text.strip().lower())
    match = _DURATION.fullmatch(f"{compact}s" if re.fullmatch(_NUMBER, compact) else compact)
    if not (compact and match):
        raise InputError(f"--hold-after: {text!r} is not a time, such as 60s, 5m, 1h30m or never")
    amounts = map(float, match.groups("0"))
    seconds = sum(amount * unit for amount, unit in zip(amounts, _UNIT_SECONDS, strict=True))
    if seconds > _MAX_HOLD_AFTER_SECONDS:
        raise InputError(f"--hold-after: {text!r} is over {_MAX_HOLD_AFTER_SECONDS}s. Use never.")
    return seconds


def _print_summary(summary: "Summary") -> None:
    from gangline.simulation.replay.teams import largest_first

    utilisation = summary.utilisation
    print(
        f"{counted(len(summary.jobs), 'job')} on {counted(summary.gpus, 'GPU')}, "
        f"{counted(summary.preemptions, 'preemption')}, {summary.cut_off} cut off at a time limit"
    )
    print(
        f"GPU utilisation: {_share(utilisation.to_last_submission)} up to the last submission, "
        f"{_share(utilisation.overall)} overall\n"
    )
    rows = []
    for each in summary.waits:
        waits = (each.median_seconds, each.mean_seconds, each.p99_seconds, each.worst_seconds)
        rows.append((each.gpus, str(each.jobs), *map(_wait, waits)))
    print_table(("GPUS", "JOBS", "MEDIAN WAIT", "MEAN", "P99", "WORST"), rows)
    if summary.queues:
        _print_teams(largest_first(summary.queues))
    if names := [job.name for job in summary.jobs if job.start_seconds is None]:
        print(
            f"\n{counted(len(names), 'job')} never started, for lack of room. "
            f"Left out of the waits: {printable(some_of(names))}"
        )
    if summary.notes:
        print("", *summary.notes, sep="\n")


def _print_teams(teams: "list[QueueSummary]") -> None:
    waits, gpus = [], []
    for team in teams:
        name = team.name or "(none)"
        times = (team.median_wait_seconds, team.p95_wait_seconds, team.worst_wait_seconds)
        delay, lost = _wait(team.mean_delay_seconds), f"{team.lost_gpu_hours:,.1f}"
        waits.append((name, str(team.jobs), *map(_wait, times), delay, str(team.preemptions), lost))
        guarantee = "-" if team.guarantee is None else f"{team.guarantee:g}"
        row = [name, f"{team.gpu_hours:,.1f}", _share(team.share), guarantee]
        for each in (team.gpus_in_use, team.gpus_demanded):
            row += f"{each.mean:.1f}", str(each.p95), str(each.peak)
        gpus.append(row)
    print()
    evictions = ("MEAN DELAY", "EVICTIONS", "LOST GPU HOURS")
    print_table(("TEAM", "JOBS", "MEDIAN WAIT", "P95", "WORST", *evictions), waits)
    print()
    at_once = ("MEAN USE", "P95", "PEAK", "MEAN DEMAND", "P95", "PEAK")
    print_table(("TEAM", "GPU HOURS", "SHARE", "GUARANTEE", *at_once), gpus)


def _share(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


def _wait(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds:.0f}s"
