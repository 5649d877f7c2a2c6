"""The order of a group's topology levels. Each is cut along all that come before it.

A preferred level that comes before a required one thus limits it, so none does without need.
"""

from gangline.engine.framework.calls import HookCall
from gangline.engine.framework.registry import Plugins
from gangline.model.groups import Group
from gangline.plugin import Domains
from gangline.state.nodes import NodeTable


def own_levels(group: Group, plugins: Plugins, nodes: NodeTable) -> list[Domains]:
    """The preferred levels that end one plugin's list go after the required ones of all."""
    confining: list[Domains] = []
    preferred: list[Domains] = []
    for call in plugins.placement_generate:
        if levels := _generated(call, group, nodes):
            end = max((at for at, level in enumerate(levels, 1) if level.required), default=0)
            confining += levels[:end]
            preferred += levels[end:]
    return confining + preferred


def nested(own: list[Domains], above: list[Domains]) -> list[Domains]:
    """A group that repeats an ancestor's level is not held to what is preferred inside that."""
    if not (own and above):
        return above + own
    names = [level.name for level in above]
    end = names.index(own[0].name) + 1 if own[0].name in names else len(above)
    return above[:end] + [level for level in above[end:] if level.required] + own


def _generated(call: HookCall, group: Group, nodes: NodeTable) -> list[Domains]:
    levels = []
    for level in call.many((Domains,), group, nodes):
        call.check_array(level.ids, "i", nodes.size)
        highest = level.ids.max(initial=-1)
        if highest >= len(level.names) or level.ids.min(initial=0) < -1:
            raise call.error("gave a domain id that has no name")
        if level.required or highest >= 0:
            levels.append(level)
    return levels
