"""`gangline plugins`."""

from typing import TYPE_CHECKING

from gangline.cli.options import ConfigOption, Output, OutputOption
from gangline.cli.printing import print_json, print_table
from gangline.errors import InputError

if TYPE_CHECKING:
    from gangline.engine.framework.listing import Listed


def plugins(config: ConfigOption = None, output: OutputOption = Output.TABLE) -> None:
    """List the installed plugins, with their order, weights, origin and hooks.

    Disabled and broken ones are included. The exit status is 2 if the scheduler could not start
    with the enabled ones.

    \b
    Example:
      gangline plugins --config scheduler.yaml
    """
    from gangline.config import load_config
    from gangline.engine.framework.listing import list_plugins
    from gangline.engine.framework.registry import Plugins

    settings = load_config(config)
    listed = list_plugins(settings)
    if output is Output.JSON:
        print_json({"plugins": listed})
    else:
        header = ("ORDER", "NAME", "STATE", "WEIGHT", "ORIGIN", "HOOKS OR ERROR")
        colours = {"Enabled": "green", "Disabled": "yellow", "Broken": "red"}
        print_table(header, [_row(each) for each in listed], colours)
    if broken := [each.name for each in listed if each.enabled and each.error]:
        raise InputError(f"enabled, but broken: {', '.join(broken)}")
    # This raises if the set as a whole is wrong, as when no plugin evaluates some hard rule.
    Plugins(settings)


def _row(plugin: "Listed") -> tuple[str, ...]:
    return (
        str(plugin.order or "-"),
        plugin.name,
        "Broken" if plugin.error else "Enabled" if plugin.enabled else "Disabled",
        "-" if plugin.weight is None else f"{plugin.weight:g}",
        plugin.origin or "-",
        plugin.error or ",".join(plugin.hooks),
    )
