"""Finds the plugins that the configuration asks for, and lists their hooks in order."""

import inspect
from collections.abc import Mapping, Sequence
from importlib.metadata import entry_points

import pluggy

from gangline.config import Config, PluginEntry, convert_strictly
from gangline.engine.calls import Call, PluginError
from gangline.errors import InputError
from gangline.model import rules
from gangline.plugin import Plugin, Pod
from gangline.plugin.hooks import PROJECT, Hooks
from gangline.telemetry.logs import get_logger
from gangline.telemetry.tracing import NO_TRACING, Tracer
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

_HOOKS = [name for name in vars(Hooks) if not name.startswith("_")]
# These also run outside cycles, where each span would be a trace of its own.
_UNTRACED = ("queue_key", "pods_moved", "object_changed", "unreserve", "awaiting", "polled")

_log = get_logger(__name__)


class Plugins:
    def __init__(
        self,
        config: Config,
        tracer: Tracer = NO_TRACING,
        extra: Mapping[str, type[Plugin]] | None = None,
    ) -> None:
        """`extra` adds plugins that are not installed. They are enabled like the default ones."""
        self._manager = pluggy.PluginManager(PROJECT)
        self._manager.add_hookspecs(Hooks)
        self._tracer = tracer
        self.weights: dict[str, float] = {}
        self.evaluated: set[str] = set()
        self.fault: PluginError | None = None
        """The last failure of a hook that must not raise, because the state is mid-change."""
        for entry, plugin_type in _enabled(config, extra or {}):
            self._register(entry, plugin_type, f"{config.source}: plugin {entry.name}")
        for rule in rules.UNIVERSAL:
            if rule not in self.evaluated:
                raise InputError(f"{config.source}: plugins: no enabled plugin evaluates {rule}")

        self.queue_key = self._calls("queue_key")
        self.filter_static = self._calls("filter_static")
        self.score_static = self._calls("score_static")
        self.filter_additive = self._calls("filter_additive")
        self.score_additive = self._calls("score_additive")
        self.classify = self._calls("classify")
        self.filter = self._calls("filter")
        self.score = self._calls("score")
        self.relate = self._calls("relate")
        self.placement_generate = self._calls("placement_generate")
        self.placement_score = self._calls("placement_score")
        self.victim_cost = self._calls("victim_cost")
        self.preempt = self._calls("preempt")
        self.reserve = self._calls("reserve")
        self.prepare = self._calls("prepare")
        self.awaiting = self._calls("awaiting")
        self.tidy = self._calls("tidy")
        self.watches = self._calls("watches")
        self.object_changed = self._calls("object_changed")
        self.poller = self._calls("poller")
        self.polled = self._calls("polled")
        self._unreserve = self._calls("unreserve")
        self._pods_moved = self._calls("pods_moved")
        self.unclassified = frozenset(
            {call.plugin for call in (*self.filter, *self.score, *self.reserve, *self.prepare)}
            - {call.plugin for call in self.classify}
        )
        """The stateful plugins that have a stake in every pod."""

    def pods_moved(self, pods: Sequence[Pod], rows: Sequence[int], sign: int) -> None:
        self._tell_all(self._pods_moved, pods, rows, sign)

    def unreserve(self, pod: Pod) -> None:
        self._tell_all(self._unreserve, pod)

    def _tell_all(self, calls: list[Call], *args: object) -> None:
        for call in calls:
            try:
                call(*args)
            except PluginError as error:
                _log.exception("A plugin failed", error=str(error))
                self.fault = error

    def _register(self, entry: PluginEntry, plugin_type: type[Plugin], where: str) -> None:
        args = convert_strictly(entry.args, plugin_type.Args, f"{where}: args")
        for name, member in inspect.getmembers(plugin_type, inspect.isfunction):
            marked = self._manager.parse_hookimpl_opts(plugin_type, name) is not None
            if marked and name not in _HOOKS:
                raise InputError(f"{where}: {name!r} is not a hook. {suggestion(name, _HOOKS)}")
            if name in _HOOKS and not marked:
                raise InputError(f"{where}: {name} is named like a hook, but is not marked @hook")
            if marked and (
                inspect.iscoroutinefunction(member) or inspect.isasyncgenfunction(member)
            ):
                raise InputError(f"{where}: {name} is async, and hooks must be synchronous")
        try:
            self._manager.register(plugin_type(args), entry.name)
        except Exception as error:
            raise InputError(f"{where}: cannot be started: {error}") from error
        self.weights[entry.name] = plugin_type.weight if entry.weight is None else entry.weight
        self.evaluated.update(plugin_type.evaluates)

    def _calls(self, hook: str) -> list[Call]:
        caller = getattr(self._manager.hook, hook)
        impls = {impl.plugin_name: impl for impl in caller.get_hookimpls()}
        tracer = NO_TRACING if hook in _UNTRACED else self._tracer
        return [
            Call(hook, caller.spec.argnames, impls[name], weight, tracer)
            for name, weight in self.weights.items()
            if name in impls
        ]


def _enabled(
    config: Config, extra: Mapping[str, type[Plugin]]
) -> list[tuple[PluginEntry, type[Plugin]]]:
    """Those that the configuration lists, in its order, and then the remaining defaults."""
    installed = {point.name: point for point in entry_points(group=PROJECT)}
    entries = {entry.name: entry for entry in config.plugins}
    for name in (*extra, *DEFAULT_PLUGINS):
        entries.setdefault(name, PluginEntry(name))
    enabled = []
    for name, entry in entries.items():
        if name not in installed and name not in extra:
            hint = suggestion(name, installed)
            raise InputError(f"{config.source}: plugins: no plugin {name!r} is installed. {hint}")
        if not entry.enabled:
            continue
        try:
            plugin_type = extra.get(name) or installed[name].load()
        except Exception as error:
            raise InputError(f"plugin {name} cannot be loaded: {error!r}") from error
        if not (isinstance(plugin_type, type) and issubclass(plugin_type, Plugin)):
            raise InputError(f"plugin {name} is not a subclass of gangline.plugin.Plugin")
        enabled.append((entry, plugin_type))
    return enabled
