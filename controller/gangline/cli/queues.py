"""`gangline queues`."""

import time

from gangline.cli import connection
from gangline.cli.connection import ContextOption, NamesOption, UserKubeconfigOption
from gangline.cli.options import ConfigOption, FilesOption, Output, OutputOption
from gangline.cli.printing import print_json, print_table
from gangline.cli.progress import LONG_WORK_SECONDS, progress
from gangline.errors import UserError
from gangline.text import printable


def queues(
    files: FilesOption = None,
    output: OutputOption = Output.TABLE,
    kubeconfig: UserKubeconfigOption = None,
    context: ContextOption = None,
    config: ConfigOption = None,
    scheduler_name: NamesOption = None,
) -> None:
    """Show the tree of team queues: guarantees, use, borrowing and demand.

    \b
    Example:
      gangline queues
      gangline queues -f cluster.yaml -f queues.yaml -o json
    """
    from gangline.config import load_config
    from gangline.documents import read_documents
    from gangline.inspection.queues import HEADER, rows, summaries
    from gangline.inspection.snapshot import kinds_to_read
    from gangline.model.kinds import QUEUE
    from gangline.simulation.control_plane.admission import admit, newest_timestamp
    from gangline.simulation.simulator import Simulator
    from gangline.telemetry.logs import configure_logging

    configure_logging("warning", "text")
    with progress(LONG_WORK_SECONDS) as stages:
        stages.begin("Reading manifests" if files else "Reading the cluster")
        if files:
            documents = read_documents(files)
            simulator = Simulator(load_config(config), scheduler_name or None)
            simulator.load(admit(documents))
            now = newest_timestamp(documents) or 0
        else:
            reading, _, settings, _ = connection.read(
                kubeconfig, context, kinds_to_read, None, config, scheduler_name
            )
            if reading.namespace or QUEUE.resource in reading.forbidden:
                raise UserError(
                    f"These credentials may not list all nodes, pods and {QUEUE.resource}."
                )
            connection.warn_of_gaps(reading)
            simulator = Simulator(settings, scheduler_name or settings.scheduler_names)
            simulator.load(reading.documents, tolerant=True)
            now = time.time()
        reports = simulator.scheduler.view.queue_reports(now)
    if output is Output.JSON:
        print_json({"queues": summaries(reports)})
    elif reports:
        print_table((*HEADER, "ACCELERATOR HOURS", "LOST"), list(rows(reports, hours=True)))
        faults = [f"{each.queue.name}: {message}" for each in reports for _, message in each.faults]
        if faults:
            print("", *map(printable, faults), sep="\n")
    else:
        print("There is no Queue, so all work shares the cluster by priority.")
