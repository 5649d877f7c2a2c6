"""The ways in which a pod names its group."""

from collections.abc import Mapping

from gangline.dialects.marks import KUEUE_COUNT, KUEUE_GROUP, MIN_MEMBER
from gangline.dialects.pod_wire import PodLinks
from gangline.dialects.wire import Metadata, OwnerReference
from gangline.model.groups import DECLARED, GroupKey
from gangline.model.kinds import JOB, POD_GROUP, REPLICA_SET, STATEFUL_SET

GROUP_LABEL = "gangline.dev/pod-group"
COSCHEDULING_LABEL = "scheduling.x-k8s.io/pod-group"
VOLCANO_ANNOTATION = "scheduling.k8s.io/group-name"
VOLCANO_OWN_ANNOTATION = "scheduling.volcano.sh/group-name"
KAI_ANNOTATION = "pod-group-name"
LINK_KEYS = (
    GROUP_LABEL,
    COSCHEDULING_LABEL,
    VOLCANO_ANNOTATION,
    VOLCANO_OWN_ANNOTATION,
    KAI_ANNOTATION,
)
"""Every label and annotation by which a pod can name a group."""
JOB_SET_EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
_POD_MAKERS = {kind.name: kind for kind in (JOB, STATEFUL_SET, REPLICA_SET)}

OWN = POD_GROUP.resource
NATIVE = "podgroups.scheduling.k8s.io"
NATIVE_WORKLOAD = "workloads.scheduling.k8s.io"
COSCHEDULING = "podgroups.scheduling.x-k8s.io"
VOLCANO = "podgroups.scheduling.volcano.sh"
KAI = "podgroups.scheduling.run.ai"
JOB_SET = "jobsets.jobset.x-k8s.io"
LEADER_WORKER_SET = "leaderworkersets.leaderworkerset.x-k8s.io"

_JOB_SET = "jobset.sigs.k8s.io"
_LWS = "leaderworkerset.sigs.k8s.io"
_NO_LINKS = PodLinks()


def group_links(spec: PodLinks, metadata: Metadata) -> tuple[GroupKey, ...]:
    """The groups that the pod could belong to. It joins the first that exists, or waits."""
    return stated_links(spec, metadata) or set_links(metadata) or _links_by_owner(metadata)


def other_links(spec: PodLinks, metadata: Metadata) -> tuple[GroupKey, ...]:
    """What a pod that names a group would belong to, had no controller made that group for it."""
    native = spec.scheduling_group and spec.scheduling_group.pod_group_name
    named = stated_links(_NO_LINKS, metadata) if native else ()
    return named + (set_links(metadata) or _links_by_owner(metadata))


def declared_minimum(metadata: Metadata) -> int:
    """Raises `ValueError`."""
    for key in (KUEUE_COUNT, *MIN_MEMBER):
        if (text := metadata.annotations.get(key)) is not None:
            if not (text.isdecimal() and len(text) < 10 and int(text)):
                raise ValueError(f"annotation {key}: {text[:40]!r} is not a positive number")
            return int(text)
    raise ValueError(f"annotation {KUEUE_COUNT}: is required")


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
    if name := labels.get(COSCHEDULING_LABEL, ""):
        links.append(GroupKey(COSCHEDULING, namespace, name))
    if name := annotations.get(VOLCANO_ANNOTATION) or annotations.get(VOLCANO_OWN_ANNOTATION, ""):
        links.append(GroupKey(VOLCANO, namespace, name))
    if name := annotations.get(KAI_ANNOTATION, ""):
        links.append(GroupKey(KAI, namespace, name))
    return tuple(links)


def part_of_job_set(metadata: Metadata) -> str:
    return metadata.labels.get(f"{_JOB_SET}/jobset-name", "")


def set_links(metadata: Metadata) -> tuple[GroupKey, ...]:
    labels, namespace = metadata.labels, metadata.namespace
    # The part's key comes first, because a part that must start alone has its own group.
    if name := part_of_job_set(metadata):
        part = labels.get(f"{_JOB_SET}/replicatedjob-name", "")
        # With exclusive placement, each of its Jobs is a gang.
        job = labels.get(f"{_JOB_SET}/job-index", "") if is_exclusive(metadata.annotations) else ""
        whole = GroupKey(JOB_SET, namespace, name)
        return GroupKey(JOB_SET, namespace, f"{name}/{part}", job), whole
    if (name := labels.get(f"{_LWS}/name", "")) and (replica := labels.get(f"{_LWS}/group-index")):
        part = "leader" if labels.get(f"{_LWS}/worker-index") == "0" else "workers"
        names = (f"{name}/{part}", name)
        return tuple(GroupKey(LEADER_WORKER_SET, namespace, each, replica) for each in names)
    return ()


def is_exclusive(annotations: Mapping[str, str]) -> bool:
    """Then JobSet creates a Job's other pods only after the first one has its node."""
    return JOB_SET_EXCLUSIVE in annotations and f"alpha.{_JOB_SET}/node-selector" not in annotations


def owner_key(owner: OwnerReference, namespace: str) -> GroupKey | None:
    """For the kinds that make pods themselves, and can be gangs."""
    kind = _POD_MAKERS.get(owner.kind)
    if kind is None or owner.api_version not in ("", kind.api_version):
        return None
    return GroupKey(kind.resource, namespace, owner.name, owner.uid)


def _links_by_owner(metadata: Metadata) -> tuple[GroupKey, ...]:
    namespace, annotations = metadata.namespace, metadata.annotations
    # Kueue admits a StatefulSet by its first pod, because the others come one by one.
    early = annotations.get("kueue.x-k8s.io/pod-group-fast-admission") == "true"
    if (name := annotations.get(KUEUE_GROUP) or metadata.labels.get(KUEUE_GROUP)) and not early:
        return (GroupKey(DECLARED, namespace, name),)
    for owner in (each for each in metadata.owner_references if each.controller):
        links = [key] if (key := owner_key(owner, namespace)) else []
        if owner.kind != JOB.name and not annotations.keys().isdisjoint(MIN_MEMBER):
            links.append(GroupKey(DECLARED, namespace, owner.name, owner.uid))
        return tuple(links)
    return ()
