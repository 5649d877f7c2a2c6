"""JobSets, LeaderWorkerSets and StatefulSets, read as the groups they imply."""

from typing import Any

from msgspec import field
from msgspec.structs import replace

from gangline.dialects.gang_annotations import annotated
from gangline.dialects.implied_groups import dissolved, mirrored
from gangline.dialects.jobs import DEFAULT_SCHEDULER, JobSpec, PodTemplate
from gangline.dialects.pod_wire import Present
from gangline.dialects.podgroups import bare_group, group_reader
from gangline.dialects.suspensions import with_suspension
from gangline.dialects.wire import Metadata, Reader, Wire
from gangline.model.groups import Group
from gangline.model.kinds import JOB_SET, LEADER_WORKER_SET, STATEFUL_SET, Kind

# Exclusive placement creates the other pods only after the first one has its node.
_JOB_SET_EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
_JOB_SET_BY_SELECTOR = "alpha.jobset.sigs.k8s.io/node-selector"
_LWS_EXCLUSIVE = "leaderworkerset.sigs.k8s.io/exclusive-topology"


class _JobTemplate(Wire):
    metadata: Metadata = field(default_factory=Metadata)
    spec: JobSpec = field(default_factory=JobSpec)


class _ReplicatedJob(Wire):
    name: str
    template: _JobTemplate
    replicas: int = 1
    depends_on: tuple[Present, ...] = ()


class _StartupPolicy(Wire):
    startup_policy_order: str = ""


class _JobSetSpec(Wire):
    replicated_jobs: tuple[_ReplicatedJob, ...] = ()
    startup_policy: _StartupPolicy = field(default_factory=_StartupPolicy)
    suspend: bool = False
    managed_by: str = ""


class _JobSetPart(Wire):
    name: str = ""
    succeeded: int = 0


class _JobSetStatus(Wire):
    terminal_state: str = ""
    replicated_jobs_status: tuple[_JobSetPart, ...] = ()


class _JobSet(Wire):
    metadata: Metadata
    spec: _JobSetSpec
    status: _JobSetStatus = field(default_factory=_JobSetStatus)


class _Replica(Wire):
    size: int = 1
    leader_template: PodTemplate | None = None
    worker_template: PodTemplate = field(default_factory=PodTemplate)


class _LeaderWorkerSpec(Wire):
    leader_worker_template: _Replica
    startup_policy: str = ""


class _LeaderWorkerSet(Wire):
    metadata: Metadata
    spec: _LeaderWorkerSpec


class _StatefulSetSpec(Wire):
    replicas: int = 1
    pod_management_policy: str = "OrderedReady"

    @property
    def holds_pods_back(self) -> bool:
        return self.replicas > 1 and self.pod_management_policy != "Parallel"


class _StatefulSet(Wire):
    metadata: Metadata
    spec: _StatefulSetSpec = field(default_factory=_StatefulSetSpec)


def _read_job_set(kind: Kind, job_set: _JobSet) -> tuple[Group, ...]:
    metadata, spec = job_set.metadata, job_set.spec
    succeeded = {each.name: each.succeeded for each in job_set.status.replicated_jobs_status}
    in_order = spec.startup_policy.startup_policy_order == "InOrder"
    parts: dict[str, list[_ReplicatedJob]] = {}
    groups = []
    schedulers = (each.template.spec.template.scheduler for each in spec.replicated_jobs)
    chosen = next((each for each in schedulers if each != DEFAULT_SCHEDULER), DEFAULT_SCHEDULER)
    for job in spec.replicated_jobs:
        pods = job.template.spec.template
        annotations = metadata.annotations | job.template.metadata.annotations
        follows_a_pod = (
            _JOB_SET_EXCLUSIVE in annotations and _JOB_SET_BY_SELECTOR not in annotations
        )
        if follows_a_pod or pods.names_a_group:
            groups.append(dissolved(bare_group(kind, metadata, job.name)))
        else:
            alone = in_order or job.depends_on or pods.scheduler != chosen
            parts.setdefault(job.name if alone else "", []).append(job)
    for part, jobs in parts.items():
        size = max(1, sum(job.replicas * job.template.spec.at_once for job in jobs))
        group = replace(
            bare_group(kind, metadata, part),
            minimum=size,
            finished=sum(succeeded.get(job.name, 0) * job.template.spec.at_once for job in jobs),
            scheduler=jobs[0].template.spec.template.scheduler,
        )
        over = bool(job_set.status.terminal_state)
        asked = filter(None, (job.template.spec.scheduling for job in jobs))
        if any(each.scheduling_constraints.topology or each.resource_claims for each in asked):
            group = replace(group, unsupported="constraints or claims in a Job's spec.scheduling")
        groups.append(mirrored(annotated(group, True, size), metadata, over))
    return tuple(with_suspension(x, metadata, spec.suspend, spec.managed_by) for x in groups)


def _read_leader_worker_set(kind: Kind, wire: _LeaderWorkerSet) -> tuple[Group, ...]:
    metadata, replica = wire.metadata, wire.spec.leader_worker_template
    leader, worker = replica.leader_template or replica.worker_template, replica.worker_template
    leader_first = (
        wire.spec.startup_policy == "LeaderReady" or _LWS_EXCLUSIVE in metadata.annotations
    )
    sizes = {"": replica.size}
    apart = leader.scheduler != worker.scheduler or leader.names_a_group or worker.names_a_group
    if leader_first or apart:
        sizes = {"leader": 1, "workers": replica.size - 1}
    return tuple(
        annotated(replace(bare_group(kind, metadata, part), minimum=size), True, size)
        for part, size in sizes.items()
        if size > 0
    )


SET_READERS: tuple[Reader[Any], ...] = (
    group_reader(JOB_SET, _JobSet, _read_job_set),
    group_reader(LEADER_WORKER_SET, _LeaderWorkerSet, _read_leader_worker_set),
    Reader(STATEFUL_SET, _StatefulSet, lambda wire: wire.spec.holds_pods_back),
)
