"""`gangline explain`."""

import gc
import time
from typing import Annotated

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
from gangline.errors import UserError
from gangline.text import printable

_NO_NODES = "The manifests have no Node. To try them on the cluster, give --try in place of -f"


def explain(
    subject: Annotated[
        str,
        typer.Argument(
            metavar="[KIND/]NAME",
            help="A job, jobset, lws, statefulset, podgroup, compositepodgroup or pod.",
        ),
    ],
    files: FilesOption = None,
    tried: Annotated[
        list[str] | None,
        typer.Option(
            "--try", metavar="FILE", help="Manifests to try on the cluster. Nothing is submitted."
        ),
    ] = None,
    namespace: NamespaceOption = None,
    output: OutputOption = Output.TABLE,
    kubeconfig: UserKubeconfigOption = None,
    context: ContextOption = None,
    config: ConfigOption = None,
    scheduler_name: NamesOption = None,
) -> None:
    """Say why a group waits, until when, and what would let it run.

    \b
    Example:
      gangline explain train -n team-a
      gangline explain job/train --try train.yaml
      gangline explain podgroup/train -f cluster.yaml -f train.yaml
    """
    from gangline.config import load_config
    from gangline.documents import read_documents
    from gangline.inspection.explain import Explainer
    from gangline.inspection.published import published_only
    from gangline.inspection.snapshot import kinds_to_read
    from gangline.inspection.targets import Target
    from gangline.inspection.trying import submitted, with_manifests
    from gangline.inspection.wording import sections
    from gangline.simulation.control_plane.admission import newest_timestamp
    from gangline.telemetry.logs import configure_logging

    configure_logging("warning", "text")
    target, reading = Target.parse(subject, namespace or "default"), None
    with progress(LONG_WORK_SECONDS) as stages:
        manifests = read_documents(tried) if tried else []
        if files:
            stages.begin("Reading manifests")
            settings, documents = load_config(config), read_documents(files)
            names, now = scheduler_name or None, newest_timestamp(documents) or 0
            caveat = "" if any(x.body["kind"] == "Node" for x in documents) else _NO_NODES
        else:
            stages.begin("Reading the cluster")
            reading, chosen, settings, caveat = connection.read(
                kubeconfig, context, kinds_to_read, namespace or None, config, scheduler_name
            )
            documents, target = reading.documents, target._replace(namespace=chosen)
            names, now = scheduler_name or list(settings.scheduler_names), time.time()
        unsubmitted: set[Target] = set()
        if tried:
            manifests = submitted(manifests, target.namespace, now)
            target, documents, unsubmitted = with_manifests(target, documents, manifests)
        # The input lives to the end, so the garbage collector need not walk it in every trial.
        gc.freeze()
        if not (reading and reading.namespace):
            target = target.resolved(documents)
            explainer = Explainer(
                target,
                settings,
                names,
                now,
                stages.begin,
                live=not files,
                tried=unsubmitted,
            )
            explanation = explainer.explain(documents)
            explanation.notes += [caveat] if caveat and explanation.reason != "Scheduled" else []
        elif tried:
            raise UserError("--try needs credentials that may list all nodes and pods.")
        else:
            explanation = published_only(target.resolved(documents), documents, settings)
    if reading:
        connection.warn_of_gaps(reading)
    if output is Output.JSON:
        print_json(explanation)
    else:
        blocks = ([x.title, *(f"  {line}" for line in x.lines)] for x in sections(explanation))
        print("\n\n".join("\n".join(map(printable, block)) for block in blocks))
