"""Short names for work that can be moved, and a controller that brings it back."""

from copy import deepcopy

from gangline.dialects.wire import timestamp
from gangline.model.attempts import MOVABLE
from gangline.testing import pod
from tests.engine.sharing.teams import cluster
from tests.recovering_driver import owned

LONG_AFTER = 10_000


def movable(name, host, gpus, **options):
    [made] = owned([pod(name, node=host, gpus=gpus, **options)], name=name)
    made["metadata"]["annotations"] = {MOVABLE: "true"}
    return made


def waited(*parts, **options):
    return cluster(*parts, now=LONG_AFTER, **options)


def replacement(manifest, now):
    new = deepcopy(manifest)
    metadata = new["metadata"]
    new["metadata"] = {key: metadata[key] for key in ("namespace", "labels", "ownerReferences")}
    new["metadata"] |= {"name": f"new-{metadata['name']}", "creationTimestamp": now}
    new["metadata"]["annotations"] = metadata.get("annotations", {})
    new["spec"].pop("nodeName")
    new.pop("status", None)
    return new


def come_back(driver):
    """The evicted pods leave, and are made again. Returns what then starts."""
    leaving = [driver.pods[name] for name in driver.terminating]
    driver.apply(*(replacement(each, timestamp(driver.now)) for each in leaving))
    started = driver.run(1)
    for each in leaving:
        driver.delete("Pod", each["metadata"]["name"])
    return started | driver.run(1)
