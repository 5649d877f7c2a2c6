import pytest

from gangline.testing import gang, node, pod, simulate


def asking(name, requests, **options):
    return pod(name, containers=[{"name": "main", "resources": {"requests": requests}}], **options)


@pytest.mark.parametrize(
    ("resource", "offered", "too_much"),
    [
        ("cpu", "2", "2001m"),
        ("memory", "1Gi", "1073741825"),
        ("memory", "9007199254740992", "9007199254740993"),
        ("ephemeral-storage", "1G", "1Gi"),
        ("hugepages-2Mi", "4Mi", "6Mi"),
        ("example.com/fpga", "1", "2"),
        ("example.com/fpga", "0", "1"),
        ("memory", "1Pi", "1e100"),
    ],
)
def test_a_request_fits_to_the_last_unit(resource, offered, too_much):
    host = node("n")
    host["status"]["allocatable"][resource] = offered
    outcome = simulate(
        [host, asking("over", {resource: too_much}), asking("exact", {resource: offered})]
    )
    assert outcome.bindings == {"default/exact": "n"}
    assert outcome.pending == {"default/over": f"0 of 1 pods fit: 1 node lacks {resource}"}


def test_a_resource_that_no_node_has_fits_nowhere():
    assert simulate([node("n"), asking("p", {"example.com/fpga": "1"})]).bindings == {}


def test_pods_that_ask_for_nothing_still_count():
    outcome = simulate([node("n", pods=2), *(asking(name, {}) for name in "abc")])
    assert outcome.pending == {"default/c": "0 of 1 pods fit: 1 node has too many pods"}


@pytest.mark.parametrize(
    ("phase", "metadata", "holds_room"),
    [
        ("Pending", {}, True),
        ("Running", {}, True),
        ("Unknown", {}, True),
        ("Running", {"deletionTimestamp": "2026-01-01T00:00:00Z"}, True),
        ("Succeeded", {}, False),
        ("Failed", {}, False),
    ],
)
def test_the_pods_of_every_scheduler_hold_room_until_they_end(phase, metadata, holds_room):
    theirs = pod("theirs", gpus=8, node="n", scheduler="other") | {"status": {"phase": phase}}
    theirs["metadata"] |= metadata
    assert bool(simulate([node("n"), theirs, pod("p", gpus=1)]).pending) == holds_room


def test_an_overfull_resource_stops_only_those_who_ask_for_it():
    cluster = [node("n", gpus=4), pod("old", gpus=8, node="n"), pod("cpu"), pod("gpu", gpus=1)]
    assert simulate(cluster).bindings == {"default/cpu": "n"}


def test_the_message_names_the_shortfall():
    nodes = [node(f"n{i}", gpus=8 if i < 3 else 0) for i in range(6)]
    outcome = simulate([*nodes, *gang("g", 4, gpus=8)])
    assert set(outcome.pending.values()) == {"3 of 4 pods fit: 6 nodes lack nvidia.com/gpu"}
