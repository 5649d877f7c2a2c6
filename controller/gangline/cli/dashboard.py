"""`gangline dashboard`."""

from typing import Annotated

import typer

from gangline.cli.connection import ContextOption, NamespaceOption, UserKubeconfigOption
from gangline.cli.options import ConfigOption, listen_address


def dashboard(
    kubeconfig: UserKubeconfigOption = None,
    context: ContextOption = None,
    namespace: NamespaceOption = None,
    config: ConfigOption = None,
    scheduler_name: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A schedulerName whose waiting pods to show. Repeatable. Default: gangline.",
        ),
    ] = None,
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where to serve the page. Port 0 is any.")
    ] = "127.0.0.1:8470",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A host name or address that others may open the page by, without a login. "
            "Needed to listen beyond loopback. Repeatable.",
        ),
    ] = None,
) -> None:
    """Serve a live page of the GPUs, queues and gangs. It only reads.

    \b
    Example:
      gangline dashboard
      gangline dashboard --scheduler-name volcano
    """
    from gangline.config import ObjectName, convert_strictly, load_config
    from gangline.dashboard.address import Address
    from gangline.telemetry.logs import configure_logging

    # The page says when the cluster is away, so the terminal is kept for our own faults.
    configure_logging("error", "text")
    address = Address.checked(*listen_address(listen), allow_host or ())
    names = [
        convert_strictly(name, ObjectName, f"--scheduler-name {name!r}")
        for name in scheduler_name or ()
    ]
    settings = load_config(config) if config else None

    import anyio

    from gangline.dashboard.process import serve

    anyio.run(serve, kubeconfig, context, namespace or "", settings, names, address)
