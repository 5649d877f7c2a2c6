"""What the tests of an upgrade share: a cluster as 0.1 installed it, and work for every feature."""

from pathlib import Path

import yaml

from e2e.preempting import CLASSES, HIGH
from e2e.recovering import IGNORE_DISRUPTIONS
from gangline.model.kinds import LEASE, POD
from gangline.testing import gang, node, pod, wait_for
from gangline.testing.accounts import may, token_of, user_name
from gangline.testing.devices import claim_template, device_class, device_slice, templated
from gangline.testing.storage import claim, mounts, storage_class, volume
from gangline_plugins.devices.wire import CLAIM as DEVICE_CLAIM
from gangline_plugins.volumes.wire import CLAIM as VOLUME_CLAIM

NAMESPACE = "kube-system"
USER = user_name(NAMESPACE, "gangline")
FIRST_RBAC = Path(__file__).parent / "rbac-0.1.yaml"


def install(cluster, manifests):
    """Returns a kubeconfig of the scheduler's account."""
    api, manifests = cluster.api, list(filter(None, yaml.safe_load_all(manifests)))
    crds = [each for each in manifests if each["kind"] == "CustomResourceDefinition"]
    api.install_crds(crds)
    api.create_all([*(each for each in manifests if each not in crds), *CLASSES])
    wait_for(lambda: may(api, USER, "create", "", "pods/binding"))
    wait_for(lambda: may(api, USER, "create", LEASE.group, LEASE.plural, NAMESPACE))
    return cluster.write_kubeconfig(token_of(api, NAMESPACE, "gangline"))


def pool(name, size):
    """Nodes that only the jobs of that pool use."""
    return [node(f"{name}-{index}", labels={"pool": name}) for index in range(size)]


def job(name, pool, size=2, **spec):
    """A gang that takes whole nodes, and fails if a pod does for any reason but a disruption."""
    member = pod(name, gpus=8, restartPolicy="Never", nodeSelector={"pool": pool}, **spec)
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {
            "completionMode": "Indexed",
            "completions": size,
            "parallelism": size,
            "backoffLimit": 0,
            "podFailurePolicy": {"rules": [IGNORE_DISRUPTIONS]},
            "template": {"spec": member["spec"]},
        },
    }


def pods_of(api, name):
    return api.list(POD, "default", labels=f"job-name={name}")


def running(api, name):
    """The uid and node of each pod of a Job that runs and is not being deleted."""
    return {
        each["metadata"]["uid"]: each["spec"]["nodeName"]
        for each in pods_of(api, name)
        if each["status"]["phase"] == "Running" and "deletionTimestamp" not in each["metadata"]
    }


def check_features(api, scheduler, name):
    """Gangs, preemption, volumes and device claims work. It needs the controllers and a kubelet."""
    low, high, host = f"{name}-low", f"{name}-high", f"{name}-0"
    api.create_all([*pool(name, 2), job(low, name)])
    driver = f"{name}.example.com"
    api.create_all([device_class(name, driver), device_slice(host, 2, driver=driver)])
    wanted = {"name": "gpu", "exactly": {"deviceClassName": name}}
    api.create_all([claim_template(name, wanted), storage_class(name)])
    api.create_all([volume(name, name, on=host), claim(name, name)])
    api.create_all(gang(name, 2, resourceClaims=templated(name), volumes=mounts(name)))

    scheduler.wait_for(lambda: len(running(api, low)) == 2)
    api.create(job(high, name, **HIGH))
    scheduler.wait_for(lambda: len(running(api, high)) == 2)
    assert not running(api, low)

    scheduler.wait_for(lambda: list(api.bindings(name).values()) == [host, host], timeout=60)
    assert api.get(VOLUME_CLAIM, name)["spec"]["volumeName"] == name
    claims = [x for x in api.list(DEVICE_CLAIM) if x["metadata"]["name"].startswith(name)]
    given = [
        x["device"] for each in claims for x in each["status"]["allocation"]["devices"]["results"]
    ]
    assert sorted(given) == ["d0", "d1"]
