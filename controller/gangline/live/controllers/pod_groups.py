"""What has to be written so that our custom resources follow their Jobs, templates and pods."""

from collections.abc import Iterator, Mapping
from typing import Any

from gangline.dialects.links import NATIVE, NATIVE_WORKLOAD
from gangline.dialects.mirrors import mirror_spec, pod_group_for, workload_for
from gangline.dialects.podgroups import FINALIZER
from gangline.dialects.templates import filled_spec
from gangline.engine.queries.view import SchedulerView
from gangline.live.requests import Request
from gangline.model.attempts import COMPLETED
from gangline.model.groups import Group
from gangline.model.kinds import POD, POD_GROUP, WORKLOAD


def requests_for(
    group: Group, view: SchedulerView, workloads: Mapping[str, Any]
) -> Iterator[Request]:
    """`workloads` has our Workloads as they are stored, by NAMESPACE/NAME."""
    for pod, attempt in view.misleading(group.key):
        metadata = {"uid": pod.uid, "annotations": {COMPLETED: attempt}}
        yield Request("PATCH", POD.path(pod.namespace, pod.name, "status"), {"metadata": metadata})
    if group.mirror:
        yield from _keep_mirror(group, view, workloads)
    elif group.made_for:
        # If its Job is unknown, the Job is gone or not seen yet, and the mirror is left alone.
        source = view.groups.get(group.made_for)
        outdated = source and source.mirror != group.key and view.serves(source.scheduler)
        if outdated and not group.deleting:
            yield from _delete(group)
    elif group.kind == POD_GROUP:
        # Both patches name the group's version, so only one is sent at a time.
        yield from list(_fill_in(group, workloads)) or _protect(group, view)


def _keep_mirror(
    group: Group, view: SchedulerView, workloads: Mapping[str, Any]
) -> Iterator[Request]:
    assert group.mirror
    namespace, name = group.key.namespace, group.mirror.name
    # The cluster may make a native group for the Job. A pod that names none shows it did not.
    native = NATIVE in view.known_resources or NATIVE_WORKLOAD in view.known_resources
    undecided = native and not view.groups.members(group.key)
    mirror = view.groups.get(group.mirror)
    if group.over or (undecided and not mirror) or not view.serves(group.scheduler):
        return
    if f"{namespace}/{name}" not in workloads:
        yield Request("POST", WORKLOAD.path(namespace), workload_for(group))
    if mirror is None:
        yield Request("POST", POD_GROUP.path(namespace), pod_group_for(group))
        return
    wanted, actual = mirror_spec(group), mirror_spec(mirror)
    if wanted == actual or mirror.made_for != group.key:
        return
    policy = wanted.pop("schedulingPolicy")
    if policy.keys() == actual.pop("schedulingPolicy").keys() and wanted == actual:
        templates = workload_for(group)["spec"]["podGroupTemplates"]
        yield Request(
            "PATCH", WORKLOAD.path(namespace, name), {"spec": {"podGroupTemplates": templates}}
        )
        yield Request(
            "PATCH", POD_GROUP.path(namespace, name), {"spec": {"schedulingPolicy": policy}}
        )
    else:
        # The other fields are immutable, so the pair is made anew.
        yield from _delete(mirror)


def _delete(mirror: Group) -> Iterator[Request]:
    namespace, name = mirror.key.namespace, mirror.key.name
    yield Request("DELETE", WORKLOAD.path(namespace, name), {})
    yield Request("DELETE", POD_GROUP.path(namespace, name), {"preconditions": {"uid": mirror.uid}})


def _fill_in(group: Group, workloads: Mapping[str, Any]) -> Iterator[Request]:
    if spec := group.unfilled:
        name = spec["podGroupTemplateRef"]["workload"]["workloadName"]
        if fields := filled_spec(spec, workloads.get(f"{group.key.namespace}/{name}", {})):
            yield _patch(group, {}, fields)


def _protect(group: Group, view: SchedulerView) -> Iterator[Request]:
    """Only pods on nodes keep a deleted group. Waiting pods may be meant for its successor."""
    others = [each for each in group.finalizers if each != FINALIZER]
    members = view.groups.members(group.key)
    if FINALIZER not in group.finalizers:
        if not group.deleting and (not members or any(map(view.owns, members))):
            yield _patch(group, {"finalizers": [*others, FINALIZER]}, {})
    elif (
        group.deleting
        and group.key not in view.partly_elsewhere
        and not any(map(view.is_placed, members))
    ):
        yield _patch(group, {"finalizers": others}, {})


def _patch(group: Group, metadata: dict[str, Any], spec: dict[str, Any]) -> Request:
    body = {
        "metadata": {"resourceVersion": group.version, **metadata},
        **({"spec": spec} if spec else {}),
    }
    return Request("PATCH", POD_GROUP.path(group.key.namespace, group.key.name), body)
