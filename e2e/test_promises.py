"""The promises over time, beside the real controllers and the real kube-scheduler.

Victims take a moment to leave, and a ReplicaSet brings them back.
"""

import pytest

from e2e.policies import policy
from e2e.preempting import (
    BUDGET,
    CLASSES,
    HIGH,
    STRICT,
    disruption_budget,
    nominations,
    refused,
    terminating,
)
from gangline.model.kinds import COMPOSITE_POD_GROUP, EVENT, NODE, POD, Kind
from gangline.testing import ControlPlane, Kubelet, gang, node, pod, storage, wait_for

CONTROLLERS = (
    "replicaset-controller",
    "disruption-controller",
    "persistentvolume-binder-controller",
)
CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
CRD = Kind(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", False
)
LOW = {"app": "low"}


class Cluster:
    def __init__(self, control_plane, kubelet):
        self.control_plane, self.api, self.kubelet = control_plane, control_plane.api, kubelet
        self.scheduler = None

    def start(self, **config):
        self.scheduler = self.control_plane.start_gangline(config=config)
        self.scheduler.wait_for_log('"Scheduling"')

    def until(self, condition):
        return self.scheduler.wait_for(condition)

    def fill(self, count, scheduler="gangline"):
        """Gives it so many nodes, each full with a pod of one ReplicaSet."""
        template = pod("", gpus=8, labels=LOW, scheduler=scheduler)
        spec = {"replicas": count, "selector": {"matchLabels": LOW}}
        spec["template"] = {"metadata": {"labels": LOW}, "spec": template["spec"]}
        self.api.create_all(node(f"n{number}") for number in range(count))
        self.api.create(
            {
                "apiVersion": "apps/v1",
                "kind": "ReplicaSet",
                "metadata": {"name": "low"},
                "spec": spec,
            }
        )
        self.until(lambda: len(self.running("low")) == count)

    def protect(self, min_available):
        self.api.create(disruption_budget("low", LOW, min_available))
        self.until(lambda: self.api.get(BUDGET, "low")["status"]["currentHealthy"])

    def running(self, prefix):
        return {
            each["metadata"]["name"]
            for each in self.api.list(POD)
            if each["metadata"]["name"].startswith(prefix) and each["status"]["phase"] == "Running"
            if "deletionTimestamp" not in each["metadata"]
        }

    def evictions(self):
        return sum(each["reason"] == "Preempted" for each in self.api.list(EVENT))

    def tainted(self):
        return [
            each["metadata"]["name"] for each in self.api.list(NODE) if each["spec"].get("taints")
        ]


@pytest.fixture
def cluster(server_binaries):
    """Each test has its own, because these restart the server, delete CRDs and add permissions."""
    with ControlPlane() as control_plane, Kubelet(control_plane.api, stop_delay=0.5) as kubelet:
        control_plane.install_crds()
        control_plane.api.create_all(CLASSES)
        control_plane.start_controller_manager(CONTROLLERS)
        yield Cluster(control_plane, kubelet)


def test_a_budget_of_one_lets_one_of_four_preemptors_in_also_across_a_server_restart(cluster):
    api, tops = cluster.api, [f"top-{number}" for number in range(4)]

    def still_nominated():
        return nominations(api).keys() - api.bindings().keys()

    cluster.start(**STRICT)
    cluster.fill(4)
    cluster.protect(3)
    api.create_all(pod(name, gpus=8, **HIGH) for name in tops)
    cluster.until(lambda: cluster.running("top") and sum(bool(refused(api, x)) for x in tops) == 3)
    survivors = cluster.running("low")
    assert (len(survivors), still_nominated()) == (3, set())

    cluster.control_plane.restart_api_server()
    api.create_all([pod("later", gpus=8, **HIGH), pod("small")])
    cluster.until(lambda: refused(api, "later") and cluster.running("small"))
    assert (cluster.running("low"), still_nominated()) == (survivors, set())


def test_nobody_is_evicted_until_the_volume_is_provisioned(cluster):
    api = cluster.api
    cluster.start()
    cluster.fill(2)
    api.create_all(
        [storage.storage_class("slow", "disk.example.com"), storage.claim("data", "slow")]
    )
    api.create(pod("top", gpus=8, volumes=storage.mounts("data"), **HIGH))
    cluster.until(lambda: api.condition(POD, "top", "PodScheduled").get("reason") == "Preparing")
    message = api.condition(POD, "top", "PodScheduled")["message"]
    assert message == "waiting for PersistentVolumeClaim data to be provisioned"
    assert (len(cluster.running("low")), cluster.evictions()) == (2, 0)

    metadata = api.get(CLAIM, "data")["metadata"]
    host = metadata["annotations"][storage.SELECTED_NODE]
    reference = {name: metadata[name] for name in ("namespace", "name", "uid")}
    api.create(storage.volume("disk", "slow", on=host, claimRef=reference))
    cluster.until(lambda: cluster.running("top") and cluster.evictions())
    assert (api.bindings()["top"], cluster.evictions()) == (host, 1)


def test_it_stops_evicting_for_kube_scheduler_and_wins_with_the_taint(cluster):
    api, control_plane = cluster.api, cluster.control_plane
    control_plane.start_kube_scheduler()
    cluster.start()
    cluster.fill(2, scheduler="default-scheduler")
    # The victims leave one after the other, so kube-scheduler has a node before the gang has two.
    cluster.kubelet.stop_delay = float("inf")

    def lose_a_node():
        leaving = cluster.until(lambda: len(found := terminating(api)) == 2 and found)
        cluster.until(
            lambda: sum(bool(refused(api, x["metadata"]["name"])) for x in api.list(POD)) == 4
        )
        for count, name in enumerate(leaving, 1):
            api.delete(POD, name)
            cluster.until(
                lambda count=count: len(cluster.running("low")) == count or cluster.running("g")
            )
            if count == 1:
                assert not cluster.running("g")

    api.create_all(gang("g", 2, gpus=8, **HIGH))
    lose_a_node()
    lose_a_node()
    cluster.until(lambda: "it stops evicting for 10 minutes" in (refused(api, "g-0") or ""))
    assert "pods of the scheduler default-scheduler took the room" in refused(api, "g-0")
    cluster.until(lambda: cluster.evictions() == 4 and not nominations(api))

    cluster.scheduler.kill()
    for name in ("g-0", "g-1"):
        api.delete(POD, name)
    control_plane.grant_scheduler({"apiGroups": [""], "resources": ["nodes"], "verbs": ["patch"]})
    taints = {"binding": {"taintNominatedNodes": True}}
    cluster.start(**taints)
    api.create_all(gang("winner", 2, gpus=8, **HIGH))
    first, last = cluster.until(lambda: len(found := terminating(api)) == 2 and found)
    assert cluster.tainted() == ["n0", "n1"]
    cluster.scheduler.kill()
    api.delete(POD, first)
    cluster.start(**taints)
    api.delete(POD, last)
    cluster.until(lambda: len(cluster.running("winner")) == 2 and not cluster.tainted())


def test_a_refused_node_and_a_refused_victim_are_passed_over(cluster):
    api = cluster.api
    api.create_all([*(node(f"n{number}") for number in range(4)), pod("probe", scheduler="nobody")])
    api.create(pod("sacred", gpus=8, node="n1"))
    api.create_all(
        pod(f"middle-{x}", gpus=8, node=x, priorityClassName="middle") for x in ("n2", "n3")
    )
    rule = {
        "apiGroups": [""],
        "operations": ["CREATE", "DELETE"],
        "resources": ["pods", "pods/binding"],
    }
    expression = (
        "request.operation == 'DELETE' ? oldObject.metadata.name != 'sacred'"
        " : !has(object.target) || object.target.name != 'n0'"
    )

    def probe():
        api.transport.request("DELETE", POD.path("default", "sacred"), {"dryRun": ["All"]})

    with policy(api, wait_for, "default", rule, expression, "not this one", probe):
        cluster.start()
        api.create(pod("top", gpus=8, **HIGH))
        cluster.until(lambda: cluster.running("top"))
        assert api.bindings()["top"] in ("n2", "n3")
        assert cluster.running("sacred") and len(cluster.running("middle")) == 1


def test_racks_go_to_gangs_in_their_order_under_churn_and_a_lost_crd_stops_nobody(cluster):
    api, racks = cluster.api, range(6)
    bound_to_a_rack = {"schedulingConstraints": {"topology": [{"key": "rack"}]}}
    for rack in racks:
        api.create_all(node(f"n{rack}{x}", labels={"rack": str(rack)}) for x in "ab")
        api.create(pod(f"old-{rack}", gpus=8, node=f"n{rack}a"))
    cluster.start()
    for rack in racks:
        api.create_all(gang(f"g{rack}", 2, gpus=8, group_spec=bound_to_a_rack))
        cluster.until(lambda rack=rack: refused(api, f"g{rack}-1"))
        api.create(pod(f"churn-{rack}", node="n0a"))
        api.delete(POD, f"churn-{rack}")
    for rack in racks:
        api.delete(POD, f"old-{rack}")
        started = cluster.until(
            lambda rack=rack: len(found := cluster.running("g")) == 2 * (rack + 1) and found
        )
        assert {name[:2] for name in started} == {f"g{each}" for each in range(rack + 1)}

    api.delete(CRD, COMPOSITE_POD_GROUP.resource)
    cluster.scheduler.wait_for_log("No longer reading")
    api.create(pod("lone"))
    cluster.until(lambda: cluster.running("lone"))
