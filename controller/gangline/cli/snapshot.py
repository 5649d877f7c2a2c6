"""`gangline snapshot`."""

import json
import sys
import time
from enum import StrEnum
from typing import Annotated

import typer

from gangline.cli import connection
from gangline.cli.connection import ContextOption, UserKubeconfigOption
from gangline.cli.options import ConfigOption
from gangline.cli.progress import LONG_WORK_SECONDS, progress


class Format(StrEnum):
    YAML = "yaml"
    JSON = "json"


def snapshot(
    output: Annotated[Format, typer.Option("--output", "-o", help="The format.")] = Format.YAML,
    kubeconfig: UserKubeconfigOption = None,
    context: ContextOption = None,
    config: ConfigOption = None,
) -> None:
    """Print what scheduling depends on, as manifests for `simulate`.

    Environment values, commands, images and unrelated annotations are left out.

    \b
    Example:
      gangline snapshot > cluster.yaml
      gangline simulate cluster.yaml my-job.yaml
    """
    from gangline.inspection import snapshot as stripping

    with progress(LONG_WORK_SECONDS) as stages:
        stages.begin("Reading the cluster")
        reading = connection.read(kubeconfig, context, stripping.kinds_to_read, "", config).reading
    connection.warn_of_gaps(reading)
    bodies = stripping.snapshot(reading.documents, time.time())
    if output is Format.JSON:
        print(json.dumps({"apiVersion": "v1", "kind": "List", "items": list(bodies)}))
    else:
        stripping.write_yaml(bodies, sys.stdout)
