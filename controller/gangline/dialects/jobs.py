"""Jobs, and the sets that are built on Jobs and StatefulSets, read as the groups they imply."""

import re
from hashlib import blake2b
from typing import Any

from msgspec import field
from msgspec.structs import replace

from gangline.dialects.group_claims import ClaimEntry, made_by_cluster
from gangline.dialects.job_failures import FailureRules
from gangline.dialects.links import part_of_job_set, stated_links
from gangline.dialects.pod_wire import PodLinks, Present
from gangline.dialects.podgroups import Constraints, Disruption, Policy, bare_group, group_reader
from gangline.dialects.wire import Metadata, Reader, Wire
from gangline.model.groups import Condition, Group, GroupKey, TopologyLevel
from gangline.model.kinds import JOB, POD_GROUP, STATEFUL_SET, Kind

GANG = "gangline.dev/gang"
MIN_COUNT = "gangline.dev/min-count"
TOPOLOGY = "gangline.dev/topology"
DISRUPTION_MODE = "gangline.dev/disruption-mode"

# Kueue may admit such a Job with less parallelism than completions.
_PARTIAL_ADMISSION = "kueue.x-k8s.io/job-min-parallelism"
# With these, the other pods are created only after one of them has its node.
_JOB_SET_EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
_JOB_SET_BY_SELECTOR = "alpha.jobset.sigs.k8s.io/node-selector"
_LWS_EXCLUSIVE = "leaderworkerset.sigs.k8s.io/exclusive-topology"

_DEFAULT_SCHEDULER = "default-scheduler"
# As strict as the CRD, which would otherwise refuse the PodGroup that has to show the mistake.
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_LEVEL = re.compile(
    rf"((?:(?=[^/]{{,253}}/){_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?"
    r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{,61}[A-Za-z0-9])?)(?::((?i:required|preferred)))?"
)


class _PodTemplate(Wire):
    metadata: Metadata = field(default_factory=Metadata)
    spec: PodLinks = field(default_factory=PodLinks)

    @property
    def scheduler(self) -> str:
        return self.spec.scheduler_name or _DEFAULT_SCHEDULER

    @property
    def names_a_group(self) -> bool:
        return bool(stated_links(self.spec, self.metadata))


class _Scheduling(Wire, forbid_unknown_fields=True):
    scheduling_policy: Policy | None = None
    scheduling_constraints: Constraints = field(default_factory=Constraints)
    disruption_mode: Disruption = field(default_factory=Disruption)
    resource_claims: tuple[ClaimEntry, ...] = ()


class _JobSpec(FailureRules):
    parallelism: int = 1
    completions: int | None = None
    completion_mode: str = ""
    template: _PodTemplate = field(default_factory=_PodTemplate)
    scheduling: _Scheduling | None = None

    @property
    def at_once(self) -> int:
        return (
            self.parallelism
            if self.completions is None
            else min(self.parallelism, self.completions)
        )


class _JobStatus(Wire):
    succeeded: int = 0
    failed: int = 0
    failed_indexes: str = ""
    conditions: tuple[Condition, ...] = ()


class _Job(Wire):
    metadata: Metadata
    spec: _JobSpec
    status: _JobStatus = field(default_factory=_JobStatus)


class _JobTemplate(Wire):
    metadata: Metadata = field(default_factory=Metadata)
    spec: _JobSpec = field(default_factory=_JobSpec)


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
    leader_template: _PodTemplate | None = None
    worker_template: _PodTemplate = field(default_factory=_PodTemplate)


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


def _read_job(kind: Kind, job: _Job) -> Group:
    metadata, spec, status = job.metadata, job.spec, job.status
    group = replace(
        bare_group(kind, metadata, instance=metadata.uid),
        minimum=max(1, spec.at_once),
        finished=status.succeeded + _count_indexes(status.failed_indexes),
        scheduler=spec.template.scheduler,
        failure_budget=spec.budget(status.failed),
    )
    if spec.template.names_a_group or part_of_job_set(metadata):
        return _dissolved(group)
    even = spec.completions == spec.parallelism or _PARTIAL_ADMISSION in metadata.annotations
    implied = spec.completion_mode == "Indexed" and spec.parallelism > 1 and even
    if scheduling := spec.scheduling:
        implied, gang = True, scheduling.scheduling_policy and scheduling.scheduling_policy.gang
        group = replace(
            group,
            minimum=min(gang.min_count or spec.at_once, spec.at_once) or 1 if gang else None,
            topology=scheduling.scheduling_constraints.levels,
            evicted_whole=scheduling.disruption_mode.all is not None,
            claims=made_by_cluster(scheduling.resource_claims),
        )
    over = any(x.type in ("Complete", "Failed") and x.status == "True" for x in status.conditions)
    return _mirrored(_annotated(group, implied, max(1, spec.at_once)), metadata, over)


def _read_job_set(kind: Kind, job_set: _JobSet) -> tuple[Group, ...]:
    metadata, spec = job_set.metadata, job_set.spec
    succeeded = {each.name: each.succeeded for each in job_set.status.replicated_jobs_status}
    in_order = spec.startup_policy.startup_policy_order == "InOrder"
    parts: dict[str, list[_ReplicatedJob]] = {}
    groups = []
    schedulers = (each.template.spec.template.scheduler for each in spec.replicated_jobs)
    chosen = next((each for each in schedulers if each != _DEFAULT_SCHEDULER), _DEFAULT_SCHEDULER)
    for job in spec.replicated_jobs:
        pods = job.template.spec.template
        annotations = metadata.annotations | job.template.metadata.annotations
        follows_a_pod = (
            _JOB_SET_EXCLUSIVE in annotations and _JOB_SET_BY_SELECTOR not in annotations
        )
        if follows_a_pod or pods.names_a_group:
            groups.append(_dissolved(bare_group(kind, metadata, job.name)))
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
        groups.append(_mirrored(_annotated(group, True, size), metadata, over))
    return tuple(groups)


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
        _annotated(replace(bare_group(kind, metadata, part), minimum=size), True, size)
        for part, size in sizes.items()
        if size > 0
    )


def _annotated(group: Group, implied: bool, size: int) -> Group:
    """Apply the annotations. Any setting opts in, and a wrong one keeps the pods waiting."""
    notes = group.annotations
    opted = notes.get(GANG, "").lower()
    if opted == "false" or not (
        implied or opted or {MIN_COUNT, TOPOLOGY, DISRUPTION_MODE} & notes.keys()
    ):
        return _dissolved(group)
    count = notes.get(MIN_COUNT, str(group.minimum or size))
    levels = [
        _LEVEL.fullmatch(each.strip())
        for each in notes.get(TOPOLOGY, "").split(",")
        if each.strip()
    ]
    topology = [TopologyLevel(x[1], (x[2] or "").lower() != "preferred") for x in levels if x]
    mode = notes.get(DISRUPTION_MODE, "PodGroup" if group.evicted_whole else "Pod")
    for name, valid, expected in (
        (GANG, opted in ("", "true"), '"true" or "false"'),
        (MIN_COUNT, count.isdecimal() and len(count) < 10 and int(count) > 0, "a positive number"),
        (
            TOPOLOGY,
            len({level.key for level in topology}) == len(levels) <= 8,
            "up to 8 different label keys, as KEY or KEY:preferred, with commas",
        ),
        (DISRUPTION_MODE, mode in ("Pod", "PodGroup"), "Pod or PodGroup"),
    ):
        if not valid:
            return replace(group, problem=f"annotation {name}: {notes[name]!r} is not {expected}")
    basic = group.minimum is None and not opted and MIN_COUNT not in notes
    return replace(
        group,
        # Parallelism can be lowered below the minimum that was asked for.
        minimum=None if basic else min(int(count), size),
        topology=tuple(topology) or group.topology,
        evicted_whole=mode == "PodGroup",
    )


def _dissolved(group: Group) -> Group:
    # Without the count, which would put every waiting pod back in the queue as each other one ends.
    return replace(group, dissolved=True, finished=0)


def _mirrored(group: Group, owner: Metadata, over: bool) -> Group:
    """Name the PodGroup that shows this group. A successor with the same name gets another."""
    if group.dissolved:
        return group
    # The garbage collector is removing what it owns, and nothing must be made again.
    over = over or owner.deletion_timestamp is not None
    suffix = blake2b(f"{group.uid}/{group.key.name}".encode(), digest_size=4).hexdigest()
    name = f"{group.key.name.replace('/', '-')[:54].rstrip('.-')}-{suffix}"
    return replace(group, mirror=GroupKey(POD_GROUP.resource, group.key.namespace, name), over=over)


def _count_indexes(text: str) -> int:
    """Of a list such as `1,3-5`."""
    spans = [[int(end) for end in span.split("-")] for span in text.split(",") if span]
    return sum(span[-1] - span[0] + 1 for span in spans)


JOBS = group_reader(JOB, _Job, _read_job)
SET_READERS: tuple[Reader[Any], ...] = (
    group_reader(Kind("jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets"), _JobSet, _read_job_set),
    group_reader(
        Kind("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "leaderworkersets"),
        _LeaderWorkerSet,
        _read_leader_worker_set,
    ),
    Reader(STATEFUL_SET, _StatefulSet, lambda wire: wire.spec.holds_pods_back),
)
