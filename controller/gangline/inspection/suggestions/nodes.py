"""More room: nodes that are put back in service, or added."""

from collections.abc import Iterator
from copy import deepcopy

from gangline.documents import Document
from gangline.inspection.layout import HOSTNAME
from gangline.inspection.lost_nodes import that_would_suit
from gangline.inspection.suggestions.changes import Body, Change, Ladder
from gangline.inspection.suggestions.situation import Situation
from gangline.inspection.targets import Target, identity
from gangline.model.nodes import NOT_READY_TAINTS, Node
from gangline.text import counted, some_of

_MAX_MODELS = 3


def restored_nodes(situation: Situation) -> Iterator[Ladder]:
    down = that_would_suit(situation.view, situation.waiting, situation.closest_domains)
    yield _restored(situation, "uncordon", [x.node for x in down if x.state == "cordoned"])
    yield _restored(situation, "bring back", [x.node for x in down if x.state != "cordoned"])


def _restored(situation: Situation, verb: str, nodes: list[str]) -> Ladder:
    def restore(step: int) -> Change:
        names = nodes[: step + 1]
        chosen = {Target("Node", "", name) for name in names}
        return situation.change(f"{verb} {some_of(names)}", chosen, _restore)

    return Ladder(len(nodes), restore)


def more_nodes(situation: Situation) -> Iterator[Ladder]:
    keys = sorted({level.key for group in situation.groups for level in group.topology})
    return (_more_like(model, situation, keys) for model in _models(situation))


def _restore(node: Body) -> None:
    spec, lifted = node["spec"], (*NOT_READY_TAINTS, "node.kubernetes.io/unschedulable")
    taints = [each for each in spec.get("taints") or () if each["key"] not in lifted]
    spec |= {"unschedulable": False, "taints": taints}


def _models(situation: Situation) -> list[Node]:
    """Nodes worth having more of: of the nearest domain first, and one of each size."""
    slices = (
        x.body.get("spec") or {} for x in situation.documents if x.body["kind"] == "ResourceSlice"
    )
    with_devices = {spec.get("nodeName") for spec in slices if spec.get("devices")}

    def promise(node: Node) -> tuple[int, int, str]:
        nearness = len(situation.closest_domains & node.labels.items())
        return -nearness, -node.allocatable.get(situation.obstacles.scarce, 0), node.name

    sizes: dict[object, Node] = {}
    for node in sorted(situation.obstacles.usable, key=promise):
        sizes.setdefault((*sorted(node.allocatable.items()), node.name in with_devices), node)
    return list(sizes.values())[:_MAX_MODELS]


def _more_like(model: Node, situation: Situation, topology_keys: list[str]) -> Ladder:
    # A new node gets the devices and the DaemonSet pods that its model has.
    parts = [each for each in situation.documents if _belongs_to(each, model.name)]
    shared = (key for key in topology_keys if key in model.labels and key != HOSTNAME)
    where = "".join(f" in {key}={model.labels[key]}" for key in shared)

    def add(step: int) -> Change:
        names = [f"{model.name}-new-{number}" for number in range(step + 1)]
        copies = [_copy_for(part, name) for name in names for part in parts]
        text = f"add {counted(len(names), 'node')} like {model.name}{where}"
        return Change(text, situation.documents + copies)

    # Groups that are ahead in the queue take their share of new nodes first.
    view = situation.view
    return Ladder(sum(pod.unbound for pod in view.pods.values()) - len(view.assumed), add)


def _belongs_to(document: Document, node: str) -> bool:
    body = document.body
    if body["kind"] in ("Node", "CSINode"):
        return identity(document).name == node
    owners = body["metadata"].get("ownerReferences") or ()
    of_daemon_set = body["kind"] == "Pod" and any(x.get("kind") == "DaemonSet" for x in owners)
    per_node = of_daemon_set or body["kind"] == "ResourceSlice"
    return per_node and (body.get("spec") or {}).get("nodeName") == node


def _copy_for(document: Document, node: str) -> Document:
    body = deepcopy(document.body)
    metadata = body["metadata"]
    if body["kind"] in ("Node", "CSINode"):
        metadata |= {"name": node, "labels": (metadata.get("labels") or {}) | {HOSTNAME: node}}
    else:
        metadata["name"] = f"{metadata['name']}-{node}"
        body["spec"]["nodeName"] = node
        if "pool" in body["spec"]:
            body["spec"]["pool"]["name"] += f"-{node}"
    metadata["uid"] = metadata["name"]
    return Document("suggestion", body)
