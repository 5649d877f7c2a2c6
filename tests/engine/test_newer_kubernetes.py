"""Declared features, required CSI drivers, and waiting for an autoscaler."""

from gangline.testing import node, pod, simulate
from tests.dialects.workloads import manifest
from tests.driver import Driver


def test_a_pod_goes_only_where_the_feature_that_it_needs_is_declared():
    asking, new = pod("p", hostNetwork=True, hostUsers=False), node("new")
    new["status"]["declaredFeatures"] = ["UserNamespacesHostNetworkSupport"]
    driver = Driver(node("a"), node("new"), asking)
    assert not driver.run()
    assert "UserNamespacesHostNetworkSupport" in driver.condition("p").message
    driver.apply(new)
    assert driver.run(15) == {"p": "new"}


def test_a_driver_can_keep_its_pods_off_the_nodes_that_lack_it():
    def cluster_wide(version, kind, name, **spec):
        return manifest(version, kind, name, **spec) | {"metadata": {"name": name}}

    storage, csi = "storage.k8s.io/v1", {"driver": "d", "volumeHandle": "v"}
    bound = {"pv.kubernetes.io/bind-completed": "yes"}
    objects = [
        node("a"),
        node("b"),
        cluster_wide(storage, "CSIDriver", "d", preventPodSchedulingIfMissing=True),
        cluster_wide("v1", "PersistentVolume", "v", csi=csi, capacity={"storage": "1Gi"}),
        manifest("v1", "PersistentVolumeClaim", "c", bound, volumeName="v"),
        pod("p", volumes=[{"name": "c", "persistentVolumeClaim": {"claimName": "c"}}]),
    ]
    assert not simulate(objects).bindings
    installed = cluster_wide(storage, "CSINode", "b", drivers=[{"name": "d", "nodeID": "b"}])
    assert simulate([*objects, installed]).bindings == {"default/p": "b"}


def test_preemption_can_wait_for_new_nodes():
    full = [node("a"), pod("victim", gpus=8, node="a"), pod("urgent", gpus=8, priority=10)]
    config = {"priorities": {"preemptionDelaySeconds": 120}}
    patient, relieved = Driver(*full, config=config), Driver(*full, config=config)
    assert not patient.run(100) and not relieved.run(100)
    relieved.apply(node("b"))
    assert relieved.run(15) == {"urgent": "b"}
    assert patient.run(30) == {"urgent": "a"}
