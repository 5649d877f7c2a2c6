"""The ways in which a pod names its group."""

from gangline.dialects.pod_wire import PodLinks
from gangline.dialects.wire import Metadata
from gangline.model.groups import GroupKey
from gangline.model.kinds import JOB, POD_GROUP

GROUP_LABEL = "gangline.dev/pod-group"
_COSCHEDULING_LABEL = "scheduling.x-k8s.io/pod-group"
_VOLCANO_ANNOTATION = "scheduling.k8s.io/group-name"

OWN = POD_GROUP.resource
NATIVE = "podgroups.scheduling.k8s.io"
NATIVE_WORKLOAD = "workloads.scheduling.k8s.io"
COSCHEDULING = "podgroups.scheduling.x-k8s.io"
VOLCANO = "podgroups.scheduling.volcano.sh"
JOB_SET = "jobsets.jobset.x-k8s.io"
LEADER_WORKER_SET = "leaderworkersets.leaderworkerset.x-k8s.io"

_JOB_SET = "jobset.sigs.k8s.io"
_LWS = "leaderworkerset.sigs.k8s.io"


def group_links(spec: PodLinks, metadata: Metadata) -> tuple[GroupKey, ...]:
    """The groups that the pod could belong to. It joins the first that exists, or waits."""
    return stated_links(spec, metadata) or _links_by_owner(metadata)


def stated_links(spec: PodLinks, metadata: Metadata) -> tuple[GroupKey, ...]:
    labels, annotations, namespace = metadata.labels, metadata.annotations, metadata.namespace
    links = []
    if spec.scheduling_group and (name := spec.scheduling_group.pod_group_name):
        links += [GroupKey(NATIVE, namespace, name), GroupKey(OWN, namespace, name)]
    if name := labels.get(GROUP_LABEL) or annotations.get(GROUP_LABEL, ""):
        links.append(GroupKey(OWN, namespace, name))
    if links:
        return tuple(dict.fromkeys(links))
    if ref := spec.workload_ref:
        name = f"{ref.name}/{ref.pod_group}"
        return (GroupKey(NATIVE_WORKLOAD, namespace, name, ref.pod_group_replica_key),)
    if name := labels.get(_COSCHEDULING_LABEL, ""):
        links.append(GroupKey(COSCHEDULING, namespace, name))
    if name := annotations.get(_VOLCANO_ANNOTATION, ""):
        links.append(GroupKey(VOLCANO, namespace, name))
    return tuple(links)


def part_of_job_set(metadata: Metadata) -> str:
    return metadata.labels.get(f"{_JOB_SET}/jobset-name", "")


def _links_by_owner(metadata: Metadata) -> tuple[GroupKey, ...]:
    labels, namespace = metadata.labels, metadata.namespace
    # The part's key comes first, because a part that must start alone has its own group.
    if name := part_of_job_set(metadata):
        part = labels.get(f"{_JOB_SET}/replicatedjob-name", "")
        return tuple(GroupKey(JOB_SET, namespace, each) for each in (f"{name}/{part}", name))
    if (name := labels.get(f"{_LWS}/name", "")) and (replica := labels.get(f"{_LWS}/group-index")):
        part = "leader" if labels.get(f"{_LWS}/worker-index") == "0" else "workers"
        names = (f"{name}/{part}", name)
        return tuple(GroupKey(LEADER_WORKER_SET, namespace, each, replica) for each in names)
    for owner in metadata.owner_references:
        if (
            owner.controller
            and owner.kind == JOB.name
            and owner.api_version in ("", JOB.api_version)
        ):
            return (GroupKey(JOB.resource, namespace, owner.name, owner.uid),)
    return ()
