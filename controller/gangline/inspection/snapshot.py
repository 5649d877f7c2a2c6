"""Strips objects down to what scheduling depends on, so that a snapshot can be shared."""

from collections.abc import Iterable, Iterator
from typing import Any, TextIO

import yaml

from gangline.config import Config
from gangline.dialects.marks import UNHONOURED
from gangline.dialects.wire import timestamp
from gangline.documents import Document
from gangline.engine.scheduler import Scheduler
from gangline.inputs.feeds import feeds
from gangline.model.kinds import WORKLOAD, Kind

Body = dict[str, Any]

# The scheduler reads none of these, but they decide what becomes of a manifest that is added.
_ADMISSION = (
    WORKLOAD,
    Kind("v1", "LimitRange", "limitranges"),
    Kind("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", namespaced=False),
    Kind("resource.k8s.io/v1", "ResourceClaimTemplate", "resourceclaimtemplates"),
)
_ANNOTATIONS = (
    "gangline.dev/",
    "alpha.jobset.sigs.k8s.io/",
    "batch.kubernetes.io/",
    "gang.scheduling.koordinator.sh/",
    "kai.scheduler/",
    "kubernetes.io/config.mirror",
    "kueue.x-k8s.io/pod-group-",
    "jobset.sigs.k8s.io/restart-attempt",
    "pod-group-name",
    "scheduling.volcano.sh/group-",
    "kueue.x-k8s.io/job-min-parallelism",
    "leaderworkerset.sigs.k8s.io/",
    "pv.kubernetes.io/",
    "resource.kubernetes.io/",
    "scheduling.k8s.io/",
    "scheduling.volcano.sh/queue-name",
    "storage.alpha.kubernetes.io/migrated-plugins",
    "storageclass.beta.kubernetes.io/",
    "storageclass.kubernetes.io/",
    "volcano.sh/task-spec",
    "volume.beta.kubernetes.io/",
    "volume.kubernetes.io/",
    *UNHONOURED,
)
_METADATA = (
    "name namespace uid generation creationTimestamp deletionTimestamp labels ownerReferences"
)
_CONTAINER = "name resources ports restartPolicy restartPolicyRules"
_CONTAINER_STATUS = "name resources allocatedResources"
_POD_SPEC = (
    "activeDeadlineSeconds affinity containers hostNetwork hostUsers initContainers nodeName "
    "nodeSelector overhead preemptionPolicy priority priorityClassName resourceClaims resources "
    "restartPolicy runtimeClassName schedulerName schedulingGates schedulingGroup "
    "terminationGracePeriodSeconds tolerations topologySpreadConstraints volumes workloadRef"
)
_POD_STATUS = (
    "allocatedResources conditions containerStatuses extendedResourceClaimStatus "
    "initContainerStatuses nodeAllocatableResourceClaimStatuses nominatedNodeName phase "
    "reason resize resourceClaimStatuses resources startTime"
)
_VOLUME_WITH_CONTENT = ("name", "persistentVolumeClaim", "ephemeral")
# Free-form settings for drivers, and references to their secrets.
_OPAQUE = {
    "parameters",
    "volumeAttributes",
    "options",
    "mountOptions",
    "data",
    "attachmentMetadata",
}


def kinds_to_read(config: Config) -> list[Kind]:
    kinds = (feed.reader.kind for feed in feeds(Scheduler(config, None)))
    return list(dict.fromkeys((*kinds, *_ADMISSION)))


def snapshot(documents: Iterable[Document], now: float) -> Iterator[Body]:
    # `simulate` stops the clock at the newest timestamp, which should be that of the snapshot.
    metadata = {"name": "gangline-snapshot", "creationTimestamp": timestamp(now)}
    yield {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
    for document in documents:
        body = _stripped(document.body, "")
        if body["kind"] == "Node":
            body["status"] = _only(body.get("status", {}), "allocatable capacity declaredFeatures")
        elif body["kind"] == "Pod":
            body["status"] = _only(body.get("status", {}), _POD_STATUS)
        yield body


def _stripped(value: Any, field: str) -> Any:
    if isinstance(value, list):
        return [_stripped(item, field) for item in value]
    if not isinstance(value, dict) or field in (
        "labels",
        "matchLabels",
        "nodeSelector",
        "attributes",
    ):
        return value
    if field == "metadata":
        notes = {
            k: v for k, v in (value.get("annotations") or {}).items() if k.startswith(_ANNOTATIONS)
        }
        return _only(value, _METADATA) | ({"annotations": notes} if notes else {})
    if field in ("containers", "initContainers"):
        mounts = [_only(each, "bindMountOptions") for each in value.get("volumeMounts") or ()]
        return _only(value, _CONTAINER) | ({"volumeMounts": mounts} if any(mounts) else {})
    if field in ("containerStatuses", "initContainerStatuses"):
        return _only(value, _CONTAINER_STATUS)
    if field == "conditions" and "Scheduled" not in str(value.get("type")):
        value = value | {"message": ""}
    elif field == "volumes":
        value = {key: item if key in _VOLUME_WITH_CONTENT else {} for key, item in value.items()}
    elif "containers" in value and field != "nodeAllocatableResourceClaimStatuses":
        value = _only(value, _POD_SPEC)
    return {
        key: _stripped(item, key)
        for key, item in value.items()
        if key not in _OPAQUE and not key.endswith(("SecretRef", "secretRef"))
    }


def _only(value: Body, fields: str) -> Body:
    return {name: value[name] for name in fields.split() if name in value}


class _Dumper(yaml.CSafeDumper):
    """Quotes every text that kubectl could take for a number, which PyYAML does not always do."""

    def ignore_aliases(self, data: object) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    doubtful = text[:1] in "0123456789+-." or text.lower() in ("y", "n")
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "'" if doubtful else None)


_Dumper.add_representer(str, _represent_text)


def write_yaml(bodies: Iterable[Body], stream: TextIO) -> None:
    yaml.dump_all(bodies, stream, _Dumper, sort_keys=False)
