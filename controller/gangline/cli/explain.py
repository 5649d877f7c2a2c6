"""`gangline explain`."""

import gc
import time
from typing import TYPE_CHECKING, Annotated

import typer

from gangline.cli import connection
from gangline.cli.connection import (
    ContextOption,
    NamesOption,
    NamespaceOption,
    UserKubeconfigOption,
)
from gangline.cli.options import ConfigOption, FilesOption, Output, OutputOption
from gangline.cli.printing import print_json
from gangline.cli.progress import LONG_WORK_SECONDS, progress
from gangline.text import counted, of_nodes, printable

if TYPE_CHECKING:
    from gangline.inspection.explain import Explanation


def explain(
    subject: Annotated[
        str,
        typer.Argument(
            metavar="KIND/NAME", help="A podgroup, compositepodgroup, job, jobset, lws or pod."
        ),
    ],
    files: FilesOption = None,
    namespace: NamespaceOption = None,
    output: OutputOption = Output.TABLE,
    kubeconfig: UserKubeconfigOption = None,
    context: ContextOption = None,
    config: ConfigOption = None,
    scheduler_name: NamesOption = None,
) -> None:
    """Say why a group waits, and what would let it run.

    \b
    Example:
      gangline explain job/train -n team-a
      gangline explain podgroup/train -f cluster.yaml -f train.yaml
    """
    from gangline.config import load_config
    from gangline.documents import read_documents
    from gangline.inspection.explain import Explainer, published_only
    from gangline.inspection.snapshot import kinds_to_read
    from gangline.inspection.targets import Target
    from gangline.simulation.control_plane.admission import newest_timestamp
    from gangline.telemetry.logs import configure_logging

    configure_logging("warning", "text")
    settings, target = load_config(config), Target.parse(subject, namespace or "default")
    reading = None
    with progress(LONG_WORK_SECONDS) as stages:
        if files:
            stages.begin("Reading manifests")
            documents = read_documents(files)
            names, now = scheduler_name or None, newest_timestamp(documents) or 0
        else:
            stages.begin("Reading the cluster")
            kinds = kinds_to_read(settings)
            reading, chosen = connection.read(kubeconfig, context, kinds, namespace or None)
            documents, target = reading.documents, target._replace(namespace=chosen)
            names, now = scheduler_name or list(settings.scheduler_names), time.time()
        # The input lives to the end, so the garbage collector need not walk it in every trial.
        gc.freeze()
        if reading and reading.namespace:
            explanation = published_only(target, documents, settings)
        else:
            explainer = Explainer(target, settings, names, now, stages.begin, live=not files)
            explanation = explainer.explain(documents)
    if reading:
        connection.warn_of_gaps(reading)
    if output is Output.JSON:
        print_json(explanation)
    else:
        print("\n".join(map(printable, _lines(explanation))))


def _lines(explanation: "Explanation") -> list[str]:
    lines = [f"{explanation.subject}: {explanation.reason}", f"  {explanation.message}"]
    if explanation.published:
        lines.append(f"  The scheduler last said: {explanation.published}")
    if explanation.queue:
        lines.append(f"  {explanation.queue}.")
    for shape in explanation.shapes:
        asks = ", ".join(f"{name} {amount}" for name, amount in shape.requests.items())
        lines += [
            "",
            f"{counted(shape.pods, 'pod')} like {shape.example} ({asks or 'no requests'})",
        ]
        lines += [f"  {shape.refusal}"] if shape.refusal else []
        lines += [f"  {of_nodes(count, rule)}" for rule, count in shape.removed.items()]
        lines.append(f"  There is room for {shape.room_for} on {counted(shape.nodes, 'node')}.")
    if explanation.holders:
        lines += ["", "The room is held by"]
    for holder in explanation.holders:
        holds = ", ".join(f"{amount} {name}" for name, amount in holder.holds.items())
        line = (
            f"  {holder.name}: {holds} in {counted(holder.pods, 'pod')}, priority {holder.priority}"
        )
        standing = "borrowing" if holder.borrowing else "covered"
        lines.append(f"{line}, {standing} in Queue {holder.queue}" if holder.queue else line)
    if explanation.more_holders:
        lines.append(f"  and {explanation.more_holders} more")
    if explanation.preemption:
        lines += ["", f"Preemption does not help: {explanation.preemption}."]
    if explanation.suggestions:
        lines += ["", "Each of these would let it run, as the engine has confirmed"]
        lines += [f"  - {each}" for each in explanation.suggestions]
    elif explanation.shapes:
        lines += ["", "No single change that was tried would let it run."]
    return lines
