"""The API objects of a history's nodes and works."""

from gangline import testing
from gangline.testing import storage
from tests.histories.history import NODE_GPUS
from tests.histories.server import GROUPS

_LWS = "leaderworkerset.sigs.k8s.io"
RACK = "example.com/rack"
# A node has a CPU more than its GPUs call for, so that GPUs alone decide what fits.
_CPUS_PER_GPU = 8


def node(number, gpus):
    cpu = str(NODE_GPUS * _CPUS_PER_GPU + 1)
    return testing.node(f"n{number}", cpu=cpu, gpus=gpus, labels={RACK: f"r{number // 2}"})


def gpus_of(pod):
    return int(pod["spec"]["containers"][0]["resources"]["limits"][testing.GPU])


def group(work):
    manifest = {"job": _job, "led": _led_set}.get(work.dialect, _pod_group)(work)
    if work.release_after is not None:
        notes = manifest["metadata"].setdefault("annotations", {})
        notes["gangline.dev/release-degraded-after-seconds"] = str(work.release_after)
    return manifest


def _pod_group(work):
    if work.dialect == "volcano":
        spec = {"minMember": work.minimum}
        spec["minResources"] = {"cpu": f"{sum(work.gpus) * _CPUS_PER_GPU}500m"}
        manifest = testing.pod_group(work.name) | {"spec": spec}
    else:
        manifest = testing.pod_group(work.name, work.minimum or None)
        if work.stated is not None:
            manifest["spec"]["priority"] = work.stated
        if work.rack_bound:
            manifest["spec"]["schedulingConstraints"] = {"topology": [{"key": RACK}]}
        if work.whole:
            manifest["spec"]["disruptionMode"] = {"all": {}}
    return manifest | {"apiVersion": GROUPS[work.dialect][0]}


def _job(work):
    size, notes = len(work.gpus), {"gangline.dev/gang": "true"}
    notes |= {"gangline.dev/topology": RACK} if work.rack_bound else {}
    metadata = {"name": work.name, "namespace": "default", "generation": 1, "annotations": notes}
    spec = {"completionMode": "Indexed", "parallelism": size, "completions": size}
    # The template names no scheduler, so that no PodGroup is made to show the Job.
    spec["backoffLimit"] = 0
    return {"metadata": metadata, "spec": spec}


def _led_set(work):
    notes = {"gangline.dev/topology": RACK} if work.rack_bound else {}
    notes |= {"gangline.dev/disruption-mode": "PodGroup"} if work.whole else {}
    replica = {"size": len(work.gpus), "workerTemplate": {"spec": pod(work, 0, 0)["spec"]}}
    return {
        "metadata": {"name": work.name, "namespace": "default", "annotations": notes},
        "spec": {"startupPolicy": "LeaderReady", "leaderWorkerTemplate": replica},
    }


def pod(work, rank, serial, job_uid=None):
    gpus = work.gpus[rank]
    manifest = testing.pod(
        f"{work.name}-{serial}-{rank}",
        gpus=gpus,
        cpu=str(gpus * _CPUS_PER_GPU),
        labels={"work": work.name, "rank": str(rank)},
        scheduler=work.scheduler,
        priority=work.priority if rank or work.head_priority is None else work.head_priority,
        preemptionPolicy="PreemptLowerPriority" if work.preempts else "Never",
        terminationGracePeriodSeconds=work.grace,
    )
    metadata, spec = manifest["metadata"], manifest["spec"]
    manifest["status"] = {"phase": "Pending"}
    if work.queue:
        metadata["labels"]["gangline.dev/queue"] = work.queue
    if work.recreated:
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": work.name}
        metadata["ownerReferences"] = [owner | {"uid": work.name, "controller": True}]
    if work.movable:
        metadata["annotations"] = {"gangline.dev/movable": "true"}
    if work.volume_after is not None:
        spec["volumes"] = storage.mounts(work.name)
    if work.minimum is None:
        return manifest
    if work.dialect == "job":
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": work.name, "uid": job_uid}
        metadata["ownerReferences"] = [owner | {"controller": True}]
    elif work.dialect == "led":
        marks = {"name": work.name, "group-index": "0", "worker-index": str(rank)}
        metadata["labels"] |= {f"{_LWS}/{key}": value for key, value in marks.items()}
    elif work.dialect == "volcano":
        metadata.setdefault("annotations", {})["scheduling.k8s.io/group-name"] = work.name
    elif work.dialect == "native":
        spec["schedulingGroup"] = {"podGroupName": work.name}
    else:
        metadata["labels"][testing.GROUP_LABEL] = work.name
    return manifest


def queue(name, guarantee, limit):
    return testing.queue(name, gpus=guarantee, limit=limit, namespaces=["default"])


def budget(name, min_available):
    spec = {"selector": {"matchLabels": {"work": name}}, "minAvailable": min_available}
    metadata = {"name": name, "namespace": "default"}
    return {"metadata": metadata, "spec": spec, "status": {"disruptionsAllowed": 0}}
