"""Describes every installed or configured plugin. A broken one does not hide the others."""

from dataclasses import dataclass, field

from gangline.config import Config, PluginEntry
from gangline.engine.framework import loading
from gangline.errors import InputError


@dataclass
class Listed:
    name: str
    enabled: bool
    order: int | None
    """Its place among the enabled plugins, from 1."""
    weight: float | None = None
    hooks: list[str] = field(default_factory=list)
    origin: str = ""
    """The package that it came in, with its version."""
    target: str = ""
    """MODULE:CLASS."""
    error: str = ""


def list_plugins(config: Config) -> list[Listed]:
    """Lists the enabled plugins in order, then the rest by name. It starts only enabled ones."""
    installed = loading.installed_plugins()
    entries = {name: PluginEntry(name, enabled=False) for name in installed}
    configured = loading.configured(config)
    entries |= {entry.name: entry for entry in configured}
    enabled = [entry for entry in configured if entry.enabled]
    disabled = [entry for _, entry in sorted(entries.items()) if not entry.enabled]
    places = [*enumerate(enabled, 1), *((None, entry) for entry in disabled)]
    return [_describe(entry, order, installed, config.source) for order, entry in places]


def _describe(
    entry: PluginEntry, order: int | None, installed: loading.Installed, source: str
) -> Listed:
    listed = Listed(entry.name, entry.enabled, order)
    try:
        loading.require_installed(entry.name, installed, source)
        points = installed[entry.name]
        listed.origin = ", ".join(sorted(map(loading.origin, points)))
        listed.target = ", ".join(sorted(point.value for point in points))
        plugin_type = loading.load(entry.name, points)
        listed.weight = loading.weight_of(entry, plugin_type)
        listed.hooks = loading.hooks_of(plugin_type)
        if entry.enabled:
            loading.start(entry, plugin_type, source)
    except InputError as error:
        listed.error = str(error)
    return listed
