"""What a DRA driver's controller says of the devices that it has been asked to get ready."""

from contextlib import suppress

from gangline.model.kinds import RESOURCE_CLAIM
from gangline.testing import ApiError

WHOLE_DEVICE_GATES = (
    "DRAPartitionableDevices",
    "DRADeviceBindingConditions",
    "DRAExtendedResource",
)
GATES = (*WHOLE_DEVICE_GATES, "DRAConsumableCapacity")


def report(api, claim, condition):
    """Sets the condition on each device of the claim that has binding conditions."""
    true = {"type": condition, "status": "True", "reason": "Test", "message": ""}
    true["lastTransitionTime"] = "2026-01-01T00:00:00Z"
    devices = [
        {key: result[key] for key in ("driver", "pool", "device")} | {"conditions": [true]}
        for result in _conditional(claim)
    ]
    metadata = claim["metadata"]
    patch = {"metadata": {"uid": metadata["uid"]}, "status": {"devices": devices}}
    api.patch(RESOURCE_CLAIM, metadata["name"], patch, metadata["namespace"], subresource="status")


def get_all_ready(api):
    for claim in api.list(RESOURCE_CLAIM):
        if _conditional(claim) and not claim["status"].get("devices"):
            # The allocation can be taken back meanwhile.
            with suppress(ApiError):
                report(api, claim, "Ready")


def _conditional(claim):
    results = claim["status"].get("allocation", {}).get("devices", {}).get("results", ())
    return [each for each in results if each.get("bindingConditions")]
