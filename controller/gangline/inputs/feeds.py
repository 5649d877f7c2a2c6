"""Connects each kind of API object to whoever follows it: the engine, or a plugin."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from gangline.dialects.catalogue import ESSENTIAL, READERS
from gangline.dialects.cluster import NODES
from gangline.dialects.pods import PODS
from gangline.dialects.wire import Reader
from gangline.engine.framework.calls import HookCall, PluginError
from gangline.engine.framework.quarantine import Topic
from gangline.engine.scheduler import Scheduler
from gangline.errors import InputError
from gangline.inputs.node_pool import NodePool
from gangline.model.kinds import NODE
from gangline.plugin import Watch


class Feed(NamedTuple):
    reader: Reader[Any]
    deliver: Callable[[str, object], None]
    """Takes a key and the object's new value, which is None if it is gone."""
    plugin: str = ""
    writes: tuple[str, ...] = ()
    essential: bool = False
    """Whether the scheduler cannot start without the kind."""
    labels: str = ""
    """A label selector, if only some of the objects are wanted."""
    trim: Callable[[object], object] | None = None
    """Cuts a value down as soon as it is read, so that a long list takes less memory."""
    fields: str = ""
    """A field selector, if only some of the objects are wanted."""


def feeds(scheduler: Scheduler, pool: NodePool | None = None) -> list[Feed]:
    result = [
        Feed(reader, partial(scheduler.observe, reader.kind), essential=reader in ESSENTIAL)
        for reader in READERS
    ]
    if scheduler.config.node_selector:
        pool = pool or NodePool(scheduler)
        confined: dict[Reader[Any], Feed] = {
            NODES: Feed(NODES, pool.set_node, essential=True),
            PODS: Feed(PODS, pool.set_pod, essential=True, trim=pool.trim),
        }
        result = [confined.get(feed.reader, feed) for feed in result]
    receivers = {call.plugin: call for call in scheduler.plugins.object_changed}
    for call in scheduler.plugins.watches:
        try:
            for watch in call.many((Watch,)):
                deliver = partial(_deliver, scheduler, receivers[call.plugin], watch)
                reader = Reader(watch.kind, watch.type)
                result.append(Feed(reader, deliver, call.plugin, watch.writes))
        except (PluginError, TypeError) as error:
            raise InputError(f"plugin {call.plugin} cannot be started: {error}") from error
    return result


def _deliver(scheduler: Scheduler, call: HookCall, watch: Watch, key: str, value: object) -> None:
    kind = watch.kind
    namespace, _, name = key.rpartition("/")
    if namespace and watch.cluster_wide:
        topic = Topic((kind.resource, key), f"one of the {kind.plural}")
    else:
        node = name if kind == NODE else ""
        topic = Topic((kind.resource, key), f"{kind.name} {name}", namespace, node)
    scheduler.tell_plugin(call, topic, kind, key, value)
