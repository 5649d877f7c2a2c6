"""What the API server's admission plugins add to a pod."""

import logging
from collections import defaultdict
from typing import Any, NamedTuple

from gangline.documents import Document
from gangline.documents.fields import Fields, updated
from gangline.model.nodes import NOT_READY_TAINTS
from gangline.model.pods import DEFAULT_SCHEDULER
from gangline.simulation.control_plane.objects import (
    LIMIT_RANGE,
    PRIORITY_CLASS,
    RUNTIME_CLASS,
    Objects,
)
from gangline.text import suggestion

logger = logging.getLogger(__name__)

_PREEMPTS = "PreemptLowerPriority"
_DEFAULT_TOLERATION_SECONDS = 300


class _PriorityClass(NamedTuple):
    value: int
    name: str
    preemption_policy: str = _PREEMPTS


_SYSTEM_CLASSES = (
    _PriorityClass(2_000_000_000, "system-cluster-critical"),
    _PriorityClass(2_000_001_000, "system-node-critical"),
)


class _ContainerDefaults(NamedTuple):
    requests: dict[str, Any]
    limits: dict[str, Any]


class PodAdmission:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._priority_classes = {known.name: known for known in _SYSTEM_CLASSES}
        global_defaults = []
        for document in objects.of_kind(PRIORITY_CLASS):
            fields = Fields(document)
            known = _PriorityClass(
                fields.integer("value") or 0,
                document.body["metadata"]["name"],
                fields.text("preemptionPolicy") or _PREEMPTS,
            )
            self._priority_classes[known.name] = known
            if fields.flag("globalDefault"):
                global_defaults.append(known)
        # Of several global defaults, the server takes the lowest.
        self._default_priority = min(global_defaults, default=_PriorityClass(0, ""))
        self._container_defaults = _container_defaults_by_namespace(objects)
        self._missing_runtime_classes: set[str] = set()

    def admit(self, pod: Document) -> Document:
        spec = Fields(pod).mapping("spec")
        is_new = not self._objects.is_from_cluster(pod)
        runtime_class = self._runtime_class(spec, is_new)
        changes = {
            "schedulerName": spec.text("schedulerName") or DEFAULT_SCHEDULER,
            "tolerations": _tolerations(spec, runtime_class),
            **self._priority(spec),
        }
        if runtime_class:
            changes |= _overhead_and_selector(spec, runtime_class, is_new)
        if is_new and (defaults := self._container_defaults.get(pod.body["metadata"]["namespace"])):
            for key in ("initContainers", "containers"):
                if containers := spec.mappings(key):
                    changes[key] = [_with_defaults(container, defaults) for container in containers]
        return updated(pod, "spec", changes)

    def _priority(self, spec: Fields) -> dict[str, Any]:
        name, priority = spec.text("priorityClassName"), spec.integer("priority")
        if priority is not None:
            # A dumped pod has its priority already, so its class need not be in the input.
            known = self._priority_classes.get(name, _PriorityClass(priority, name))
        elif not name:
            known = self._default_priority
        elif name in self._priority_classes:
            known = self._priority_classes[name]
        else:
            raise spec.error(
                "priorityClassName",
                f"there is no PriorityClass {name!r} in the input. "
                f"{suggestion(name, self._priority_classes)}",
            )
        changes = {
            "priority": known.value if priority is None else priority,
            "preemptionPolicy": spec.text("preemptionPolicy") or known.preemption_policy,
        }
        return changes | {"priorityClassName": known.name} if known.name else changes

    def _runtime_class(self, spec: Fields, is_new: bool) -> Fields | None:
        if not (name := spec.text("runtimeClassName")):
            return None
        if document := self._objects.get(RUNTIME_CLASS, "", name):
            return Fields(document)
        # A missing class is no error, because most, such as `nvidia`, do not affect placement.
        if is_new and name not in self._missing_runtime_classes:
            self._missing_runtime_classes.add(name)
            logger.warning(
                "%s: there is no RuntimeClass %r in the input, "
                "so any overhead, node selector or tolerations that it adds are left out",
                spec.document.describe(),
                name,
            )
        return None


def _overhead_and_selector(spec: Fields, runtime_class: Fields, is_new: bool) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    overhead = runtime_class.mapping("overhead").mapping("podFixed").values
    if overhead and not spec.mapping("overhead").values:
        changes["overhead"] = overhead
    if required := runtime_class.mapping("scheduling").texts("nodeSelector"):
        own = spec.texts("nodeSelector")
        for key, value in required.items():
            if is_new and own.get(key, value) != value:
                cause = f"{own[key]!r} conflicts with {value!r}, which its RuntimeClass requires"
                raise spec.mapping("nodeSelector").error(key, cause)
        changes["nodeSelector"] = required | own
    return changes


def _tolerations(spec: Fields, runtime_class: Fields | None) -> list[dict[str, Any]]:
    own = spec.mappings("tolerations")
    tolerations = [toleration.values for toleration in own]
    covered = {each.text("key") for each in own if each.text("effect") in ("", "NoExecute")}
    tolerations += [
        {
            "key": key,
            "operator": "Exists",
            "effect": "NoExecute",
            "tolerationSeconds": _DEFAULT_TOLERATION_SECONDS,
        }
        for key in NOT_READY_TAINTS
        if key not in covered and "" not in covered
    ]
    if runtime_class:
        for toleration in runtime_class.mapping("scheduling").mappings("tolerations"):
            if toleration.values not in tolerations:
                tolerations.append(toleration.values)
    return tolerations


def _container_defaults_by_namespace(objects: Objects) -> dict[str, _ContainerDefaults]:
    by_namespace: dict[str, _ContainerDefaults] = defaultdict(lambda: _ContainerDefaults({}, {}))
    for limit_range in objects.of_kind(LIMIT_RANGE):
        namespace = limit_range.body["metadata"]["namespace"]
        for item in Fields(limit_range).mapping("spec").mappings("limits"):
            if item.text("type") != "Container":
                continue
            # The server fills a LimitRange's own gaps: default from max, defaultRequest from
            # default and then from min.
            limits = item.mapping("max").values | item.mapping("default").values
            requests = item.mapping("min").values | limits | item.mapping("defaultRequest").values
            earlier = by_namespace[namespace]
            by_namespace[namespace] = _ContainerDefaults(
                requests | earlier.requests, limits | earlier.limits
            )
    return dict(by_namespace)


def _with_defaults(container: Fields, defaults: _ContainerDefaults) -> dict[str, Any]:
    resources = container.mapping("resources")
    requests, limits = resources.mapping("requests").values, resources.mapping("limits").values
    # A container's own limit becomes its request before any LimitRange is consulted.
    default_requests = {
        name: amount for name, amount in defaults.requests.items() if name not in limits
    }
    filled = {"requests": default_requests | requests, "limits": defaults.limits | limits}
    return container.values | {"resources": resources.values | filled}
