"""Puts a group's topology levels in order. Each level's domains are split by those before it.

A required level that followed a preferred one would be confined by it. So preferred levels go last
wherever the group's own order allows.
"""

from gangline.engine.framework.calls import HookCall
from gangline.engine.framework.registry import Plugins
from gangline.model.groups import Group
from gangline.plugin import Domains
from gangline.state.nodes import NodeTable


def own_levels(group: Group, plugins: Plugins, nodes: NodeTable) -> list[Domains]:
    """Each plugin's trailing preferred levels go after the required levels of all plugins."""
    confining: list[Domains] = []
    preferred: list[Domains] = []
    for call in plugins.placement_generate:
        if levels := _generated(call, group, nodes):
            end = max((at for at, level in enumerate(levels, 1) if level.required), default=0)
            confining += levels[:end]
            preferred += levels[end:]
    return confining + preferred


def nested(own: list[Domains], above: list[Domains]) -> list[Domains]:
    """If a group repeats an ancestor's level, the preferred levels inside that one are dropped."""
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
