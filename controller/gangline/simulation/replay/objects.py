"""The nodes, groups and pods of a replay. They skip the wire formats, which would cost the most."""

from collections.abc import Mapping
from functools import cache

from gangline.model.attempts import MOVABLE
from gangline.model.groups import Group, GroupKey, TopologyLevel
from gangline.model.kinds import POD_GROUP
from gangline.model.nodes import Node, Toleration
from gangline.model.pods import Owner, Pod, Shape
from gangline.model.queues import QUEUE_LABEL
from gangline.model.selectors import NodeSelector
from gangline.simulation.replay.job import Job

GPU = "nvidia.com/gpu"

NAMESPACE = "gangline-replay"
# Clusters that taint their GPU nodes add this toleration on admission.
TOLERATIONS = (Toleration(GPU, "Exists"),)
_KUBELET_MAX_PODS = 110


def uniform_nodes(count: int, gpus: int) -> list[Node]:
    names = (f"replay-node-{number:0{len(str(count))}}" for number in range(count))
    allocatable = {GPU: gpus, "pods": max(gpus, _KUBELET_MAX_PODS)}
    return [Node(name, {"kubernetes.io/hostname": name}, {}, allocatable) for name in names]


def group_of(
    job: Job, number: int, namespace: str, movable: bool, topology: tuple[TopologyLevel, ...]
) -> Group:
    """It is named by its number, because the history's names may repeat and may be any text."""
    name = f"job-{number}"
    return Group(
        key=GroupKey(POD_GROUP.resource, namespace, name),
        kind=POD_GROUP,
        uid=name,
        created=job.submit_seconds,
        minimum=sum(part.pods for part in job.parts),
        topology=topology,
        evicted_whole=True,
        labels={QUEUE_LABEL: job.queue} if namespace != NAMESPACE else {},
        annotations={MOVABLE: "true"} if movable else {},
    )


def pods_of(
    job: Job, group: Group, attempt: int, scheduler: str, models: Mapping[str, NodeSelector]
) -> list[Pod]:
    """`models` selects the nodes of each GPU model that is heeded."""
    shapes = []
    for part in job.parts:
        shapes += [_shape(part.gpus_per_pod, models.get(part.gpu_model))] * part.pods
    names = (f"{group.key.name}-{attempt}-{rank}" for rank in range(len(shapes)))
    owner = Owner("History", group.key.name, group.uid)
    return [
        Pod(
            key=f"{group.key.namespace}/{name}",
            namespace=group.key.namespace,
            name=name,
            uid=name,
            version="",
            created=job.submit_seconds,
            labels={},
            annotations={},
            shape=shape,
            owner=owner,
            scheduler=scheduler,
            priority=job.priority,
            groups=(group.key,),
            time_limit=job.time_limit_seconds,
        )
        for name, shape in zip(names, shapes, strict=True)
    ]


@cache
def _shape(gpus: int, nodes: NodeSelector | None) -> Shape:
    if not gpus:
        return Shape((("pods", 1),))
    return Shape(((GPU, gpus), ("pods", 1)), node_affinity=nodes, tolerations=TOLERATIONS)
