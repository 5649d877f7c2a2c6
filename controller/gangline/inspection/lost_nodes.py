"""The dead and drained nodes that concern a gang, and what will happen next."""

import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from gangline.engine.queries.accelerators import out_of_service
from gangline.engine.queries.view import SchedulerView
from gangline.inspection.explanation import NodeTrouble
from gangline.model.attempts import RELEASE_AFTER
from gangline.model.groups import GroupKey
from gangline.model.nodes import NOT_READY_TAINTS, Node
from gangline.model.pods import Pod
from gangline.model.selectors import selects
from gangline.simulation.simulator import Outcome
from gangline.text import duration, natural_order, some_of


def under_members(view: SchedulerView, root: GroupKey) -> list[NodeTrouble]:
    nodes, by_node = view.cluster.nodes, dict[str, list[Pod]]()
    # A lone pod is indexed as a group only while it waits.
    members = [view.pods[str(root)]] if root.lone else view.groups.members_under(root)
    for pod in sorted(members, key=lambda x: natural_order(x.name)):
        if pod.holds_room:
            by_node.setdefault(pod.node, []).append(pod)
    found = []
    for name in sorted(by_node, key=natural_order):
        row, pods = nodes.row(name), by_node[name]
        if state := _state(None if row is None else nodes.get(row)):
            names = [pod.name for pod in pods]
            message = f"{name} is {state}, with {some_of(names)} on it. {_fate(state, pods)}"
            found.append(NodeTrouble(name, state, names, message))
    return found


def that_would_suit(
    view: SchedulerView, waiting: Sequence[Pod], domains: Collection[tuple[str, str]]
) -> list[NodeTrouble]:
    """Those in the domains where the gang gets furthest come first."""
    nodes, shapes = view.cluster.nodes, {pod.shape for pod in waiting}
    down = filter(None, map(nodes.get, np.flatnonzero(out_of_service(nodes)).tolist()))
    suitable = [
        node
        for node in down
        if any(
            selects(shape.node_labels, node.labels)
            and all(node.allocatable.get(name, 0) >= need for name, need in shape.requests)
            for shape in shapes
        )
    ]
    suitable.sort(key=lambda x: (-len(x.labels.items() & domains), natural_order(x.name)))
    return [
        NodeTrouble(x.name, _state(x), [], f"{x.name} is {_state(x)}, so its room cannot be used.")
        for x in suitable
    ]


def next_steps(
    view: SchedulerView, root: GroupKey, members: Collection[str], outcome: Outcome, now: float
) -> Iterator[str]:
    """`members` are the keys of its pods, and the engine has run to `outcome`."""
    if destinations := sorted({outcome.moves[key] for key in members if key in outcome.moves}):
        yield f"Its pods are deleted now, and their replacements go to {some_of(destinations)}."
    elif not set(outcome.evictions).isdisjoint(members):
        yield "Its pods are deleted now, for their controller to make again."
    elif outlook := view.outlook(root):
        if outlook.kept_nodes:
            yield f"Room for the replacements is kept on {some_of(outlook.kept_nodes)}."
        if outlook.release_at < math.inf:
            wait = duration(outlook.release_at - now)
            yield f"Unless it is whole within {wait}, its pods are deleted and it starts anew."
        elif outlook.obstacle:
            yield f"Its other pods are not released, because {outlook.obstacle}."
        else:
            yield (
                "Its other pods keep their nodes for as long as it waits. "
                f"With the annotation {RELEASE_AFTER} it would start anew instead."
            )


def _state(node: Node | None) -> str:
    if node is None:
        return "gone"
    keys = {taint.key for taint in node.taints}
    if down := sorted(keys.intersection(NOT_READY_TAINTS)):
        return down[-1].rpartition("/")[2].replace("-", " ")
    return "cordoned" if node.cordoned else ""


def _fate(state: str, pods: Sequence[Pod]) -> str:
    leaving = any(pod.terminating for pod in pods)
    if state == "cordoned" and not leaving:
        return "Pods run on there until the node is drained."
    if state == "cordoned":
        fate = "It is being drained."
    elif state == "gone":
        fate = "Kubernetes deletes the pods of a deleted node within about a minute."
    elif leaving:
        fate = (
            "Pods cannot finish terminating there. If the node is really off, "
            "taint it node.kubernetes.io/out-of-service."
        )
    else:
        fate = "Unless it recovers, Kubernetes evicts its pods, by default after 5 minutes."
    if orphans := [pod.name for pod in pods if not pod.owner]:
        return f"{fate} No controller will replace {some_of(orphans)}."
    return f"{fate} A replacement needs another node."
