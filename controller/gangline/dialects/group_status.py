"""A group's status, in the spelling of the dialect that the group came in."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from gangline.dialects.links import COSCHEDULING
from gangline.dialects.pod_status import says_the_same, written
from gangline.dialects.wire import timestamp
from gangline.model.groups import Condition, Group, GroupReport
from gangline.model.kinds import Kind

Status = dict[str, Any]


def group_status_patch(report: GroupReport, now: float) -> dict[str, Any] | None:
    """A JSON merge patch, or None if the group says all this already or has no status."""
    kind = report.group.kind
    status = _WRITERS[kind.api_version](report, now) if takes_status(kind) else None
    # Lists are replaced whole, which must not undo what another controller wrote since.
    return status and {"metadata": {"resourceVersion": report.group.version}, "status": status}


def takes_status(kind: Kind) -> bool:
    return kind.name.endswith("PodGroup") and kind.api_version in _WRITERS


def is_news(report: GroupReport) -> bool:
    """Whether a change of status deserves an Event."""
    group = report.group
    if group.key.dialect == COSCHEDULING:
        return group.status.phase != _coscheduling_phase(report)
    return not any(each.message == report.condition.message for each in group.status.conditions)


def _with_conditions(group: Group, conditions: list[Condition], now: float) -> Status | None:
    old = {each.type: each for each in group.status.conditions}
    changed = {
        each.type: written(replace(each, observed_generation=group.generation), before, now)
        for each in conditions
        if not says_the_same(before := old.get(each.type), each)
        or (before and before.observed_generation != group.generation)
    }
    kept = {type_: written(each, each, now) for type_, each in old.items()}
    return {"conditions": list((kept | changed).values())} if changed else None


def _differs(group: Group, status: Status) -> bool:
    return any(getattr(group.status, name) != value for name, value in status.items())


def _own(report: GroupReport, now: float) -> Status | None:
    conditions = [report.condition, *filter(None, [report.degraded])]
    status = _with_conditions(report.group, conditions, now)
    counts = {"bound": report.bound, "members": report.members, "held": report.held}
    return (status or {}) | counts if status or _differs(report.group, counts) else None


def _native(report: GroupReport, now: float, type_: str = "PodGroupScheduled") -> Status | None:
    reason = report.condition.reason
    reason = "Unschedulable" if reason == "SearchBudgetExhausted" else reason
    return _with_conditions(
        report.group, [replace(report.condition, type=type_, reason=reason)], now
    )


def _native_initially(report: GroupReport, now: float) -> Status | None:
    type_ = f"{report.group.kind.name}InitiallyScheduled"
    old = report.group.status.condition(type_)
    return None if old and old.status == "True" else _native(report, now, type_)


def _counts(report: GroupReport, phase: str) -> Status | None:
    status = {
        "phase": phase,
        "running": report.running,
        "succeeded": report.succeeded,
        "failed": report.failed,
    }
    return status if _differs(report.group, status) else None


def _coscheduling_phase(report: GroupReport) -> str:
    """The rule is that of the plugin's own controller, so that the two never disagree."""
    minimum, active = report.group.minimum or 0, report.running + report.succeeded
    if report.members + report.succeeded + report.failed < minimum:
        return "Pending"
    if report.succeeded >= max(minimum, 1):
        return "Finished"
    if report.failed and report.failed + active >= minimum:
        return "Failed"
    return "Running" if active >= minimum else "Scheduling"


def _coscheduling(report: GroupReport, now: float) -> Status | None:
    # That controller counts terminating pods too, and never leaves these phases.
    if report.leaving or report.group.status.phase in ("Finished", "Failed"):
        return None
    return _counts(report, _coscheduling_phase(report))


def _volcano(report: GroupReport, now: float) -> Status | None:
    condition, started = report.condition, report.condition.status == "True"
    before = report.group.status.phase
    if before == "Completed" and not report.members:
        return None
    runs = (started and report.bound + report.succeeded) or (before == "Running" and report.bound)
    # Operators create their pods only once the phase is past Pending.
    phase = "Running" if runs else "Inqueue"
    if report.succeeded >= (report.group.minimum or 1) and not report.members:
        phase = "Completed"
    condition = replace(condition, type="Scheduled" if started else "Unschedulable", status="True")
    old = report.group.status.condition(condition.type)
    status = _counts(report, phase)
    if not says_the_same(old, condition):
        entry = written(condition, old, now) | {"transitionID": timestamp(now)}
        status = (status or {}) | {"conditions": [entry]}
    return status


_WRITERS: dict[str, Callable[[GroupReport, float], Status | None]] = {
    "gangline.dev/v1": _own,
    "scheduling.k8s.io/v1alpha2": _native,
    "scheduling.k8s.io/v1alpha3": _native_initially,
    "scheduling.k8s.io/v1beta1": _native_initially,
    "scheduling.x-k8s.io/v1alpha1": _coscheduling,
    "scheduling.volcano.sh/v1beta1": _volcano,
}
