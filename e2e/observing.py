"""What the scheduler has written, as a user would read it."""

import json

from gangline.model.kinds import POD, POD_GROUP


def pod_condition(api, name):
    return api.condition(POD, name, "PodScheduled")


def group_condition(api, name):
    return api.condition(POD_GROUP, name, "PodGroupScheduled")


def attempt(api, name):
    """What all the pods of one attempt have in common."""
    record = json.loads(api.get(POD, name)["metadata"]["annotations"]["gangline.dev/attempt"])
    return {key: value for key, value in record.items() if key != "peers"}


def event_reasons(api, kind, name):
    """Oldest first, and only those about the object that has the name now."""
    uid = api.get(kind, name)["metadata"]["uid"]
    return [each["reason"] for each in api.events(name) if each["involvedObject"]["uid"] == uid]
