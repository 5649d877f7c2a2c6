"""What plugins have failed to take in between cycles, and who must wait because of it.

A plugin that has missed something may let through what it would refuse, so its consent does not
count. But one bad object must not stop everyone, so only those near that object wait.
"""

from collections.abc import Collection, Hashable
from typing import NamedTuple

import numpy as np

from gangline.engine.events import Events, RulesChanged
from gangline.engine.framework.calls import PluginError
from gangline.model.pods import Pod
from gangline.plugin import Mask, Nodes


class Topic(NamedTuple):
    """Something that a plugin is told about. With no namespace or node, it concerns everyone."""

    key: Hashable
    description: str
    """Messages use it, so any tenant that the topic concerns can read it."""
    namespace: str = ""
    node: str = ""


POLLED = Topic("polled", "outside data")


class Quarantine:
    def __init__(self, events: Events) -> None:
        self._events = events
        self._messages: dict[tuple[str, Topic], str] = {}
        self._unreadable: dict[tuple[str, str], None] = {}
        # The moves that a plugin missed. The key is (pod, 1) or (node, -1).
        self._moves: dict[tuple[str, int], tuple[str, str]] = {}

    def __bool__(self) -> bool:
        return bool(self._messages or self._moves or self._unreadable)

    def begin(self, plugin: str, topic: Topic, hook: str, cause: BaseException | None) -> None:
        # The error's text is left to the log: it may hold a secret, or another tenant's names.
        what = f"{hook} raised {type(cause).__name__} on {topic.description}"
        self._messages[plugin, topic] = f"plugin {plugin} failed: {what}"
        self._events.publish(RulesChanged())

    def end(self, plugin: str, topic: Topic) -> bool:
        """The plugin has taken in a newer state of the topic. Returns whether it was behind."""
        if self._messages.pop((plugin, topic), None) is None:
            return False
        self._events.publish(RulesChanged())
        return True

    def set_unreadable(self, plugin: str, resource: str, unreadable: bool) -> None:
        """While a resource that a plugin watches cannot be read, it may miss any change to it."""
        if unreadable:
            self._unreadable[plugin, resource] = None
        else:
            self._unreadable.pop((plugin, resource), None)

    def unreadable(self, plugins: Collection[str]) -> str:
        """Says which resource one of these plugins cannot read, if any."""
        for plugin, resource in self._unreadable:
            if plugin in plugins:
                return f"plugin {plugin} cannot read {resource}"
        return ""

    def pod_moved(self, pod: Pod, node: str, sign: int, fault: PluginError | None) -> None:
        """A missed arrival is forgotten when the pod leaves. A missed departure never is."""
        if sign < 0 and (pod.key, 1) in self._moves:
            del self._moves[pod.key, 1]
            self._events.publish(RulesChanged())
        elif fault:
            self._moves[pod.key if sign > 0 else node, sign] = (fault.plugin, node)
            self._events.publish(RulesChanged())

    def objection(self, plugins: Collection[str], namespaces: Collection[str]) -> str:
        """Why one of these plugins cannot judge pods of these namespaces, or the empty string."""
        for (plugin, topic), message in self._messages.items():
            concerned = topic.namespace in namespaces if topic.namespace else not topic.node
            if concerned and plugin in plugins:
                return message
        return self.unreadable(plugins)

    def closed_nodes(self, nodes: Nodes) -> list[Mask]:
        about_nodes = [(plugin, topic.node) for plugin, topic in self._messages if topic.node]
        masks: dict[str, Mask] = {}
        for plugin, name in (*about_nodes, *self._moves.values()):
            if plugin not in masks:
                reason = f"are closed because plugin {plugin} failed on them or their pods"
                masks[plugin] = Mask(np.ones(nodes.size, bool), reason)
            if (row := nodes.row(name)) is not None:
                masks[plugin].allowed[row] = False
        return list(masks.values())
