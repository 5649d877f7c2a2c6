"""JobSets, LeaderWorkerSets, StatefulSets and ReplicaSets, read as the groups they imply."""

from typing import Any

import msgspec
from msgspec import field
from msgspec.structs import replace

from gangline.dialects.gang_annotations import GANG, annotated, asks_for_a_gang, requires_topology
from gangline.dialects.implied_groups import dissolved, mirrored
from gangline.dialects.jobs import JobSpec, PodTemplate
from gangline.dialects.links import JOB_SET_EXCLUSIVE, is_exclusive
from gangline.dialects.pod_wire import Present
from gangline.dialects.podgroups import bare_group, group_reader
from gangline.dialects.pods import PODS
from gangline.dialects.suspensions import with_suspension
from gangline.dialects.wire import Metadata, Reader, Wire, without_nulls
from gangline.model.groups import Group, StatefulSet, TopologyLevel
from gangline.model.kinds import JOB_SET, LEADER_WORKER_SET, REPLICA_SET, STATEFUL_SET, Kind
from gangline.model.pods import DEFAULT_SCHEDULER, Pod

_LWS_EXCLUSIVE = "leaderworkerset.sigs.k8s.io/exclusive-topology"


class _JobTemplate(Wire):
    metadata: Metadata = field(default_factory=Metadata)
    spec: JobSpec = field(default_factory=JobSpec)

    @property
    def annotations(self) -> dict[str, str]:
        return self.spec.template.metadata.annotations | self.metadata.annotations

    @property
    def asks_for_a_gang(self) -> bool:
        written = self.spec.scheduling
        policy = written and written.scheduling_policy
        if (policy and policy.gang) or (written and written.scheduling_constraints.topology):
            return True
        return asks_for_a_gang(self.metadata.annotations, self.spec.template.metadata.annotations)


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
    leader_template: dict[str, Any] | None = None
    worker_template: dict[str, Any] = {}


class _LeaderWorkerSpec(Wire):
    leader_worker_template: _Replica
    startup_policy: str = ""


class _LeaderWorkerSet(Wire):
    metadata: Metadata
    spec: _LeaderWorkerSpec


class _PodSetSpec(Wire):
    replicas: int = 1
    pod_management_policy: str = "OrderedReady"
    template: PodTemplate = field(default_factory=PodTemplate)

    @property
    def holds_pods_back(self) -> bool:
        return self.replicas > 1 and self.pod_management_policy != "Parallel"


class _PodSet(Wire):
    metadata: Metadata
    spec: _PodSetSpec = field(default_factory=_PodSetSpec)


def _read_job_set(kind: Kind, job_set: _JobSet) -> tuple[Group, ...]:
    metadata, spec = job_set.metadata, job_set.spec
    succeeded = {each.name: each.succeeded for each in job_set.status.replicated_jobs_status}
    in_order = spec.startup_policy.startup_policy_order == "InOrder"
    opted_out = metadata.annotations.get(GANG, "").lower() == "false"
    parts: dict[str, list[_ReplicatedJob]] = {}
    groups = []
    schedulers = (each.template.spec.template.scheduler for each in spec.replicated_jobs)
    chosen = next((each for each in schedulers if each != DEFAULT_SCHEDULER), DEFAULT_SCHEDULER)
    for job in spec.replicated_jobs:
        pods = job.template.spec.template
        annotations = metadata.annotations | job.template.metadata.annotations
        if pods.names_a_group:
            groups.append(dissolved(bare_group(kind, metadata, job.name)))
        elif is_exclusive(annotations):
            size = max(1, job.template.spec.at_once)
            group = bare_group(kind, metadata, job.name)
            group = replace(group, minimum=size, scheduler=pods.scheduler, surplus=_surplus([job]))
            group = _with_rules(group, [job], one_job=True)
            groups.append(_led(group, annotations[JOB_SET_EXCLUSIVE]))
        else:
            alone = in_order or job.depends_on or pods.scheduler != chosen
            alone = alone or (opted_out and job.template.asks_for_a_gang)
            parts.setdefault(job.name if alone else "", []).append(job)
    for part, jobs in parts.items():
        group = replace(
            bare_group(kind, metadata, part),
            minimum=max(1, sum(job.replicas * job.template.spec.at_once for job in jobs)),
            finished=sum(succeeded.get(job.name, 0) * job.template.spec.at_once for job in jobs),
            surplus=_surplus(jobs),
            scheduler=jobs[0].template.spec.template.scheduler,
        )
        group = _with_rules(group, jobs, one_job=sum(job.replicas for job in jobs) == 1)
        groups.append(mirrored(group, metadata, bool(job_set.status.terminal_state)))
    return tuple(with_suspension(x, metadata, spec.suspend, spec.managed_by) for x in groups)


def _with_rules(group: Group, jobs: list[_ReplicatedJob], one_job: bool) -> Group:
    """A gang of one Job takes that Job's rules. In a gang of several, hard ones are unsupported."""
    size, templates = group.minimum or 1, [job.template for job in jobs]
    notes = group.annotations
    if any(each.asks_for_a_gang for each in templates):
        notes = {key: value for key, value in notes.items() if key != GANG}
    written = [each.spec.scheduling for each in templates if each.spec.scheduling]
    rule = ""
    if one_job:
        template = max(jobs, key=lambda job: job.replicas).template
        own = template.spec.scheduling
        levels = own.scheduling_constraints.levels if own else ()
        asked = replace(group, annotations=notes | template.metadata.annotations, topology=levels)
        ruled = annotated(asked, True, size, template.spec.template.metadata.annotations)
        if any(each.resource_claims for each in written):
            rule = "claims in a Job's spec.scheduling"
    else:
        ruled = annotated(replace(group, annotations=notes), True, size)
        if any(each.scheduling_constraints.topology or each.resource_claims for each in written):
            rule = "constraints or claims in a Job's spec.scheduling"
        elif any(requires_topology(each.annotations) for each in templates):
            rule = "a required topology for each of its Jobs"
    return replace(ruled, annotations=group.annotations, unsupported=rule)


def _surplus(jobs: list[_ReplicatedJob]) -> tuple[tuple[str, int], ...]:
    return tuple((x.name, x.template.spec.surplus) for x in jobs if x.template.spec.surplus)


def _led(group: Group, exclusive_key: str) -> Group:
    """Its first pod comes alone. With exclusive placement, the others follow it to its domain."""
    levels = [x for x in group.topology if x.key != exclusive_key]
    if exclusive_key:
        at = next((n for n, each in enumerate(levels) if not each.required), len(levels))
        levels.insert(at, TopologyLevel(exclusive_key))
    return replace(group, first_pod_leads=True, topology=tuple(levels))


def _read_leader_worker_set(kind: Kind, wire: _LeaderWorkerSet) -> tuple[Group, ...]:
    metadata, replica = wire.metadata, wire.spec.leader_worker_template
    worker, leader = (
        msgspec.convert(without_nulls(each or replica.worker_template), PodTemplate)
        for each in (replica.worker_template, replica.leader_template)
    )

    def gang(part: str, size: int, pods: PodTemplate) -> Group:
        group = replace(bare_group(kind, metadata, part), minimum=size, size=replica.size)
        return dissolved(group) if pods.names_a_group else annotated(group, True, size)

    if leader.scheduler != worker.scheduler or leader.names_a_group or worker.names_a_group:
        workers = [gang("workers", replica.size - 1, worker)] if replica.size > 1 else []
        return replace(gang("leader", 1, leader), size=0), *workers
    group = gang("", max(1, replica.size), worker)
    exclusive_key = metadata.annotations.get(_LWS_EXCLUSIVE, "")
    if wire.spec.startup_policy != "LeaderReady" and not exclusive_key:
        return (group,)
    if replica.leader_template:
        first = _pod_like(replica.leader_template, "leaderTemplate")
        follower = _pod_like(replica.worker_template, "workerTemplate")
        group = replace(group, leader=first, follower=follower)
    return (_led(group, exclusive_key),)


def _pod_like(template: dict[str, Any], name: str) -> Pod:
    record = PODS.read(msgspec.json.encode({"metadata": {}} | template))
    if record.problem:
        raise ValueError(f"spec.leaderWorkerTemplate.{name}.{record.problem}")
    assert isinstance(record.value, Pod)
    return record.value


def _gangs_of(kind: Kind, wire: _PodSet) -> tuple[Group, ...]:
    """Most are no gang, and are not kept."""
    size = max(1, wire.spec.replicas)
    group = replace(bare_group(kind, wire.metadata, instance=wire.metadata.uid), minimum=size)
    group = annotated(group, False, size, wire.spec.template.metadata.annotations)
    return () if group.dissolved else (group,)


SET_READERS: tuple[Reader[Any], ...] = (
    group_reader(JOB_SET, _JobSet, _read_job_set),
    group_reader(LEADER_WORKER_SET, _LeaderWorkerSet, _read_leader_worker_set),
    Reader(
        STATEFUL_SET,
        _PodSet,
        lambda x: StatefulSet(x.spec.holds_pods_back, _gangs_of(STATEFUL_SET, x)),
    ),
    Reader(REPLICA_SET, _PodSet, lambda wire: _gangs_of(REPLICA_SET, wire)),
)
