"""Changes to the group itself: its existence, topology, minimum and priority."""

from collections.abc import Iterator
from functools import partial

from gangline.dialects.gang_annotations import MIN_COUNT, topology_text
from gangline.dialects.podgroups import written_constraints
from gangline.documents import Document
from gangline.inspection.suggestions.changes import Body, Change, Ladder, one_step
from gangline.inspection.suggestions.situation import Situation
from gangline.inspection.targets import Target
from gangline.model.groups import TOPOLOGY, Group, TopologyLevel
from gangline.model.kinds import POD_GROUP

_MAX_GROUPS = 4
# Higher priorities are reserved for the system.
_MAX_USER_PRIORITY = 10**9


def missing_group(situation: Situation) -> Iterator[Ladder]:
    root, size = situation.root, len(situation.members)
    if not situation.groups and root.dialect == POD_GROUP.resource:
        body = {
            "apiVersion": POD_GROUP.api_version,
            "kind": POD_GROUP.name,
            "metadata": {"name": root.name, "namespace": root.namespace},
            "spec": {"schedulingPolicy": {"gang": {"minCount": size}}},
        }
        text = f"create PodGroup {root.name} with minCount {size}"
        yield one_step(Change(text, [*situation.documents, Document("suggestion", body)]))


def looser_groups(situation: Situation) -> Iterator[Ladder]:
    for group in situation.groups[:_MAX_GROUPS]:
        # The native API has no preferred levels.
        if not group.priority_admitted:
            yield _softer_topology(situation, group)
        yield _lower_minimum(situation, group)


def higher_priority(situation: Situation) -> Iterator[Ladder]:
    own = min(pod.priority for pod in situation.members)
    held_at = {each.priority for each in situation.obstacles.holders}
    held_at |= {each.priority for each in situation.obstacles.reserved}
    levels = sorted(each + 1 for each in held_at if own <= each < _MAX_USER_PRIORITY)

    def raise_to(step: int) -> Change:
        text = f"give its pods a priority of at least {levels[step]}"
        return _with_priority(situation, text, levels[step])

    yield Ladder(len(levels), raise_to)


def priority_to_backfill(situation: Situation) -> Iterator[Ladder]:
    if holds := [each for each in situation.obstacles.reserved if each.is_hold]:
        lowest = min(holds, key=lambda each: each.priority)
        text = (
            f"give its pods a priority below {lowest.priority}, "
            f"to backfill until {lowest.holder} evicts them"
        )
        yield one_step(_with_priority(situation, text, lowest.priority - 1))


def _with_priority(situation: Situation, text: str, priority: int) -> Change:
    chosen = {Target("Pod", pod.namespace, pod.name) for pod in situation.members}
    chosen |= {_source_of(group) for group in situation.groups if group.priority is not None}
    return situation.change(text, chosen, lambda body: body["spec"].update(priority=priority))


def _softer_topology(situation: Situation, group: Group) -> Ladder:
    narrowest_first = [level.key for level in reversed(group.topology) if level.required]

    def soften(step: int) -> Change:
        soft = narrowest_first[: step + 1]
        levels = [TopologyLevel(x.key, x.required and x.key not in soft) for x in group.topology]
        text = f"make {' and '.join(soft)} Preferred in {group}"
        return situation.change(text, {_source_of(group)}, partial(_set_topology, group, levels))

    return Ladder(len(narrowest_first), soften)


def _lower_minimum(situation: Situation, group: Group) -> Ladder:
    minimums = range((group.minimum or 0) - 1, 0, -1)

    def lower(step: int) -> Change:
        edit = partial(_set_minimum, group, minimums[step])
        text = f"lower the minimum of {group} to {minimums[step]}"
        return situation.change(text, {_source_of(group)}, edit)

    return Ladder(len(minimums), lower)


def _source_of(group: Group) -> Target:
    return Target(group.kind.name, group.key.namespace, group.key.name.partition("/")[0])


def _set_topology(group: Group, levels: list[TopologyLevel], body: Body) -> None:
    if group.kind.name.endswith("PodGroup"):
        body["spec"]["schedulingConstraints"] = written_constraints(levels)
    else:
        _annotate(body, TOPOLOGY, topology_text(levels))


def _set_minimum(group: Group, minimum: int, body: Body) -> None:
    spec, part = body["spec"], group.key.name.partition("/")[2]
    in_workload = (each["policy"] for each in spec.get("podGroups", ()) if each["name"] == part)
    if policy := spec.get("schedulingPolicy") or next(in_workload, None):
        policy["gang"] = {"minGroupCount" if group.composite else "minCount": minimum}
    elif "minMember" in spec:
        spec["minMember"] = minimum
    else:
        _annotate(body, MIN_COUNT, str(minimum))


def _annotate(body: Body, name: str, value: str) -> None:
    body["metadata"]["annotations"] = (body["metadata"].get("annotations") or {}) | {name: value}
