"""What the tests of preemption and holds share."""

from gangline.model.kinds import POD, Kind
from gangline.testing import priority_class

CLASSES = [priority_class("high", 100), priority_class("middle", 50)]
HIGH = {"priorityClassName": "high"}
BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
STRICT = {"plugins": [{"name": "preemption", "args": {"disruptionBudgets": "Strict"}}]}


def disruption_budget(name, labels, min_available):
    spec = {"selector": {"matchLabels": labels}, "minAvailable": min_available}
    return {
        "apiVersion": BUDGET.api_version,
        "kind": BUDGET.name,
        "metadata": {"name": name},
        "spec": spec,
    }


def terminating(api):
    pods = (each["metadata"] for each in api.list(POD))
    return sorted(each["name"] for each in pods if "deletionTimestamp" in each)


def nominations(api):
    return {
        each["metadata"]["name"]: each["status"]["nominatedNodeName"]
        for each in api.list(POD)
        if each["status"].get("nominatedNodeName")
    }


def mark(api, name, namespace="default"):
    return api.condition(POD, name, "DisruptionTarget", namespace)


def refused(api, name, namespace="default"):
    """The message of a pod that is Unschedulable, or None."""
    condition = api.condition(POD, name, "PodScheduled", namespace)
    return condition["message"] if condition.get("reason") == "Unschedulable" else None
