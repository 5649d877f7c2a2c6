"""The annotations that make a Job or a set a gang, and give its rules."""

import re
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from gangline.dialects.implied_groups import dissolved
from gangline.dialects.marks import KAI_PREFERRED, KAI_REQUIRED, MIN_MEMBER
from gangline.model.groups import TOPOLOGY, Group, TopologyLevel
from gangline.model.selectors import LABEL_KEY

GANG = "gangline.dev/gang"
MIN_COUNT = "gangline.dev/min-count"
DISRUPTION_MODE = "gangline.dev/disruption-mode"
ANNOTATIONS = (GANG, MIN_COUNT, TOPOLOGY, DISRUPTION_MODE)
_LEVELS = "up to 8 different label keys, as KEY or KEY:preferred, with commas"

# This is as strict as the CRD. If it were looser, the server would refuse the Job's PodGroup.
_LEVEL = re.compile(rf"({LABEL_KEY})(?::((?i:required|preferred)))?")


def topology_text(levels: Iterable[TopologyLevel]) -> str:
    return ",".join(each.key if each.required else f"{each.key}:preferred" for each in levels)


def annotated(group: Group, implied: bool, size: int, of_pods: Mapping[str, str] = {}) -> Group:
    """Apply the annotations. Any setting opts in, and a wrong one keeps the pods waiting."""
    notes, spelt = _with_others(group.annotations, of_pods)
    opted = notes.get(GANG, "").lower()
    if opted == "false" or not (implied or asks_for_a_gang(group.annotations, of_pods)):
        return dissolved(group)
    count = notes.get(MIN_COUNT, str(group.minimum or size))
    topology = _levels(notes.get(TOPOLOGY, ""))
    mode = notes.get(DISRUPTION_MODE, "PodGroup" if group.evicted_whole else "Pod")
    for name, valid, expected in (
        (GANG, opted in ("", "true"), '"true" or "false"'),
        (MIN_COUNT, count.isdecimal() and len(count) < 10 and int(count) > 0, "a positive number"),
        (TOPOLOGY, topology is not None, _LEVELS),
        (DISRUPTION_MODE, mode in ("Pod", "PodGroup"), "Pod or PodGroup"),
    ):
        if not valid:
            return replace(
                group,
                problem=f"annotation {spelt.get(name, name)}: {notes[name]!r} is not {expected}",
            )
    basic = group.minimum is None and not opted and MIN_COUNT not in notes
    return replace(
        group,
        # Parallelism can be lowered below the minimum that was asked for.
        minimum=None if basic else min(int(count), size),
        topology=topology or group.topology,
        evicted_whole=mode == "PodGroup",
        states_disruption_mode=group.states_disruption_mode or DISRUPTION_MODE in notes,
    )


def asks_for_a_gang(own: Mapping[str, str], of_pods: Mapping[str, str]) -> bool:
    notes, spelt = _with_others(own, of_pods)
    if spelt.get(TOPOLOGY) == KAI_PREFERRED:
        # To KAI this is a preference of single pods too.
        del notes[TOPOLOGY]
    opted = notes.get(GANG, "").lower()
    return opted != "false" and bool(opted or {MIN_COUNT, TOPOLOGY, DISRUPTION_MODE} & notes.keys())


def requires_topology(annotations: Mapping[str, str]) -> bool:
    levels = _levels(_with_others(annotations, {})[0].get(TOPOLOGY, ""))
    return levels is None or any(level.required for level in levels)


def with_annotated_topology(group: Group) -> Group:
    """For a PodGroup that has no field for it. Operators copy their workload's annotations."""
    notes, spelt = _with_others(group.annotations, {})
    if (topology := _levels(text := notes.get(TOPOLOGY, ""))) is None:
        name = spelt.get(TOPOLOGY, TOPOLOGY)
        return replace(group, problem=f"annotation {name}: {text!r} is not {_LEVELS}")
    return replace(group, topology=topology)


def _levels(text: str) -> tuple[TopologyLevel, ...] | None:
    found = [_LEVEL.fullmatch(each.strip()) for each in text.split(",") if each.strip()]
    levels = tuple(TopologyLevel(x[1], (x[2] or "").lower() != "preferred") for x in found if x)
    return levels if len({level.key for level in levels}) == len(found) <= 8 else None


def _with_others(
    own: Mapping[str, str], of_pods: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Adds what Volcano's and KAI's annotations mean, and says under which key each was given."""
    notes, spelt = {}, {}
    own = {key: of_pods[key] for key in ANNOTATIONS if key in of_pods} | dict(own)
    for marks in (of_pods, own):
        for key in (each for each in MIN_MEMBER if each in marks):
            # In Volcano and KAI, a minimum of 1 is the default and means no gang.
            if marks[key] != "1":
                notes[MIN_COUNT], spelt[MIN_COUNT] = marks[key], key
    required, preferred = own.get(KAI_REQUIRED), own.get(KAI_PREFERRED)
    levels = [TopologyLevel(required)] if required else []
    if preferred and preferred != required:
        levels.append(TopologyLevel(preferred, required=False))
    if levels:
        notes[TOPOLOGY] = topology_text(levels)
        spelt[TOPOLOGY] = KAI_REQUIRED if KAI_REQUIRED in own else KAI_PREFERRED
    return notes | own, {name: key for name, key in spelt.items() if name not in own}
