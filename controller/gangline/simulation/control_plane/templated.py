"""The pods of kinds whose controllers only copy templates, from one table of where those are."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from gangline.dialects.links import LINK_KEYS, VOLCANO_ANNOTATION
from gangline.documents import Document
from gangline.documents.fields import Fields, kind_of
from gangline.simulation.control_plane.objects import (
    CRON_JOB,
    DEPLOYMENT,
    JOB,
    POD,
    REPLICA_SET,
    GroupKind,
    Identity,
    controller_of,
)
from gangline.simulation.control_plane.owners import (
    Offspring,
    count_or_one,
    has_condition,
    is_suspended,
    is_terminating,
    marked,
)

_VOLCANO_GROUP = ("scheduling.volcano.sh", "PodGroup")
_RAY_GANG_LABELS = (
    "ray.io/gang-scheduling-enabled",
    "ray.io/scheduler-name",
    "volcano.sh/queue-name",
)


class Layout(NamedTuple):
    """Each place is a path under `spec`, to mappings with a `template` and its `replicas`."""

    places: tuple[str, ...]
    """A `*` stands for every key, and `[]` for every item."""
    role_label: str = ""
    gang_policy: str | None = None
    """The path to `minAvailable` and its like, if its operator makes a gang of it."""


class _Role(NamedTuple):
    name: str
    holder: Fields
    pods: int


def _kubeflow(field: str) -> Layout:
    return Layout(
        (f"{field}.*",), "training.kubeflow.org/replica-type", "runPolicy.schedulingPolicy"
    )


def _ray(cluster: str) -> Layout:
    return Layout((f"{cluster}headGroupSpec", f"{cluster}workerGroupSpecs.[]"), "ray.io/node-type")


LAYOUTS: dict[GroupKind, Layout] = {
    REPLICA_SET: Layout(("",)),
    ("", "ReplicationController"): Layout(("",)),
    ("batch.volcano.sh", "Job"): Layout(("tasks.[]",), "volcano.sh/task-spec", ""),
    ("kubeflow.org", "PyTorchJob"): _kubeflow("pytorchReplicaSpecs"),
    ("kubeflow.org", "TFJob"): _kubeflow("tfReplicaSpecs"),
    ("kubeflow.org", "XGBoostJob"): _kubeflow("xgbReplicaSpecs"),
    ("kubeflow.org", "PaddleJob"): _kubeflow("paddleReplicaSpecs"),
    ("kubeflow.org", "JAXJob"): _kubeflow("jaxReplicaSpecs"),
    ("kubeflow.org", "MXJob"): _kubeflow("mxReplicaSpecs"),
    ("kubeflow.org", "MPIJob"): _kubeflow("mpiReplicaSpecs"),
    ("ray.io", "RayCluster"): _ray(""),
    ("ray.io", "RayJob"): _ray("rayClusterSpec."),
    ("ray.io", "RayService"): _ray("rayClusterConfig."),
}
TEMPLATED = (DEPLOYMENT, CRON_JOB, *LAYOUTS)
_CHILDREN = (POD, JOB, *LAYOUTS)


def make_templated(offspring: Offspring) -> None:
    """An object that has pods or children in the input is left as it is."""
    objects = offspring.objects
    if not any(objects.of_kind(kind) for kind in TEMPLATED):
        return
    acted = {
        (Identity.of(each).namespace, owner.text("kind"), owner.text("name"))
        for each in objects.documents()
        if kind_of(each) in _CHILDREN and (owner := controller_of(each))
    }
    # A Deployment's pods may come without their ReplicaSet, which is named after it.
    acted |= {
        (x, "Deployment", name.rpartition("-")[0])
        for x, kind, name in acted
        if kind == "ReplicaSet" and not objects.get(REPLICA_SET, x, name)
    }

    def due(kind: GroupKind) -> Iterator[Document]:
        for document in list(objects.of_kind(kind)):
            _, namespace, name = Identity.of(document)
            idle = is_terminating(document) or why_idle(document)
            if not (idle or (namespace, kind[1], name) in acted):
                yield document

    for document in due(DEPLOYMENT):
        spec = Fields(document).mapping("spec").values
        _make_child(document, "apps/v1", REPLICA_SET, Fields(document), spec, offspring)
    for document in due(CRON_JOB):
        template = Fields(document).mapping("spec").required_mapping("jobTemplate")
        _make_child(document, "batch/v1", JOB, template, template.mapping("spec").values, offspring)
    for kind, layout in LAYOUTS.items():
        for document in due(kind):
            # A cluster keeps old ReplicaSets, and a dump may be of only some nodes' pods.
            if not (kind == REPLICA_SET and objects.is_from_cluster(document)):
                _make_pods(document, layout, offspring)


def why_idle(document: Document) -> str:
    spec = Fields(document).mapping("spec")
    if is_suspended(document) or spec.mapping("rayClusterSpec").flag("suspend"):
        return "it is suspended"
    if kind_of(document)[0] != "kubeflow.org":
        return ""
    if has_condition(document, "Succeeded", "Failed"):
        return "it has ended"
    manager = spec.mapping("runPolicy").text("managedBy")
    return f"it is managed by {manager}" if manager and "kubeflow.org/" not in manager else ""


def pods_not_made(document: Document, layout: Layout) -> str:
    """Which of the templates of an object that is not idle give no pods, and why."""
    spec = Fields(document).mapping("spec")
    holders = [x for place in layout.places for _, x in _at(spec, place) if x.has("template")]
    if spec.has("submitterPodTemplate"):
        return "the pod of its submitter is not simulated"
    if paused := next((x for x in holders if x.has("groupName") and x.flag("suspend")), None):
        return f"its worker group {paused.text('groupName')} is suspended"
    place = layout.places[0].removesuffix(".*").removesuffix(".[]")
    return "" if holders else f"it has no pod template in spec.{place}".removesuffix(".")


def _make_child(
    owner: Document, version: str, kind: GroupKind, like: Fields, spec: Any, offspring: Offspring
) -> None:
    _, namespace, name = Identity.of(owner)
    body = {"apiVersion": version, "kind": kind[1], "metadata": marked(like, {}, {}), "spec": spec}
    offspring.make(owner, offspring.objects.free_name(kind, namespace, name), body)


def _make_pods(owner: Document, layout: Layout, offspring: Offspring) -> None:
    _, namespace, name = Identity.of(owner)
    spec = Fields(owner).mapping("spec")
    found = (each for place in layout.places for each in _at(spec, place))
    roles = [_Role(key, x, _count(key, x, offspring)) for key, x in found if x.has("template")]
    link = _make_group(owner, layout, roles, offspring)
    for role in roles:
        template, role_name = role.holder.mapping("template"), _role_name(role)
        kind = {"headGroupSpec": "head", "workerGroupSpecs": "worker"}.get(role.name, role_name)
        labels = {layout.role_label: kind} if layout.role_label else {}
        notes = link | ({"volcano.sh/task-spec": role_name} if link else {})
        if numa := role.holder.text("topologyPolicy"):
            notes["volcano.sh/numa-topology-policy"] = numa
        body = {"apiVersion": "v1", "kind": "Pod", "metadata": marked(template, labels, notes)}
        # Only Volcano's Job has this field.
        scheduler = {"schedulerName": chosen} if (chosen := spec.text("schedulerName")) else {}
        body["spec"] = scheduler | template.required_mapping("spec").values
        prefix = f"{name}-{role_name}" if role_name else name
        for index in range(role.pods):
            offspring.make(
                owner, offspring.objects.free_name(POD, namespace, f"{prefix}-{index}"), body
            )


def _at(fields: Fields, path: str, name: str = "") -> Iterator[tuple[str, Fields]]:
    step, _, rest = path.partition(".")
    if not step:
        yield name, fields
    elif rest == "[]":
        yield from ((step, each) for each in fields.mappings(step))
    else:
        for key in list(fields.values) if step == "*" else [step]:
            yield from _at(fields.mapping(key), rest, key)


def _role_name(role: _Role) -> str:
    given = role.holder.text("name") or role.holder.text("groupName")
    return (given or role.name.removesuffix("GroupSpec")).lower()


def _count(place: str, holder: Fields, offspring: Offspring) -> int:
    if place != "workerGroupSpecs":
        return offspring.counted(count_or_one(holder, "replicas"), holder)
    wanted = max(holder.count("replicas") or 0, holder.count("minReplicas") or 0)
    replicas = min(wanted, wanted if (most := holder.count("maxReplicas")) is None else most)
    hosts = 0 if holder.flag("suspend") else count_or_one(holder, "numOfHosts")
    return offspring.counted(replicas * hosts, holder)


def _make_group(
    owner: Document, layout: Layout, roles: list[_Role], offspring: Offspring
) -> dict[str, str]:
    """It is made as Volcano's, which can say all that the others can. Returns the pods' link."""
    _, namespace, name = Identity.of(owner)
    labels = Fields(owner).mapping("metadata").texts("labels")
    is_gang = layout.gang_policy is not None or any(
        labels.get(key, "false") != "false" for key in _RAY_GANG_LABELS
    )
    if not (is_gang and roles) or any(_names_a_group(x.holder.mapping("template")) for x in roles):
        return {}
    _, policy = next(_at(Fields(owner).mapping("spec"), layout.gang_policy or ""))
    least = {_role_name(x): x.holder.count("minAvailable") for x in roles}
    needed = 0
    for role in roles:
        stated = least[_role_name(role)]
        needed += role.pods if stated is None else stated
    spec = {
        "minMember": policy.count("minAvailable") or needed,
        "minTaskMember": {role: count for role, count in least.items() if count},
        "queue": policy.text("queue") or labels.get("volcano.sh/queue-name", ""),
        "priorityClassName": policy.text("priorityClassName") or policy.text("priorityClass"),
        "networkTopology": policy.values.get("networkTopology"),
        "subGroupPolicy": [
            x.holder.values["partitionPolicy"] for x in roles if x.holder.has("partitionPolicy")
        ],
    }
    body: dict[str, Any] = {"apiVersion": f"{_VOLCANO_GROUP[0]}/v1beta1", "kind": "PodGroup"}
    body["metadata"] = {"annotations": Fields(owner).mapping("metadata").texts("annotations")}
    free = offspring.objects.free_name(_VOLCANO_GROUP, namespace, name)
    offspring.make(owner, free, body | {"spec": spec}, owned=False)
    return {VOLCANO_ANNOTATION: free}


def _names_a_group(template: Fields) -> bool:
    metadata, spec = template.mapping("metadata"), template.mapping("spec")
    marks = metadata.texts("labels") | metadata.texts("annotations")
    has_field = spec.has("schedulingGroup") or spec.has("workloadRef")
    return has_field or any(key in marks for key in LINK_KEYS)
