"""Finds plugins, and checks each one before it is trusted with a cycle."""

import inspect
from collections.abc import Collection, Mapping, Sequence
from importlib.metadata import EntryPoint, entry_points

from msgspec import Struct

from gangline.config import Config, PluginEntry, convert_strictly
from gangline.errors import InputError
from gangline.plugin import Plugin
from gangline.plugin.hooks import PROJECT, Hooks
from gangline.text import suggestion

DEFAULT_PLUGINS = (
    "queue-order",
    "cordons",
    "taints",
    "node-affinity",
    "resources",
    "host-ports",
    "pod-affinity",
    "topology-spread",
    "volumes",
    "devices",
    "packing",
    "spare-accelerators",
    "topology",
    "preemption",
    "running-time",
)

HOOKS = [name for name in vars(Hooks) if not name.startswith("_")]

# A plugin that was written before these hooks may have plain methods of the same names.
_ADDED_LATER = ("order_changed", "admit", "claim_devices", "class_devices", "metrics")
_RECEIVERS = {"watches": "object_changed", "poller": "polled"}

Installed = Mapping[str, Sequence[EntryPoint]]


def installed_plugins() -> Installed:
    found: dict[str, list[EntryPoint]] = {}
    for point in entry_points(group=PROJECT):
        found.setdefault(point.name, []).append(point)
    return found


def origin(point: EntryPoint) -> str:
    return f"{point.dist.name} {point.dist.version}" if point.dist else point.module


def configured(config: Config, extra: Collection[str] = ()) -> list[PluginEntry]:
    """The plugins that the configuration lists, in its order, and then the remaining defaults."""
    entries = {entry.name: entry for entry in config.plugins}
    for name in (*extra, *DEFAULT_PLUGINS):
        entries.setdefault(name, PluginEntry(name))
    return list(entries.values())


def require_installed(name: str, installed: Installed, source: str) -> None:
    if name not in installed:
        hint = suggestion(name, installed)
        raise InputError(f"{source}: plugins: no plugin {name!r} is installed. {hint}")


def load(name: str, points: Sequence[EntryPoint]) -> type[Plugin]:
    if len(points) > 1:
        packages = " and ".join(sorted(map(origin, points)))
        raise InputError(f"plugin {name} is in both {packages}. Uninstall one.")
    try:
        found = points[0].load()
    except Exception as error:
        raise InputError(f"plugin {name} cannot be loaded: {error!r}") from error
    return checked(name, found)


def checked(name: str, found: object) -> type[Plugin]:
    if not (isinstance(found, type) and issubclass(found, Plugin)):
        raise InputError(f"plugin {name} is not a subclass of gangline.plugin.Plugin")
    if not (isinstance(found.Args, type) and issubclass(found.Args, Struct)):
        raise InputError(f"plugin {name}: Args is not a subclass of msgspec.Struct")
    for method, function in inspect.getmembers(found, inspect.isroutine):
        if mistake := _mistake_in(method, function):
            raise InputError(f"plugin {name}: {mistake}")
    hooks = hooks_of(found)
    for source, receiver in _RECEIVERS.items():
        if source in hooks and receiver not in hooks:
            raise InputError(f"plugin {name} has the hook {source}, but not {receiver}")
    return found


def hooks_of(plugin_type: type[Plugin]) -> list[str]:
    return [name for name in HOOKS if _is_marked(getattr(plugin_type, name, None))]


def weight_of(entry: PluginEntry, plugin_type: type[Plugin]) -> float:
    return plugin_type.weight if entry.weight is None else entry.weight


def start(entry: PluginEntry, plugin_type: type[Plugin], source: str) -> Plugin:
    where = f"{source}: plugin {entry.name}"
    args = convert_strictly(entry.args, plugin_type.Args, f"{where}: args")
    try:
        return plugin_type(args)
    except Exception as error:
        raise InputError(f"{where}: cannot be started: {error}") from error


def _is_marked(function: object) -> bool:
    return hasattr(function, f"{PROJECT}_impl")


def _mistake_in(name: str, function: object) -> str:
    if not _is_marked(function):
        forgotten = name in HOOKS and name not in _ADDED_LATER
        return f"{name} is named like a hook, but is not marked @hook" if forgotten else ""
    if name not in HOOKS:
        return f"{name!r} is not a hook. {suggestion(name, HOOKS)}"
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        return f"{name} is async, and hooks must be synchronous"
    assert callable(function)
    offered = list(inspect.signature(getattr(Hooks, name)).parameters)[1:]
    for argument in inspect.signature(function).parameters.values():
        required = argument.default is argument.empty
        positional = argument.kind is argument.POSITIONAL_OR_KEYWORD
        if argument.name in offered and not (required and positional):
            # pluggy would pass no value for it, so the default would silently be used.
            return f"{name} must take {argument.name!r} by position, with no default"
        if required and positional and argument.name not in ("self", *offered):
            return f"{name} has no argument {argument.name!r}. {suggestion(argument.name, offered)}"
    return ""
