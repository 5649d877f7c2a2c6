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
    from gangline.config import load_config
    from gangline.dialects.catalogue import READERS
    from gangline.inspection.status import status_of
    from gangline.model.kinds import DEVICE_CLASS, RESOURCE_CLAIM, RESOURCE_SLICE
    from gangline.telemetry.logs import configure_logging

    configure_logging("warning", "text")
    settings, shown = load_config(config), None
    names = scheduler_name or settings.scheduler_names
    kinds = [*(reader.kind for reader in READERS), DEVICE_CLASS, RESOURCE_SLICE, RESOURCE_CLAIM]
    wanted = "" if all_namespaces else namespace or None
    while True:
        with progress(LONG_WORK_SECONDS) as stages:
            stages.begin("Reading the cluster")
            reading, chosen = connection.read(kubeconfig, context, kinds, wanted)
            documents = reading.documents
            if RESOURCE_CLAIM.resource in reading.forbidden:
                # Without the claims, every device would seem free.
                documents = [x for x in documents if x.body["kind"] != RESOURCE_SLICE.name]
            current = status_of(documents, settings, names, chosen, domain, time.time())
        timeless = replace(
            current, queue=[replace(each, waited_seconds=0) for each in current.queue]
        )
        if shown is None:
            connection.warn_of_gaps(reading)
        if timeless != shown:
            if output is Output.JSON:
                print_json(current)
            else:
                print(end="\n" if shown else "")
                _print_status(current, chosen)
            sys.stdout.flush()
        if not watch:
            return
        shown = timeless
        # On a large cluster, reading must not become a load of its own.
        time.sleep(_WATCH_SECONDS + len(reading.documents) / _OBJECTS_PER_SECOND)


def _print_status(current: "Status", namespace: str) -> None:
    # One namespace needs no column.
    first = 1 if namespace else 0
    rows = [_row(each) for each in current.queue]
    if rows:
        header: tuple[str, ...] = (
            "NAMESPACE",
            "NAME",
            "BOUND",
            "PRIORITY",
            "WAIT",
            "REASON",
            "MESSAGE",
        )
        if any(each.team_queue for each in current.queue):
            header = (*header[:2], "QUEUE", *header[2:])
            rows = [
                (*row[:2], x.team_queue, *row[2:])
                for row, x in zip(rows, current.queue, strict=True)
            ]
        colours = {"Unschedulable": "yellow", "SchedulerError": "red"}
        print_table(header[first:], [row[first:] for row in rows], colours)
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


def _row(queued: "Queued") -> tuple[str, ...]:
    replica = f" (replica {queued.replica})" if queued.replica else ""
    message = queued.message
    return (
        queued.namespace,
        f"{queued.kind.lower()}/{queued.name}{replica}",
        f"{queued.bound}/{'?' if queued.needed is None else queued.needed}",
        str(queued.priority),
        _age(queued.waited_seconds),
        queued.reason,
        message if len(message) <= _MAX_MESSAGE else f"{message[: _MAX_MESSAGE - 3]}...",
    )


def _age(seconds: int | None) -> str:
    if seconds is None:
        return ""
    for unit, length in (("d", 86_400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length}{unit}"
    return f"{seconds}s"
