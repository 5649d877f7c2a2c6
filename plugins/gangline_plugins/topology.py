"""Keeps a group within the domains that its `topology` names, and takes the tightest that fits."""

from functools import partial

from gangline.plugin import (
    Candidates,
    Domains,
    Floats,
    Group,
    Nodes,
    Plugin,
    TopologyLevel,
    hook,
    rules,
)


class Topology(Plugin):
    evaluates = (rules.GROUP_TOPOLOGY,)

    @hook
    def placement_generate(self, group: Group, nodes: Nodes) -> list[Domains]:
        return [nodes.cached(level, partial(_domains, level, nodes)) for level in group.topology]

    @hook
    def placement_score(self, candidates: Candidates) -> Floats:
        # Big domains stay free for big gangs.
        return 100 / (1 + candidates.headroom)


def _domains(level: TopologyLevel, nodes: Nodes) -> Domains:
    label = nodes.label(level.key)
    return Domains(level.key, label.ids, label.values, level.required)
