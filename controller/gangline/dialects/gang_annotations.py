"""The annotations that make a Job or a set a gang, and give its rules."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from gangline.dialects.implied_groups import dissolved
from gangline.model.groups import TOPOLOGY, Group, TopologyLevel
from gangline.model.selectors import LABEL_KEY

GANG = "gangline.dev/gang"
MIN_COUNT = "gangline.dev/min-count"
DISRUPTION_MODE = "gangline.dev/disruption-mode"

# This is as strict as the CRD. If it were looser, the server would refuse the Job's PodGroup.
_LEVEL = re.compile(rf"({LABEL_KEY})(?::((?i:required|preferred)))?")


def topology_text(levels: Iterable[TopologyLevel]) -> str:
    return ",".join(each.key if each.required else f"{each.key}:preferred" for each in levels)


def annotated(group: Group, implied: bool, size: int) -> Group:
    """Apply the annotations. Any setting opts in, and a wrong one keeps the pods waiting."""
    notes = group.annotations
    opted = notes.get(GANG, "").lower()
    if opted == "false" or not (
        implied or opted or {MIN_COUNT, TOPOLOGY, DISRUPTION_MODE} & notes.keys()
    ):
        return dissolved(group)
    count = notes.get(MIN_COUNT, str(group.minimum or size))
    levels = [
        _LEVEL.fullmatch(each.strip())
        for each in notes.get(TOPOLOGY, "").split(",")
        if each.strip()
    ]
    topology = [TopologyLevel(x[1], (x[2] or "").lower() != "preferred") for x in levels if x]
    mode = notes.get(DISRUPTION_MODE, "PodGroup" if group.evicted_whole else "Pod")
    for name, valid, expected in (
        (GANG, opted in ("", "true"), '"true" or "false"'),
        (MIN_COUNT, count.isdecimal() and len(count) < 10 and int(count) > 0, "a positive number"),
        (
            TOPOLOGY,
            len({level.key for level in topology}) == len(levels) <= 8,
            "up to 8 different label keys, as KEY or KEY:preferred, with commas",
        ),
        (DISRUPTION_MODE, mode in ("Pod", "PodGroup"), "Pod or PodGroup"),
    ):
        if not valid:
            return replace(group, problem=f"annotation {name}: {notes[name]!r} is not {expected}")
    basic = group.minimum is None and not opted and MIN_COUNT not in notes
    return replace(
        group,
        # Parallelism can be lowered below the minimum that was asked for.
        minimum=None if basic else min(int(count), size),
        topology=tuple(topology) or group.topology,
        evicted_whole=mode == "PodGroup",
        states_disruption_mode=group.states_disruption_mode or DISRUPTION_MODE in notes,
    )
