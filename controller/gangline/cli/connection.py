"""What the commands that read a live cluster share."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from gangline.text import printable

if TYPE_CHECKING:
    from gangline.config import Config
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


class Visit(NamedTuple):
    reading: "Reading"
    namespace: str
    config: "Config"
    caveat: str
    """How the configuration may differ from the scheduler's."""


def read(
    kubeconfig: Path | None,
    context: str | None,
    kinds: "Callable[[Config], Sequence[Kind]]",
    namespace: str | None,
    config: Path | None,
    names: Sequence[str] | None = None,
) -> Visit:
    """A `namespace` of None stands for the context's, and "" for the whole cluster.

    Without a `config`, that of the scheduler with one of these `names` is read from the cluster.
    """
    import anyio

    from gangline.config import load_config
    from gangline.inspection.reading import read_cluster
    from gangline.inspection.scheduler_config import ClusterConfig, read_config
    from gangline.kube.client import connect
    from gangline.kube.discovery import server_version

    given = ClusterConfig(load_config(config)) if config else None

    async def fetch() -> Visit:
        async with connect(kubeconfig, context=context, in_cluster_first=False) as client:
            await server_version(client)
            chosen = (client.namespace or "default") if namespace is None else namespace
            found = given or await read_config(client, names)
            return Visit(await read_cluster(client, kinds(found.config), chosen), chosen, *found)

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
