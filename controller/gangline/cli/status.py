"""`gangline status`."""

import sys
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from gangline.cli import connection
from gangline.cli.connection import (
    ContextOption,
    NamesOption,
    NamespaceOption,
    UserKubeconfigOption,
)
from gangline.cli.options import ConfigOption, Output, OutputOption
from gangline.cli.printing import print_json, print_table
from gangline.cli.progress import LONG_WORK_SECONDS, progress
from gangline.text import printable

if TYPE_CHECKING:
    from gangline.inspection.status import Queued, Status

_WATCH_SECONDS = 2
_OBJECTS_PER_SECOND = 1000
_MAX_DOMAINS = 20
_MAX_MESSAGE = 90


def status(
    namespace: NamespaceOption = None,
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="The queue of the whole cluster.")
    ] = False,
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Print it again on each change.")
    ] = False,
    start: Annotated[
        bool, typer.Option("--start", help="Estimate when each starts, from deadlines.")
    ] = False,
    domain: Annotated[
        str, typer.Option(metavar="LABEL", help="The node label to count free GPUs by.")
    ] = "",
    output: OutputOption = Output.TABLE,
    kubeconfig: UserKubeconfigOption = None,
    context: ContextOption = None,
    config: ConfigOption = None,
    scheduler_name: NamesOption = None,
) -> None:
    """Show the queue in order, and the free GPUs.

    \b
    Example:
      gangline status -A --watch
    """
    from gangline.dialects.catalogue import READERS
    from gangline.inspection.snapshot import kinds_to_read
    from gangline.inspection.status import status_of
    from gangline.model.kinds import DEVICE_CLASS, RESOURCE_CLAIM, RESOURCE_SLICE
    from gangline.telemetry.logs import configure_logging

    configure_logging("warning", "text")
    shown = None
    kinds = [*(reader.kind for reader in READERS), DEVICE_CLASS, RESOURCE_SLICE, RESOURCE_CLAIM]
    wanted = "" if all_namespaces else namespace or None
    while True:
        with progress(LONG_WORK_SECONDS) as stages:
            stages.begin("Reading the cluster")
            reading, chosen, settings, _ = connection.read(
                kubeconfig,
                context,
                kinds_to_read if start else lambda _: kinds,
                wanted,
                config,
                scheduler_name,
            )
            documents, names = reading.documents, scheduler_name or settings.scheduler_names
            if RESOURCE_CLAIM.resource in reading.forbidden:
                # Without the claims, every device would seem free.
                documents = [x for x in documents if x.body["kind"] != RESOURCE_SLICE.name]
            estimate = start and not reading.namespace
            current = status_of(
                documents, settings, names, chosen, domain, time.time(), estimate=estimate
            )
        timeless = replace(
            current,
            queue=[replace(x, waited_seconds=0, starts_in_seconds=None) for x in current.queue],
        )
        if shown is None:
            connection.warn_of_gaps(reading)
        if timeless != shown:
            if output is Output.JSON:
                print_json(current)
            else:
                print(end="\n" if shown else "")
                _print_status(current, chosen, start)
            sys.stdout.flush()
        if not watch:
            return
        shown = timeless
        # On a large cluster, reading must not become a load of its own.
        time.sleep(_WATCH_SECONDS + len(reading.documents) / _OBJECTS_PER_SECOND)


def _print_status(current: "Status", namespace: str, start: bool) -> None:
    if rows := [_row(each) for each in current.queue]:
        wanted = {
            "NAMESPACE": not namespace,
            "QUEUE": any(each.team_queue for each in current.queue),
            "START": start,
        }
        header = [name for name in rows[0] if wanted.get(name, True)]
        colours = {"Unschedulable": "yellow", "SchedulerError": "red", "Running": "green"}
        print_table(header, [[row[name] for name in header] for row in rows], colours)
    else:
        print(f"Nothing waits{f' in namespace {printable(namespace)}' if namespace else ''}.")
    if current.free:
        freest = sorted(current.free, key=lambda each: -each.free)
        print()
        print_table(
            (printable(current.domain_key) or "DOMAIN", "RESOURCE", "FREE", "IDLE NODES"),
            [
                (x.domain, x.resource, f"{x.free}/{x.total}", str(x.idle_nodes))
                for x in freest[:_MAX_DOMAINS]
            ],
        )
        if rest := freest[_MAX_DOMAINS:]:
            print(f"and {sum(each.free for each in rest)} free in {len(rest)} more")


def _row(queued: "Queued") -> dict[str, str]:
    replica = f" (replica {queued.replica})" if queued.replica else ""
    message, start = queued.message, queued.starts_in_seconds
    return {
        "NAMESPACE": queued.namespace,
        "NAME": f"{queued.kind.lower()}/{queued.name}{replica}",
        "QUEUE": queued.team_queue,
        "PLACE": str(queued.place),
        "BOUND": f"{queued.bound}/{'?' if queued.needed is None else queued.needed}",
        "PRIORITY": str(queued.priority),
        "WAIT": _age(queued.waited_seconds),
        "START": "-" if start is None else f"in {_age(start)}" if start else "now",
        "REASON": queued.reason,
        "MESSAGE": message if len(message) <= _MAX_MESSAGE else f"{message[: _MAX_MESSAGE - 3]}...",
    }


def _age(seconds: int | None) -> str:
    if seconds is None:
        return ""
    for unit, length in (("d", 86_400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length}{unit}"
    return f"{seconds}s"
