"""Looser rules for the waiting pods."""

from collections.abc import Iterator
from functools import partial

from gangline.inspection.kept_room import backfill_deadline
from gangline.inspection.suggestions.changes import Body, Change, Edit, Ladder, one_step
from gangline.inspection.suggestions.situation import Situation
from gangline.inspection.targets import Target

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_MAX_TAINTS = 4


def looser_pods(situation: Situation) -> Iterator[Ladder]:
    chosen = {Target("Pod", pod.namespace, pod.name) for pod in situation.waiting}
    for text, edit in (*_dropped_rules(situation), *_tolerations(situation)):
        yield one_step(situation.change(text, chosen, edit))


def deadline_to_backfill(situation: Situation) -> Iterator[Ladder]:
    pods, chosen = (
        situation.waiting,
        {Target("Pod", x.namespace, x.name) for x in situation.waiting},
    )
    limits = {backfill_deadline(x, pods, situation.now) for x in situation.obstacles.reserved}
    longest_first = sorted(limits - {0}, reverse=True)

    def limit(step: int) -> Change:
        seconds = longest_first[step]
        text = f"set activeDeadlineSeconds to {seconds} or less in its pods' spec, to backfill"
        return situation.change(
            text, chosen, lambda pod: pod["spec"].update(activeDeadlineSeconds=seconds)
        )

    yield Ladder(len(longest_first), limit)


def _dropped_rules(situation: Situation) -> Iterator[tuple[str, Edit]]:
    pods = situation.waiting
    if any(pod.gated for pod in pods):
        yield "lift the scheduling gates", partial(_drop, "schedulingGates")
    if any(pod.shape.node_labels for pod in pods):
        yield "drop the nodeSelector", partial(_drop, "nodeSelector")
    if any(rule.required for pod in pods for rule in pod.peers.spread):
        yield "make the topology spread ScheduleAnyway", partial(_drop, "topologySpreadConstraints")
    for field, present in (
        ("nodeAffinity", any(pod.shape.node_affinity for pod in pods)),
        ("podAffinity", any(pod.peers.affinity for pod in pods)),
        ("podAntiAffinity", any(pod.peers.anti_affinity for pod in pods)),
    ):
        if present:
            yield f"make the {field} preferred", partial(_drop_required, field)


def _tolerations(situation: Situation) -> Iterator[tuple[str, Edit]]:
    shapes = {pod.shape for pod in situation.waiting}
    blocking = {
        taint.key
        for taint in situation.view.cluster.nodes.taints
        if taint.effect != "PreferNoSchedule"
        and not taint.key.startswith("node.kubernetes.io/")
        and not all(taint.tolerated_by(shape.tolerations) for shape in shapes)
    }
    keys = sorted(blocking)[:_MAX_TAINTS]
    for key in keys:
        yield f"add a toleration for {key}", partial(_tolerate, [key])
    if len(keys) > 1:
        yield f"add a toleration for {' and '.join(keys)}", partial(_tolerate, keys)


def _drop(field: str, pod: Body) -> None:
    pod["spec"].pop(field, None)


def _drop_required(field: str, pod: Body) -> None:
    rules = (pod["spec"].get("affinity") or {}).get(field) or {}
    rules.pop(_REQUIRED, None)


def _tolerate(keys: list[str], pod: Body) -> None:
    added = [{"key": key, "operator": "Exists"} for key in keys]
    pod["spec"]["tolerations"] = [*(pod["spec"].get("tolerations") or ()), *added]
