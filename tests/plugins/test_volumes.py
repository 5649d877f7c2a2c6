"""Where one pod may go, given its claims."""

import pytest

from gangline.errors import InputError
from gangline.testing import node, pod, simulate
from gangline.testing.storage import SELECTED_NODE, claim, csi_node, mounts, storage_class, volume

ZONE = "topology.kubernetes.io/zone"
OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"
DRIVER = "disk.example.com"
EBS = "ebs.csi.aws.com"
NODES = [node("a", labels={ZONE: "x"}), node("b", labels={ZONE: "y"}), node("c")]
LOCAL, MADE = storage_class("local"), storage_class("made", DRIVER)
DELETING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}
EPHEMERAL = [{"name": "tmp", "ephemeral": {"volumeClaimTemplate": claim("", "local")}}]


def edited(manifest, **parts):
    return manifest | {part: manifest.get(part, {}) | fields for part, fields in parts.items()}


def bound(name="data", modes=("ReadWriteOnce",), **options):
    return [
        claim(name, modes=modes, volumeName=f"pv-{name}"),
        volume(f"pv-{name}", modes=modes, claimRef=reference(name), **options),
    ]


def reference(name, **fields):
    return {"namespace": "default", "name": name, **fields}


def storage(kind, name, **fields):
    return {"apiVersion": "storage.k8s.io/v1", "kind": kind, "metadata": {"name": name}, **fields}


def capacity(zone, class_name="made", **fields):
    topology = {"nodeTopology": {"matchLabels": {ZONE: zone}}}
    return storage("CSIStorageCapacity", zone, storageClassName=class_name, **topology | fields)


def attachment(volume_name, node_name):
    spec = {
        "attacher": DRIVER,
        "nodeName": node_name,
        "source": {"persistentVolumeName": volume_name},
    }
    return storage("VolumeAttachment", f"{volume_name}-{node_name}", spec=spec)


def user(name, node_name, *claims):
    return pod(name, node=node_name, volumes=mounts(*claims))


def usable(objects, volumes):
    def fits(name):
        probe = pod("p", volumes=volumes, nodeSelector={"kubernetes.io/hostname": name})
        outcome = simulate([*objects, *NODES, LOCAL, MADE, probe])
        assert set(outcome.reasons.values()) <= {"Unschedulable"}, outcome.pending
        return outcome.bindings

    return "".join(filter(fits, "abc"))


REPORTING = storage("CSIDriver", DRIVER, spec={"storageCapacity": True})
IN_X = [{"matchLabelExpressions": [{"key": ZONE, "values": ["x"]}]}]
WANTS_LOCAL, WANTS_MADE = claim("data", "local", size="2Gi"), claim("data", "made", size="2Gi")
ON_A = volume("on-a", "local", size="2Gi", on="a")


def on_b(class_name="local", size="2Gi", **options):
    return volume("on-b", class_name, size=size, on="b", **options)


def selecting(operator, *values):
    test = {"key": "tier", "operator": operator, "values": values}
    wanted = claim("data", "local", selector={"matchExpressions": [test]})
    return [wanted, ON_A, on_b(labels={"tier": "fast"})]


ONE_CLAIM = {
    "bound, anywhere": (bound(), "abc"),
    "bound, on a host": (bound(on="b"), "b"),
    "bound, by two labels": (bound(on={ZONE: "x", "kubernetes.io/hostname": "a"}), "a"),
    "bound, on a host that is gone": (bound(on="z"), ""),
    "zone label spares unzoned nodes": (bound(labels={ZONE: "x"}), "ac"),
    "several zones": (bound(labels={ZONE: "x__y"}), "abc"),
    "old zone label": (bound(labels={OLD_ZONE: "y"}), "bc"),
    "region that no node has": (bound(labels={"topology.kubernetes.io/region": "r"}), "c"),
    "existing volumes": ([WANTS_LOCAL, ON_A, on_b()], "ab"),
    "too small": ([WANTS_LOCAL, ON_A, on_b(size="2G")], "a"),
    "other class": ([WANTS_LOCAL, ON_A, on_b("made")], "a"),
    "other access mode": ([WANTS_LOCAL, ON_A, on_b(modes=["ReadOnlyMany"])], "a"),
    "more access modes": ([WANTS_LOCAL, on_b(modes=["ReadOnlyMany", "ReadWriteOnce"])], "b"),
    "block device": ([WANTS_LOCAL, ON_A, on_b(volumeMode="Block")], "a"),
    "other attributes": ([WANTS_LOCAL, ON_A, on_b(volumeAttributesClassName="gold")], "a"),
    "released": ([WANTS_LOCAL, ON_A, edited(on_b(), status={"phase": "Released"})], "a"),
    "volume being deleted": ([WANTS_LOCAL, ON_A, edited(on_b(), metadata=DELETING)], "a"),
    "set aside for another": ([WANTS_LOCAL, ON_A, on_b(claimRef=reference("other"))], "a"),
    "set aside for it": ([WANTS_LOCAL, ON_A, on_b(claimRef=reference("data"))], "b"),
    "set aside for a namesake": (
        [WANTS_LOCAL, ON_A, on_b(claimRef=reference("data", uid="old"))],
        "a",
    ),
    "selector In": (selecting("In", "fast"), "b"),
    "selector NotIn": (selecting("NotIn", "fast"), "a"),
    "selector Exists": (selecting("Exists"), "b"),
    "selector DoesNotExist": (selecting("DoesNotExist"), "a"),
    "class by annotation": (
        [claim("data", annotations={"volume.beta.kubernetes.io/storage-class": "local"}), ON_A],
        "a",
    ),
    "provisioned anywhere": ([WANTS_MADE], "abc"),
    "allowed topologies, or an existing volume": (
        [claim("data", "x"), storage_class("x", DRIVER, allowedTopologies=IN_X), on_b("x")],
        "ab",
    ),
    "selected node": ([claim("data", "made", annotations={SELECTED_NODE: "b"})], "b"),
    "selected node, no provisioner": (
        [claim("data", "local", annotations={SELECTED_NODE: "a"}), ON_A],
        "",
    ),
    "capacity": (
        [WANTS_MADE, REPORTING, capacity("x", capacity="2Gi"), capacity("y", capacity="1Gi")],
        "a",
    ),
    "capacity of a driver that has not opted in": ([WANTS_MADE, capacity("x")], "abc"),
    "capacity of another class": (
        [WANTS_MADE, REPORTING, capacity("x", "local", capacity="9Gi")],
        "",
    ),
    "maximum volume size": (
        [WANTS_MADE, REPORTING, capacity("x", capacity="9Gi", maximumVolumeSize="1Gi")],
        "",
    ),
    "capacity everywhere": (
        [WANTS_MADE, REPORTING, capacity("x", capacity="9Gi", nodeTopology={})],
        "abc",
    ),
    "capacity nowhere": (
        [WANTS_MADE, REPORTING, capacity("x", capacity="9Gi", nodeTopology=None)],
        "",
    ),
    "attach limit": (
        [user("u", "a", "old"), *bound(), *bound("old"), csi_node("a", 1), csi_node("b", 1)],
        "bc",
    ),
    "limit of another driver": ([*bound(), csi_node("a", 0, "other")], "abc"),
    "a volume counts once": (
        [*bound(), *bound("old"), user("u", "a", "old"), user("v", "a", "old"), csi_node("a", 2)],
        "abc",
    ),
    "already there, on an overfull node": (
        [*bound(), user("u", "a", "data"), csi_node("a", 0), csi_node("b", 0)],
        "ac",
    ),
    "attachment without a pod": (
        [attachment("pv-old", "a"), *bound(), *bound("old"), csi_node("a", 1)],
        "bc",
    ),
    "attachment of the wanted volume, without a pod": (
        [attachment("pv-data", "a"), *bound(), csi_node("a", 1)],
        "bc",
    ),
    "attachment of a pod's volume": (
        [
            *bound(),
            *bound("old"),
            attachment("pv-old", "a"),
            user("u", "a", "old"),
            csi_node("a", 2),
        ],
        "abc",
    ),
    "unbound claims count by class": (
        [user("u", "a", "old"), WANTS_MADE, claim("old", "made"), csi_node("a", 1)],
        "bc",
    ),
    "migrated volume": (
        [*bound(driver=None, awsElasticBlockStore={"volumeID": "v"}), csi_node("a", 0, EBS)],
        "bc",
    ),
    "migrated provisioner": (
        [claim("data", "e"), storage_class("e", "kubernetes.io/aws-ebs"), csi_node("a", 0, EBS)],
        "bc",
    ),
    "ReadWriteOncePod, unused": (bound(modes=["ReadWriteOncePod"]), "abc"),
}


@pytest.mark.parametrize(("objects", "expected"), ONE_CLAIM.values(), ids=ONE_CLAIM)
def test_one_claim(objects, expected):
    assert usable(objects, mounts("data")) == expected


TWO = [claim("data", "local", size="2Gi"), claim("logs", "local")]
TWO_CLAIMS = {
    "a volume each": ([*TWO, ON_A, on_b(), volume("small", "local", on="b")], "b"),
    "one from the zone": ([*TWO, ON_A, on_b(), volume("zonal", "local", on={ZONE: "x"})], "a"),
    "one that all reach serves one claim": ([*TWO, volume("all", "local", size="2Gi"), ON_A], "a"),
    "bound apart": ([*bound(on="a"), *bound("logs", on="b")], ""),
    "attached together": ([*bound(), *bound("logs"), csi_node("a", 1), csi_node("b", 2)], "bc"),
}


@pytest.mark.parametrize(("objects", "expected"), TWO_CLAIMS.values(), ids=TWO_CLAIMS)
def test_two_claims(objects, expected):
    assert usable(objects, mounts("data", "logs")) == expected


def test_a_claim_mounted_twice_is_one_volume():
    assert usable([WANTS_LOCAL, ON_A], mounts("data", "data")) == "a"


def test_an_ephemeral_volume_is_matched_like_any_claim():
    assert usable([ON_A], EPHEMERAL) == "a"


CLAIM, VOLUME = bound()
REFUSALS = {
    "does not exist": [claim("data", namespace="other")],
    "is being deleted": [edited(CLAIM, metadata=DELETING), VOLUME],
    "has lost its volume pv-data": [edited(CLAIM, status={"phase": "Lost"})],
    "is bound to volume pv-data, which does not exist": [CLAIM],
    "is not bound yet": [claim("data", "i"), storage_class("i", volumeBindingMode="Immediate")],
    "is not bound, and its StorageClass gone does not exist": [claim("data", "gone")],
    "is ReadWriteOncePod, and another pod uses it": [
        *bound(modes=["ReadWriteOncePod"]),
        user("u", "a", "data"),
    ],
}


@pytest.mark.parametrize(("why", "objects"), REFUSALS.items(), ids=REFUSALS)
def test_a_refusal_names_the_claim(why, objects):
    outcome = simulate([*NODES, *objects, pod("p", volumes=mounts("data"))])
    assert outcome.pending["default/p"].endswith(f"PersistentVolumeClaim data {why}")


def test_a_claim_that_only_names_its_volume_is_not_bound():
    half_bound = edited(claim("data", "made", volumeName="pv-data"), status={"phase": "Pending"})
    assert usable([half_bound, VOLUME], mounts("data")) == ""


def test_an_ephemeral_volume_does_not_adopt_a_claim():
    outcome = simulate([*NODES, *bound("p-tmp"), pod("p", volumes=EPHEMERAL)])
    assert outcome.pending["default/p"].endswith("p-tmp was not created for pod p")


def test_the_smallest_volume_is_taken():
    volumes = [volume("big", "local", size="9Gi"), volume("small", "local")]
    claims = [claim("first", "local"), claim("second", "local", size="9Gi")]
    pods = [pod(name, volumes=mounts(name)) for name in ("first", "second")]
    assert not simulate([*NODES, LOCAL, *volumes, *claims, *pods]).pending


def test_a_bad_quantity_is_bad_input():
    with pytest.raises(InputError, match="'lots' is not a quantity"):
        simulate([claim("data", size="lots")])
