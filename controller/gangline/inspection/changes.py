"""Changes to manifests that might let a group run. Each is only a guess until it is simulated."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

from gangline.dialects.gang_annotations import MIN_COUNT, TOPOLOGY
from gangline.documents import Document
from gangline.engine.scheduler import Scheduler
from gangline.inspection.obstacles import Obstacles
from gangline.inspection.status import members_of
from gangline.inspection.targets import Target, identity
from gangline.model.groups import Group, GroupKey
from gangline.model.kinds import POD_GROUP
from gangline.model.nodes import Node
from gangline.text import counted, some_of

Body = dict[str, Any]

_HOSTNAME = "kubernetes.io/hostname"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_TEMPLATES = 3
_TAINTS = 4


@dataclass
class Change:
    text: str
    documents: list[Document]


@dataclass
class Ladder:
    """Ever larger changes of one kind. If a step works, all later ones do."""

    steps: int
    step: Callable[[int], Change]


def _once(text: str, documents: list[Document]) -> Ladder:
    return Ladder(1, lambda _: Change(text, documents))


def edited(
    documents: Sequence[Document], chosen: set[Target], edit: Callable[[Body], object]
) -> list[Document]:
    def copy(document: Document) -> Document:
        edit(body := deepcopy(document.body))
        return Document(document.source, body)

    return [copy(each) if identity(each) in chosen else each for each in documents]


class Guesses:
    def __init__(
        self,
        documents: list[Document],
        scheduler: Scheduler,
        root: GroupKey,
        found: Obstacles,
        message: str,
    ) -> None:
        self._documents = documents
        self._scheduler = scheduler
        self._root = root
        self._found = found
        self._message = message
        placed = scheduler.store.cluster.placed
        self._members = [pod for pod in members_of(scheduler, root) if pod.live]
        self._waiting = [pod for pod in self._members if pod.key not in placed]
        groups = scheduler.store.groups
        self._groups = [
            group for key, _ in groups.tree(root) if not key.lone and (group := groups.get(key))
        ]

    def __iter__(self) -> Iterator[Ladder]:
        yield from self._missing_group()
        yield from self._pod_rules()
        yield from self._node_states()
        for group in self._groups[:_TAINTS]:
            yield from self._softer_topology(group)
            yield from self._lower_minimum(group)
        yield from self._higher_priority()
        for template in self._templates():
            yield self._more_nodes(template)

    def _pods(self, edit: Callable[[Body], object]) -> list[Document]:
        chosen = {Target("Pod", pod.namespace, pod.name) for pod in self._waiting}
        return edited(self._documents, chosen, lambda body: edit(body["spec"]))

    def _group(self, group: Group, edit: Callable[[Body], object]) -> list[Document]:
        name = group.key.name.partition("/")[0]
        return edited(self._documents, {Target(group.kind.name, group.key.namespace, name)}, edit)

    def _missing_group(self) -> Iterator[Ladder]:
        root, size = self._root, len(self._members)
        if not self._groups and root.dialect == POD_GROUP.resource:
            body = {
                "apiVersion": POD_GROUP.api_version,
                "kind": POD_GROUP.name,
                "metadata": {"name": root.name, "namespace": root.namespace},
                "spec": {"schedulingPolicy": {"gang": {"minCount": size}}},
            }
            text = f"create PodGroup {root.name} with minCount {size}"
            yield _once(text, [*self._documents, Document("suggestion", body)])

    def _pod_rules(self) -> Iterator[Ladder]:
        pods = self._waiting
        if any(pod.gated for pod in pods):
            yield _once(
                "lift the scheduling gates", self._pods(lambda x: x.pop("schedulingGates", 0))
            )
        if any(pod.shape.node_labels for pod in pods):
            yield _once("drop the nodeSelector", self._pods(lambda x: x.pop("nodeSelector", 0)))
        if any(rule.required for pod in pods for rule in pod.peers.spread):
            edit = self._pods(lambda x: x.pop("topologySpreadConstraints", 0))
            yield _once("make the topology spread ScheduleAnyway", edit)
        for field, present in (
            ("nodeAffinity", any(pod.shape.node_affinity for pod in pods)),
            ("podAffinity", any(pod.peers.affinity for pod in pods)),
            ("podAntiAffinity", any(pod.peers.anti_affinity for pod in pods)),
        ):

            def soften(spec: Body, field: str = field) -> None:
                ((spec.get("affinity") or {}).get(field) or {}).pop(_REQUIRED, None)

            if present:
                yield _once(f"make the {field} preferred", self._pods(soften))

    def _node_states(self) -> Iterator[Ladder]:
        nodes = self._scheduler.store.cluster.nodes
        blocking = {
            taint.key
            for taint in nodes.taints
            if taint.effect != "PreferNoSchedule"
            and not taint.key.startswith("node.kubernetes.io/")
            if not all(
                taint.tolerated_by(shape.tolerations) for shape in {x.shape for x in self._waiting}
            )
        }
        keys = sorted(blocking)[:_TAINTS]
        for chosen in [*([key] for key in keys), *([keys] if len(keys) > 1 else [])]:
            edit = self._pods(partial(_tolerate, chosen))
            yield _once(f"add a toleration for {' and '.join(chosen)}", edit)
        cordoned = sorted(nodes.names[row] for row in nodes.cordoned.nonzero()[0])

        def uncordon(count: int) -> Change:
            def edit(body: Body) -> None:
                taints = [
                    x
                    for x in body["spec"].get("taints") or ()
                    if not x["key"].endswith("/unschedulable")
                ]
                body["spec"] |= {"unschedulable": False, "taints": taints}

            names = cordoned[: count + 1]
            text = f"uncordon {some_of(names)}"
            return Change(
                text, edited(self._documents, {Target("Node", "", name) for name in names}, edit)
            )

        yield Ladder(len(cordoned), uncordon)

    def _softer_topology(self, group: Group) -> Iterator[Ladder]:
        required = [index for index, level in enumerate(group.topology) if level.required][::-1]

        def soften(count: int) -> Change:
            soft = required[: count + 1]
            levels = [(x.key, x.required and i not in soft) for i, x in enumerate(group.topology)]

            def edit(body: Body) -> None:
                if group.kind.name.endswith("PodGroup"):
                    written = [
                        {"key": k, "mode": "Required" if hard else "Preferred"}
                        for k, hard in levels
                    ]
                    body["spec"]["schedulingConstraints"] = {"topology": written}
                else:
                    _annotate(
                        body,
                        TOPOLOGY,
                        ",".join(k if hard else f"{k}:preferred" for k, hard in levels),
                    )

            keys = " and ".join(group.topology[index].key for index in soft)
            return Change(f"make {keys} Preferred in {group}", self._group(group, edit))

        # The native API has no preferred levels.
        yield Ladder(0 if group.priority_admitted else len(required), soften)

    def _lower_minimum(self, group: Group) -> Iterator[Ladder]:
        def lower(by: int) -> Change:
            minimum = (group.minimum or 0) - by - 1

            def edit(body: Body) -> None:
                spec = body["spec"]
                templates = (
                    x for x in spec.get("podGroups", ()) if group.key.name.endswith(f"/{x['name']}")
                )
                if policy := spec.get("schedulingPolicy") or next(
                    (x["policy"] for x in templates), None
                ):
                    policy["gang"] = {"minGroupCount" if group.composite else "minCount": minimum}
                elif "minMember" in spec:
                    spec["minMember"] = minimum
                else:
                    _annotate(body, MIN_COUNT, str(minimum))

            return Change(f"lower the minimum of {group} to {minimum}", self._group(group, edit))

        yield Ladder(max(0, (group.minimum or 0) - 1), lower)

    def _higher_priority(self) -> Iterator[Ladder]:
        own = min(pod.priority for pod in self._members)
        levels = sorted(
            {each.priority + 1 for each in self._found.holders if own <= each.priority < 10**9}
        )

        def raise_to(index: int) -> Change:
            chosen = {Target("Pod", pod.namespace, pod.name) for pod in self._members}
            chosen |= {
                Target(x.kind.name, x.key.namespace, x.key.name)
                for x in self._groups
                if x.priority is not None
            }
            documents = edited(
                self._documents, chosen, lambda body: body["spec"].update(priority=levels[index])
            )
            return Change(f"give its pods a priority of at least {levels[index]}", documents)

        yield Ladder(len(levels), raise_to)

    def _templates(self) -> list[Node]:
        """Nodes worth having more of: of the nearest domain first, and one of each size."""
        nodes = self._scheduler.store.cluster.nodes
        usable = [node for name in self._found.usable if (node := nodes.get(nodes.row(name) or 0))]
        keys = {level.key for group in self._groups for level in group.topology}
        sliced = {
            (each.body.get("spec") or {}).get("nodeName")
            for each in self._documents
            if each.body["kind"] == "ResourceSlice" and (each.body.get("spec") or {}).get("devices")
        }

        def promise(node: Node) -> tuple[int, int, str]:
            nearest = sum(
                f"{key}={node.labels.get(key)}" in self._message.replace(",", " ").split()
                for key in keys
            )
            return -nearest, -node.allocatable.get(self._found.scarce, 0), node.name

        sizes: dict[object, Node] = {}
        for node in sorted(usable, key=promise):
            sizes.setdefault((*sorted(node.allocatable.items()), node.name in sliced), node)
        return list(sizes.values())[:_TEMPLATES]

    def _more_nodes(self, template: Node) -> Ladder:
        # A new node gets the devices and the DaemonSet pods that its model has.
        parts = [each for each in self._documents if _belongs_to(each, template.name)]
        keys = sorted(
            {level.key for group in self._groups for level in group.topology}
            & template.labels.keys()
        )
        where = "".join(f" in {key}={template.labels[key]}" for key in keys if key != _HOSTNAME)

        def add(index: int) -> Change:
            names = [f"{template.name}-new-{number}" for number in range(index + 1)]
            copies = [_copy_for(part, name) for name in names for part in parts]
            return Change(
                f"add {counted(len(names), 'node')} like {template.name}{where}",
                self._documents + copies,
            )

        # Groups that are ahead in the queue take their share of new nodes first.
        store = self._scheduler.store
        return Ladder(len(store.arrivals) - len(store.assumed), add)


def _tolerate(keys: list[str], spec: Body) -> None:
    added = [{"key": key, "operator": "Exists"} for key in keys]
    spec["tolerations"] = [*(spec.get("tolerations") or ()), *added]


def _annotate(body: Body, name: str, value: str) -> None:
    body["metadata"]["annotations"] = (body["metadata"].get("annotations") or {}) | {name: value}


def _belongs_to(document: Document, node: str) -> bool:
    body = document.body
    if body["kind"] in ("Node", "CSINode"):
        return identity(document).name == node
    owners = (body.get("metadata") or {}).get("ownerReferences") or ()
    per_node = body["kind"] == "ResourceSlice" or any(x.get("kind") == "DaemonSet" for x in owners)
    return per_node and (body.get("spec") or {}).get("nodeName") == node


def _copy_for(document: Document, node: str) -> Document:
    body = deepcopy(document.body)
    metadata = body["metadata"]
    if body["kind"] in ("Node", "CSINode"):
        metadata |= {"name": node, "labels": (metadata.get("labels") or {}) | {_HOSTNAME: node}}
    else:
        metadata["name"] = f"{metadata['name']}-{node}"
        body["spec"]["nodeName"] = node
        if "pool" in body["spec"]:
            body["spec"]["pool"]["name"] += f"-{node}"
    metadata["uid"] = metadata["name"]
    return Document("suggestion", body)
