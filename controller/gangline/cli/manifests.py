"""`gangline manifests`."""

import sys
from typing import Annotated

import typer


def manifests(
    crds_only: Annotated[
        bool, typer.Option("--crds-only", help="Only the CustomResourceDefinitions.")
    ] = False,
) -> None:
    """Print what `kubectl apply -f -` installs.

    \b
    Example:
      gangline manifests --crds-only | kubectl apply -f -
    """
    from gangline.errors import InputError
    from gangline.install import crds

    if not crds_only:
        raise InputError("Only the CRDs are shipped so far. Ask for them with --crds-only.")
    sys.stdout.write(crds())
