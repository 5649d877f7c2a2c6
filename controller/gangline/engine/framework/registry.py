"""Starts the plugins that the configuration asks for, and lists their hooks in order."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import pluggy

from gangline.config import Config, PluginEntry
from gangline.engine.events import Events
from gangline.engine.framework import loading
from gangline.engine.framework.calls import HookCall, PluginError
from gangline.engine.framework.quarantine import Quarantine
from gangline.errors import InputError
from gangline.model import rules
from gangline.plugin import Plugin, Pod
from gangline.plugin.hooks import PROJECT, Hooks
from gangline.telemetry.logs import get_logger
from gangline.telemetry.tracing import NO_TRACING, Tracer

# These also run outside cycles, where each span would be a trace of its own.
_UNTRACED = (
    *("queue_key", "pods_moved", "object_changed", "unreserve", "awaiting", "polled"),
    *("order_changed", "claim_devices", "request_devices", "class_devices", "device_counts"),
    *("node_resources", "metrics"),
)

_log = get_logger(__name__)


class _Manager(pluggy.PluginManager):
    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        # Looking at every attribute is slow, and loading has refused misspelt hooks already.
        return super().parse_hookimpl_opts(plugin, name) if name in vars(Hooks) else None


class Plugins:
    def __init__(
        self,
        config: Config,
        tracer: Tracer = NO_TRACING,
        extra: Mapping[str, type[Plugin]] | None = None,
        events: Events | None = None,
    ) -> None:
        """`extra` adds plugins that are not installed. They are enabled like the default ones."""
        self._manager = _Manager(PROJECT)
        self._manager.add_hookspecs(Hooks)
        self._tracer = tracer
        self.weights: dict[str, float] = {}
        self.evaluated: set[str] = set()
        self.early: set[str] = set()
        """The plugins that prepare before anything is evicted."""
        self.see_reclaim: set[str] = set()
        self.calls: list[HookCall] = []
        self.fault: PluginError | None = None
        """The last failure of a hook that must not raise, because the state is mid-change."""
        self.quarantine = Quarantine(events or Events())
        for entry, plugin_type in _enabled(config, extra or {}):
            self._register(entry, plugin_type, config.source)
        for rule in rules.UNIVERSAL:
            if rule not in self.evaluated:
                raise InputError(f"{config.source}: plugins: no enabled plugin evaluates {rule}")

        self.queue_key = self._calls("queue_key")
        self.order_changed = self._calls("order_changed")
        self.admit = self._calls("admit")
        self.claim_devices = self._calls("claim_devices")
        self.request_devices = self._calls("request_devices")
        self.class_devices = self._calls("class_devices")
        self.device_counts = self._calls("device_counts")
        self.node_resources = self._calls("node_resources")
        self.metrics = self._calls("metrics")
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
        """The stateful plugins that must see every pod."""
        self.blind_to_reclaim = [x.plugin for x in self.preempt if x.plugin not in self.see_reclaim]
        by_shape = (*self.filter_static, *self.score_static, *self.filter_additive)
        self.cached = frozenset(call.plugin for call in by_shape)
        """The plugins whose answers for a shape are kept from one cycle to the next."""

    def objection_to_placing(self, namespace: str, stateful: Collection[str]) -> str:
        """Says why a plugin that could refuse these pods is in quarantine, if one is."""
        always = (*self.filter_static, *self.filter_additive, *self.placement_generate, *self.admit)
        per_pod = (*self.filter, *self.reserve, *self.prepare)
        judges = {call.plugin for call in always}
        judges |= {call.plugin for call in per_pod if call.plugin in stateful}
        return self.quarantine.objection(judges, {namespace})

    def objection_to_evicting(self, victims: Sequence[Pod]) -> str:
        """Why a plugin that has a say in evictions cannot judge these victims, if one cannot."""
        namespaces = {pod.namespace for pod in victims}
        judges = [call.plugin for call in (*self.preempt, *self.victim_cost)] if victims else []
        # A plugin's own message could name an object in a victim's namespace.
        failed = (
            f"plugin {x} failed" for x in judges if self.quarantine.objection({x}, namespaces)
        )
        return self.quarantine.unreadable(judges) or next(failed, "")

    def pods_moved(self, pods: Sequence[Pod], rows: Sequence[int], sign: int) -> None:
        self._tell_all(self._pods_moved, pods, rows, sign)

    def unreserve(self, pod: Pod) -> None:
        self._tell_all(self._unreserve, pod)

    def _tell_all(self, calls: list[HookCall], *args: object) -> None:
        for call in calls:
            try:
                call(*args)
            except PluginError as error:
                _log.exception("A plugin failed", error=str(error))
                self.fault = error

    def _register(self, entry: PluginEntry, plugin_type: type[Plugin], source: str) -> None:
        plugin = loading.start(entry, plugin_type, source)
        try:
            self._manager.register(plugin, entry.name)
        except Exception as error:
            raise InputError(f"plugin {entry.name} cannot be started: {error}") from error
        self.weights[entry.name] = loading.weight_of(entry, plugin_type)
        self.evaluated.update(plugin_type.evaluates)
        if plugin_type.sees_reclaim is True:
            self.see_reclaim.add(entry.name)
        if plugin_type.prepares_before_evicting:
            self.early.add(entry.name)

    def _calls(self, hook: str) -> list[HookCall]:
        caller = getattr(self._manager.hook, hook)
        impls = {impl.plugin_name: impl for impl in caller.get_hookimpls()}
        tracer = NO_TRACING if hook in _UNTRACED else self._tracer
        calls = [
            HookCall(hook, caller.spec.argnames, impls[name], weight, tracer)
            for name, weight in self.weights.items()
            if name in impls
        ]
        self.calls += calls
        return calls


def _enabled(
    config: Config, extra: Mapping[str, type[Plugin]]
) -> Iterator[tuple[PluginEntry, type[Plugin]]]:
    installed = loading.installed_plugins()
    for entry in loading.configured(config, extra):
        name = entry.name
        if name not in extra:
            loading.require_installed(name, installed, config.source)
        if entry.enabled and name in extra:
            yield entry, loading.checked(name, extra[name])
        elif entry.enabled:
            yield entry, loading.load(name, installed[name])
