"""The ways in which a pod names its group."""

from gangline.dialects.pod_wire import PodSpec
from gangline.dialects.wire import Metadata
from gangline.model.groups import GroupKey
from gangline.model.kinds import POD_GROUP

GROUP_LABEL = "gangline.dev/pod-group"

OWN = POD_GROUP.resource
NATIVE = "podgroups.scheduling.k8s.io"
NATIVE_WORKLOAD = "workloads.scheduling.k8s.io"
COSCHEDULING = "podgroups.scheduling.x-k8s.io"
VOLCANO = "podgroups.scheduling.volcano.sh"


def group_links(spec: PodSpec, metadata: Metadata) -> tuple[GroupKey, ...]:
    """The groups that the pod could belong to, best match first.

    Other projects' links count too: their pods must wait for a group, and not start one by one.
    """
    labels, annotations = metadata.labels, metadata.annotations
    links: list[tuple[str, str]] = []
    if spec.scheduling_group and (name := spec.scheduling_group.pod_group_name):
        links += [(NATIVE, name), (OWN, name)]
    if name := labels.get(GROUP_LABEL) or annotations.get(GROUP_LABEL, ""):
        links.append((OWN, name))
    if links:
        return tuple(GroupKey(dialect, metadata.namespace, name) for dialect, name in links)
    if ref := spec.workload_ref:
        name = "/".join(filter(None, (ref.name, ref.pod_group, ref.pod_group_replica_key)))
        links.append((NATIVE_WORKLOAD, name))
    if name := labels.get("scheduling.x-k8s.io/pod-group", ""):
        links.append((COSCHEDULING, name))
    if name := annotations.get("scheduling.k8s.io/group-name", ""):
        links.append((VOLCANO, name))
    return tuple(GroupKey(dialect, metadata.namespace, name) for dialect, name in links)
