"""`gangline manifests`."""

import sys
from typing import Annotated

import typer

from gangline.cli.options import ConfigOption
from gangline.errors import InputError


def manifests(
    image: Annotated[
        str | None,
        typer.Option("--image", metavar="IMAGE", help="Default: gangline:VERSION."),
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="One that exists. Default: make gangline-system."),
    ] = None,
    config: ConfigOption = None,
    crds_only: Annotated[
        bool, typer.Option("--crds-only", help="Only the CustomResourceDefinitions.")
    ] = False,
    no_crds: Annotated[
        bool, typer.Option("--no-crds", help="All but them: deleting a CRD deletes its objects.")
    ] = False,
) -> None:
    """Print what `kubectl apply -f -` installs.

    \b
    Example:
      gangline manifests --image example.com/gangline:1.0 | kubectl apply -f -
    """
    from gangline.install import crds, installation

    if crds_only and no_crds:
        raise InputError("--crds-only and --no-crds leave nothing to print. Give one of them.")
    parts = [] if no_crds else [crds()]
    if not crds_only:
        parts.append(installation(namespace, image, config))
    sys.stdout.write("---\n".join(parts))
