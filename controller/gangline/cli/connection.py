"""What the commands that read a live cluster share."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gangline.text import printable

if TYPE_CHECKING:
    from gangline.inspection.reading import Reading
    from gangline.model.kinds import Kind

UserKubeconfigOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Default: $KUBECONFIG, else ~/.kube/config, else in-cluster credentials.",
    ),
]
ContextOption = Annotated[str | None, typer.Option(metavar="NAME", help="The kubeconfig context.")]
NamespaceOption = Annotated[
    str | None,
    typer.Option("--namespace", "-n", metavar="NAME", help="Default: that of the context."),
]
NamesOption = Annotated[
    list[str] | None,
    typer.Option("--scheduler-name", metavar="NAME", help="A schedulerName that Gangline serves."),
]


def read(
    kubeconfig: Path | None, context: str | None, kinds: "Sequence[Kind]", namespace: str | None
) -> "tuple[Reading, str]":
    """Also returns the namespace. None stands for the context's, and "" for the whole cluster."""
    import anyio

    from gangline.inspection.reading import read_cluster
    from gangline.kube.client import connect
    from gangline.kube.discovery import server_version

    async def fetch() -> "tuple[Reading, str]":
        async with connect(kubeconfig, context=context, in_cluster_first=False) as client:
            await server_version(client)
            chosen = (client.namespace or "default") if namespace is None else namespace
            return await read_cluster(client, kinds, chosen), chosen

    return anyio.run(fetch)


def warn_of_gaps(reading: "Reading") -> None:
    if reading.namespace:
        print(
            f"Only namespace {printable(reading.namespace)} may be read, "
            "so this is what the scheduler has published there.",
            file=sys.stderr,
        )
    elif reading.forbidden:
        print(f"warning: may not list {', '.join(sorted(reading.forbidden))}", file=sys.stderr)
