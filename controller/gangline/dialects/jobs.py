"""A Job, read as the group that it implies."""

from msgspec import field
from msgspec.structs import replace

from gangline.dialects.gang_annotations import annotated
from gangline.dialects.group_claims import ClaimEntry, made_by_cluster
from gangline.dialects.implied_groups import dissolved, mirrored
from gangline.dialects.job_failures import FailureRules
from gangline.dialects.links import part_of_job_set, stated_links
from gangline.dialects.marks import gang_marks
from gangline.dialects.pod_wire import PodLinks
from gangline.dialects.podgroups import Constraints, Disruption, Policy, bare_group, group_reader
from gangline.dialects.suspensions import with_suspension
from gangline.dialects.wire import Metadata, Wire
from gangline.model.groups import Condition, Group, GroupKey
from gangline.model.kinds import JOB, JOB_SET, Kind
from gangline.model.pods import DEFAULT_SCHEDULER

# Kueue may admit such a Job with less parallelism than completions.
_PARTIAL_ADMISSION = "kueue.x-k8s.io/job-min-parallelism"


class PodTemplate(Wire):
    metadata: Metadata = field(default_factory=Metadata)
    spec: PodLinks = field(default_factory=PodLinks)

    @property
    def scheduler(self) -> str:
        return self.spec.scheduler_name or DEFAULT_SCHEDULER

    @property
    def names_a_group(self) -> bool:
        return bool(stated_links(self.spec, self.metadata))


class _Scheduling(Wire, forbid_unknown_fields=True):
    scheduling_policy: Policy | None = None
    scheduling_constraints: Constraints = field(default_factory=Constraints)
    disruption_mode: Disruption = field(default_factory=Disruption)
    resource_claims: tuple[ClaimEntry, ...] = ()


class JobSpec(FailureRules):
    parallelism: int = 1
    completions: int | None = None
    completion_mode: str = ""
    template: PodTemplate = field(default_factory=PodTemplate)
    scheduling: _Scheduling | None = None
    suspend: bool = False
    managed_by: str = ""

    @property
    def at_once(self) -> int:
        return (
            self.parallelism
            if self.completions is None
            else min(self.parallelism, self.completions)
        )

    @property
    def surplus(self) -> int:
        """The completions beyond its parallelism. Until then, each finished pod is replaced."""
        return max(0, (self.completions or 0) - self.parallelism)


class _JobStatus(Wire):
    succeeded: int = 0
    failed: int = 0
    failed_indexes: str = ""
    conditions: tuple[Condition, ...] = ()


class _Job(Wire):
    metadata: Metadata
    spec: JobSpec
    status: _JobStatus = field(default_factory=_JobStatus)


def _read_job(kind: Kind, job: _Job) -> Group:
    metadata, spec, status = job.metadata, job.spec, job.status
    group = replace(
        bare_group(kind, metadata, instance=metadata.uid),
        minimum=max(1, spec.at_once),
        finished=max(0, status.succeeded + _count_indexes(status.failed_indexes) - spec.surplus),
        surplus=(("", spec.surplus),) if spec.surplus else (),
        scheduler=spec.template.scheduler,
        failure_budget=spec.budget(status.failed),
        job_set=_job_set_of(metadata),
        over=any(
            x.type in ("Complete", "Failed") and x.status == "True" for x in status.conditions
        ),
    )
    group = with_suspension(group, metadata, spec.suspend, spec.managed_by)
    if named := stated_links(spec.template.spec, spec.template.metadata):
        named = tuple(each._replace(namespace=metadata.namespace) for each in named)
        return replace(dissolved(group), named=named)
    # A pod that names a group may carry these marks, and a controller may make it name one.
    # So they are checked here, on the template.
    group = replace(group, unsupported=min(gang_marks(spec.template.metadata), default=""))
    if part_of_job_set(metadata):
        return replace(dissolved(group), finished=0 if group.over else group.finished)
    even = spec.completions == spec.parallelism or _PARTIAL_ADMISSION in metadata.annotations
    implied = spec.completion_mode == "Indexed" and spec.parallelism > 1 and even
    if scheduling := spec.scheduling:
        implied, minimum = True, None
        if gang := scheduling.scheduling_policy and scheduling.scheduling_policy.gang:
            minimum = max(1, min(gang.min_count or spec.at_once, spec.at_once))
        group = replace(
            group,
            minimum=minimum,
            topology=scheduling.scheduling_constraints.levels,
            evicted_whole=scheduling.disruption_mode.all is not None,
            states_disruption_mode=scheduling.disruption_mode.single is not None,
            claims=made_by_cluster(scheduling.resource_claims),
        )
    return mirrored(
        annotated(group, implied, max(1, spec.at_once), spec.template.metadata.annotations),
        metadata,
        group.over,
    )


def _job_set_of(metadata: Metadata) -> GroupKey | None:
    owners = (x for x in metadata.owner_references if x.controller and x.kind == JOB_SET.name)
    return next(
        (GroupKey(JOB_SET.resource, metadata.namespace, x.name, x.uid) for x in owners), None
    )


def _count_indexes(text: str) -> int:
    """Of a list such as `1,3-5`."""
    spans = [[int(end) for end in span.split("-")] for span in text.split(",") if span]
    return sum(span[-1] - span[0] + 1 for span in spans)


JOBS = group_reader(JOB, _Job, _read_job)
