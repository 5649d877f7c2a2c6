"""What the tests of recovery and failover share."""

from gangline.model.kinds import POD
from gangline.testing import gang, pod

IGNORE_DISRUPTIONS = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}


def configuration(**sections):
    return {"apiVersion": "gangline.dev/v1", "kind": "SchedulerConfiguration", **sections}


def binding(name):
    return f"POST .*/pods/{name}/binding"


def owned_gang(name, size, **options):
    """Its pods have a controller, of a kind that nothing serves or collects."""
    owner = {"apiVersion": "example.com/v1", "kind": "Trainer", "name": name, "uid": name}
    group, *members = gang(name, size, **options)
    for member in members:
        member["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    return [group, *members]


def job(name, size):
    """An implied gang. One failed pod would fail it."""
    template = {"spec": pod(name, restartPolicy="Never")["spec"]}
    spec = {"completionMode": "Indexed", "completions": size, "parallelism": size}
    spec |= {"backoffLimit": 0, "podFailurePolicy": {"rules": [IGNORE_DISRUPTIONS]}}
    metadata = {"name": name, "namespace": "default"}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": metadata,
        "spec": spec | {"template": template},
    }


def released(api):
    """The terminating pods, each with the reason of its DisruptionTarget."""
    return {
        name: api.condition(POD, name, "DisruptionTarget").get("reason")
        for each in api.list(POD)
        if "deletionTimestamp" in each["metadata"] and (name := each["metadata"]["name"])
    }
