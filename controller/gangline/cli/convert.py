"""`gangline convert`."""

import sys
from typing import Annotated

import typer

from gangline.cli.options import FilesArgument
from gangline.converting.targets import Target


def convert(
    files: FilesArgument,
    to: Annotated[Target, typer.Option(help="A Kubernetes version's own API, or Gangline's CRDs.")],
) -> None:
    """Rewrite groups, and their pods' links, for another API.

    Comments and unrelated documents are kept. What cannot be carried over gets a warning.

    \b
    Example:
      gangline convert volcano-job.yaml --to gangline | kubectl apply -f -
    """
    from gangline.converting.files import convert_files
    from gangline.telemetry.logs import configure_logging

    configure_logging("warning", "text")
    output = convert_files(files, to)
    # Manifests are UTF-8 whatever the terminal's encoding.
    sys.stdout.buffer.write(output.text.encode())
    sys.stdout.flush()
    for warning in output.warnings:
        print(f"warning: {warning}", file=sys.stderr)
