import pytest

from gangline.testing import gang, node, pod, pod_group, simulate
from tests.plugins.peers import finished, terminating

FIRST, SECOND = "192.0.2.1", "192.0.2.2"


def port(number=80, **fields):
    return {"containerPort": 80, "hostPort": number, **fields}


def listening(manifest, *ports):
    manifest["spec"]["containers"][0]["ports"] = list(ports)
    return manifest


def fits_beside(holder, probe):
    return bool(simulate([node("only"), holder, probe]).bindings)


@pytest.mark.parametrize(
    ("held", "wanted", "fits"),
    [
        ([port()], [port()], False),
        ([port()], [port(81)], True),
        ([port()], [port(81), port()], False),
        ([port()], [port(protocol="TCP")], False),
        ([port()], [port(protocol="UDP")], True),
        ([port(protocol="SCTP")], [port(protocol="SCTP")], False),
        ([port(0)], [port(0)], True),
        ([port(hostIP=FIRST)], [port(hostIP=FIRST)], False),
        ([port(hostIP=FIRST)], [port(hostIP=SECOND)], True),
        ([port(hostIP=FIRST)], [port()], False),
        ([port(hostIP=FIRST)], [port(hostIP="0.0.0.0")], False),
        ([port(hostIP="0.0.0.0")], [port(hostIP=FIRST)], False),
        ([port(hostIP="::")], [port(hostIP=FIRST)], True),
        ([port(hostIP=FIRST), port()], [port(hostIP=SECOND)], False),
        ([], [port(hostIP=FIRST), port()], True),
    ],
)
def test_which_ports_collide(held, wanted, fits):
    holder = listening(pod("holder", node="only"), *held)
    assert fits_beside(holder, listening(pod("probe"), *wanted)) == fits


def test_a_container_port_on_the_host_network_is_a_host_port():
    probe = listening(pod("probe", hostNetwork=True), {"containerPort": 80})
    assert not fits_beside(listening(pod("holder", node="only"), port()), probe)


@pytest.mark.parametrize(("fields", "fits"), [({}, True), ({"restartPolicy": "Always"}, False)])
def test_of_the_init_containers_only_sidecars_hold_ports(fields, fits):
    init = {"name": "init", "image": "pause", "ports": [port()], **fields}
    holder = pod("holder", node="only", initContainers=[init])
    assert fits_beside(holder, listening(pod("probe"), port())) == fits


@pytest.mark.parametrize(("state", "fits"), [(terminating, False), (finished, True)])
def test_a_port_is_held_until_the_pod_has_ended(state, fits):
    (holder,) = state([listening(pod("holder", node="only"), port())])
    assert fits_beside(holder, listening(pod("probe"), port())) == fits


@pytest.mark.parametrize(("size", "hosts"), [(3, 3), (4, 0)])
def test_members_with_one_port_take_a_node_each(size, hosts):
    group, *members = gang("g", size)
    outcome = simulate([*map(node, "abc"), group, *(listening(each, port()) for each in members)])
    assert len(set(outcome.bindings.values())) == len(outcome.bindings) == hosts


def test_members_on_single_addresses_leave_a_node_to_the_one_on_all():
    claims = [port(hostIP=FIRST), port(hostIP=SECOND), port()]
    members = [listening(pod(f"g-{i}", group="g"), claim) for i, claim in enumerate(claims)]
    at = simulate([node("a"), node("b"), pod_group("g", 3), *members]).bindings
    assert at["default/g-0"] == at["default/g-1"] != at["default/g-2"]


def test_the_message_names_the_port():
    holder = listening(pod("holder", node="only"), port(53, protocol="UDP"))
    outcome = simulate([node("only"), holder, listening(pod("probe"), port(53, protocol="UDP"))])
    assert "host port 53/UDP" in outcome.pending["default/probe"]
