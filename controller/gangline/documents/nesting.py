"""Finds pod templates and Job templates by their shape, in kinds that we may never have seen."""

from collections.abc import Iterator
from typing import Any

from gangline.documents.fields import Fields

# Nothing in these makes a pod.
_INERT = ("metadata", "status")
_WITHOUT_TEMPLATES = (
    "TrainJob",
    "SparkApplication",
    "ScheduledSparkApplication",
    "Workflow",
    "CronWorkflow",
)


def nested(fields: Fields) -> Iterator[Fields]:
    """The mapping and those within it, but not the parts of a pod."""
    yield fields
    if is_pod_spec(fields.values):
        return
    for key, value in list(fields.values.items()):
        if isinstance(value, dict) and key not in _INERT:
            yield from nested(fields.mapping(key))
        elif isinstance(value, list) and all(isinstance(item, dict) for item in value):
            for item in fields.mappings(key):
                yield from nested(item)


def is_pod_spec(value: Any) -> bool:
    return isinstance(value, dict) and (
        isinstance(value.get("containers"), list) or has_link_field(value)
    )


def has_link_field(spec: dict[str, Any]) -> bool:
    # Other kinds have a workloadRef too, but none with a podGroup in it.
    links = (("schedulingGroup", "podGroupName"), ("workloadRef", "podGroup"))
    return any(isinstance(spec.get(key), dict) and name in spec[key] for key, name in links)


def is_pod_template(fields: Fields) -> bool:
    return is_pod_spec(fields.values.get("spec"))


def job_templates(top: Fields) -> Iterator[Fields]:
    """A Job itself, or the Job templates of a CronJob, a JobSet or a kind that embeds one."""
    for fields in nested(top):
        values = fields.values
        if (values.get("apiVersion"), values.get("kind")) == ("batch/v1", "Job"):
            yield fields
        if isinstance(values.get("jobTemplate"), dict):
            yield fields.mapping("jobTemplate")
        if isinstance(values.get("replicatedJobs"), list):
            yield from (entry.mapping("template") for entry in fields.mappings("replicatedJobs"))


def is_read_elsewhere(value: Any, key: str) -> bool:
    """Whether a selector or a field reference in the value uses this label or annotation."""
    if isinstance(value, dict):
        parts = (item for name, item in value.items() if name not in ("labels", "annotations"))
        return key in value or any(is_read_elsewhere(part, key) for part in parts)
    if isinstance(value, list):
        return any(is_read_elsewhere(item, key) for item in value)
    return isinstance(value, str) and (value == key or value.endswith(f"['{key}']"))


def makes_pods(top: Fields) -> bool:
    """Whether an object other than a pod holds a pod's spec, or is known to name one elsewhere."""
    kind = top.values.get("kind")
    if kind in ("Pod", "CustomResourceDefinition", "ResourceSlice"):
        return False
    return kind in _WITHOUT_TEMPLATES or any(is_pod_spec(x.values) for x in nested(top))
