"""Turns Volcano's and KAI's Queues into ours. The workloads supply the namespaces."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from gangline.converting.targets import OWN_VERSION
from gangline.converting.workspace import Draft, Workspace
from gangline.documents.fields import Fields, kind_of
from gangline.documents.nesting import nested
from gangline.model.quantity import parse_quantity
from gangline.model.queues import KAI_QUEUE_LABEL, QUEUE_LABEL, VOLCANO_QUEUE_ANNOTATION

_VOLCANO = ("scheduling.volcano.sh", "Queue")
_KAI = ("scheduling.run.ai", "Queue")
_WITH_QUEUE_IN_SPEC = ("scheduling.volcano.sh", "batch.volcano.sh", "scheduling.run.ai")
_LOSSES = {
    "affinity": "give its quotas a nodeSelector, and the other nodes a limit of 0",
    "dequeueStrategy": "later work may start while earlier work waits, until that holds room",
    "displayName": "a Queue has only its name",
    "extendClusters": "Gangline schedules one cluster",
    "preemptMinRuntime": "priority preempts within a queue at once",
    "priority": "only guarantees and weights order the queues",
    "reclaimable": "whatever is beyond the guarantee can be reclaimed",
    "type": "it has no meaning here",
}
# KAI counts millicores and megabytes.
_KAI_RESOURCES = {"gpu": ("nvidia.com/gpu", ""), "cpu": ("cpu", "m"), "memory": ("memory", "M")}
_DURATION = re.compile(r"(\d+(?:\.\d+)?)(ms|h|m|s)")
_UNIT_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}

_Spec = dict[str, Any]


def convert_queues(workspace: Workspace) -> None:
    """Call this before the groups are converted, which loses their `spec.queue`."""
    drafts = [x for x in workspace.drafts if kind_of(x.fields.document) in (_VOLCANO, _KAI)]
    namespaces = _namespaces_by_queue(workspace) if drafts else {}
    parents = {x.spec.text("parent") or x.spec.text("parentQueue") for x in drafts}
    names = {draft.name for draft in drafts}
    for draft in drafts:
        volcano = kind_of(draft.fields.document) == _VOLCANO
        spec = _from_volcano(draft.spec, workspace) if volcano else _from_kai(draft.spec, workspace)
        # Volcano makes its root itself, with all the cluster as its quota.
        if volcano and draft.name == "root":
            draft.dropped = True
            if spec.get("quotas"):
                workspace.warn(draft.fields, "spec", "is dropped: Gangline's tree needs no root")
            continue
        if (parent := spec.get("parent")) and parent not in names:
            cause = (
                f"has the parent {parent!r}, which is not in the input. Its work waits without it."
            )
            workspace.warn(draft.fields, "spec", cause)
        if listed := sorted(namespaces.get(draft.name, ())):
            spec = {"namespaces": listed} | spec
        elif draft.name not in parents:
            cause = "is empty, as no workload in the input names this queue. Add its namespaces."
            workspace.warn(draft.spec, "namespaces", cause)
        draft.fields.values.pop("status", None)
        draft.fields.values.update(apiVersion=OWN_VERSION, spec=spec)
        for name in ("namespace", "uid", "resourceVersion", "generation", "managedFields"):
            draft.fields.mapping("metadata").values.pop(name, None)


def _namespaces_by_queue(workspace: Workspace) -> dict[str, set[str]]:
    found = defaultdict(set)
    for draft in workspace.drafts:
        for name in filter(None, _queues_named_by(draft)):
            found[name].add(draft.namespace)
    return found


def _queues_named_by(draft: Draft) -> Iterator[str]:
    api_group, kind = kind_of(draft.fields.document)
    if kind in ("Queue", "CustomResourceDefinition"):
        return
    if api_group in _WITH_QUEUE_IN_SPEC:
        yield draft.spec.text("queue") or ("default" if "volcano" in api_group else "")
    for fields in nested(draft.fields):
        if isinstance(fields.values.get("metadata"), dict):
            labels = fields.mapping("metadata").mapping("labels")
            yield from (labels.text(QUEUE_LABEL), labels.text(KAI_QUEUE_LABEL))
            yield fields.mapping("metadata").mapping("annotations").text(VOLCANO_QUEUE_ANNOTATION)


def _from_volcano(spec: Fields, workspace: Workspace) -> _Spec:
    reserved, deserved = spec.mapping("guarantee").mapping("resource"), spec.mapping("deserved")
    if reserved.values:
        workspace.warn(spec, "guarantee", "is now lent while it is idle, and reclaimed when needed")
    quotas: dict[str, _Spec] = {}
    limits = spec.mapping("capability")
    for field, amounts in (("guarantee", reserved), ("guarantee", deserved), ("limit", limits)):
        for name, amount in amounts.values.items():
            value, device_class = _quantity(amounts, name), name.removeprefix("deviceclass/")
            if ".deviceclass/" in name:
                workspace.warn(amounts, name, "is dropped: only whole devices are counted")
                continue
            counted = (
                {"resource": name} if device_class == name else {"deviceClassName": device_class}
            )
            quota = quotas.setdefault(name, counted)
            if field not in quota or value > parse_quantity(quota[field]):
                quota[field] = amount if isinstance(amount, int) else str(amount)
    known = ("parent", "weight", "guarantee", "deserved", "capability")
    _warn_of_the_rest(spec, known, {"reclaimable": True, "dequeueStrategy": "traverse"}, workspace)
    parent = "" if spec.text("parent") == "root" else spec.text("parent")
    converted = {"parent": parent, "weight": spec.count("weight"), "quotas": list(quotas.values())}
    return {key: value for key, value in converted.items() if value}


def _from_kai(spec: Fields, workspace: Workspace) -> _Spec:
    converted: _Spec = {"parent": parent} if (parent := spec.text("parentQueue")) else {}
    resources, quotas, weights = spec.mapping("resources"), [], {}
    for name in resources.values:
        if name not in _KAI_RESOURCES:
            workspace.warn(resources, name, "is dropped: it is not a known field")
            continue
        given = resources.mapping(name)
        if len(quota := _kai_quota(given, name, workspace)) > 1:
            quotas.append(quota)
        if given.has("overQuotaWeight"):
            weights[name] = _number(given, "overQuotaWeight")
    if weights:
        converted["weight"] = weight = weights.get("gpu", max(weights.values()))
        for name in (name for name, each in weights.items() if each != weight):
            cause = f"is dropped: a Queue has one weight, which is {weight:g}"
            workspace.warn(resources.mapping(name), "overQuotaWeight", cause)
    if spec.text("reclaimMinRuntime"):
        converted["minRuntimeSeconds"] = _seconds(spec, "reclaimMinRuntime")
    known = ("parentQueue", "resources", "reclaimMinRuntime")
    _warn_of_the_rest(spec, known, {"priority": 100}, workspace)
    return converted | ({"quotas": quotas} if quotas else {})


def _kai_quota(given: Fields, name: str, workspace: Workspace) -> _Spec:
    resource, unit = _KAI_RESOURCES[name]
    quota: _Spec = {"resource": resource}
    for theirs, ours in (("quota", "guarantee"), ("limit", "limit")):
        # To KAI a limit that is left out is zero, and -1 is none.
        amount = _number(given, theirs)
        if amount > 0 or (amount == 0 and ours == "limit"):
            quota[ours] = f"{amount}{unit}" if unit or isinstance(amount, float) else amount
        elif amount < 0 and (ours, name) == ("guarantee", "gpu"):
            workspace.warn(given, theirs, "is dropped: a guarantee needs a number. Add one.")
    if not given.has("limit"):
        workspace.warn(given, "limit", "is left out, which to KAI is 0, so the limit is 0 here too")
    _warn_of_the_rest(given, ("quota", "limit", "overQuotaWeight"), {}, workspace)
    return quota


def _warn_of_the_rest(
    spec: Fields, known: tuple[str, ...], harmless: dict[str, object], workspace: Workspace
) -> None:
    for key, value in spec.values.items():
        unset = value in (None, "", [], {}) or (
            value == 0 and value is not False and key not in harmless
        )
        if key not in known and not unset and value != harmless.get(key):
            workspace.warn(spec, key, f"is dropped: {_LOSSES.get(key, 'it is not a known field')}")


def _quantity(amounts: Fields, name: str) -> Any:
    try:
        return parse_quantity(str(amounts.values[name]))
    except ValueError as error:
        raise amounts.error(name, str(error)) from None


def _number(fields: Fields, key: str) -> float:
    value = _quantity(fields, key) if fields.has(key) else 0
    return int(value) if value == int(value) else float(value)


def _seconds(spec: Fields, key: str) -> int:
    if _DURATION.sub("", text := spec.text(key)) not in ("", "0"):
        raise spec.error(key, f"{text!r} is not a duration, such as 10m")
    return math.ceil(sum(float(x) * _UNIT_SECONDS[unit] for x, unit in _DURATION.findall(text)))
