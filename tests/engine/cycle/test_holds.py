"""Room that is kept for gangs that have waited long, and the work that may still use it."""

from datetime import UTC, datetime

import pytest

from gangline.testing import gang, node, pod, pod_group, simulate

NOW = 1_800_000_000


def at(seconds_ago):
    return datetime.fromtimestamp(NOW - seconds_ago, UTC).isoformat()


def aged(seconds, *manifests):
    for each in manifests:
        each["metadata"]["creationTimestamp"] = at(seconds)
    return list(manifests)


def running(name, on, gpus, **spec):
    return pod(name, node=on, gpus=gpus, **spec) | {"status": {"startTime": at(0)}}


def small(name="small", **spec):
    return aged(0, pod(name, gpus=1, **spec))[0]


def run(*manifests, **holds):
    return simulate(manifests, config={"holds": holds}, now=NOW)


def two_nodes(**spec):
    return [node("n0"), node("n1"), running("busy", "n0", 8, **spec)]


@pytest.mark.parametrize(
    ("waited", "size", "holds", "held"),
    [
        (299, 2, {}, False),
        (301, 2, {}, True),
        (61, 2, {"afterSeconds": 60}, True),
        (301, 2, {"enabled": False}, False),
        (301, 2, {"oversizeAlone": False}, False),
        (301, 3, {}, False),
    ],
    ids=["young", "old", "threshold", "off", "over the share", "can never fit"],
)
def test_when_a_gang_holds_room(waited, size, holds, held):
    outcome = run(*two_nodes(), *aged(waited, *gang("g", size, gpus=8)), small(), **holds)
    assert ("default/small" in outcome.pending) == held
    # A node autoscaler must still see both.
    assert set(outcome.reasons.values()) == {"Unschedulable"}
    assert not held or "promised to other waiting pods" in outcome.pending["default/small"]


@pytest.mark.parametrize(
    ("awaited", "holder", "filler", "binds"),
    [
        ({}, {"priority": 5}, {"priority": 1}, True),
        ({}, {"priority": 5, "preemptionPolicy": "Never"}, {"priority": 1}, False),
        ({}, {}, {"priority": 1}, True),
        ({"activeDeadlineSeconds": 1000}, {}, {"activeDeadlineSeconds": 900}, True),
        ({"activeDeadlineSeconds": 1000}, {}, {"activeDeadlineSeconds": 1100}, False),
        (
            {"activeDeadlineSeconds": 1000},
            {},
            {"activeDeadlineSeconds": 900, "terminationGracePeriodSeconds": 200},
            False,
        ),
        ({}, {}, {"activeDeadlineSeconds": 1}, False),
    ],
    ids=[
        "preemptible",
        "holder is polite",
        "outranks",
        "ends in time",
        "too long",
        "grace",
        "no deadline",
    ],
)
def test_backfill(awaited, holder, filler, binds):
    waiting = aged(600, *gang("g", 2, gpus=8, **holder))
    outcome = run(*two_nodes(priority=9, **awaited), *waiting, small(**filler))
    assert ("default/small" in outcome.bindings) == binds


def test_the_nodes_nearest_to_free_are_held():
    used = {"n0": 6, "n1": 1, "n2": 7, "n3": 2}
    cluster = [*map(node, used), *(running(f"on-{n}", n, gpus) for n, gpus in used.items())]
    outcome = run(*cluster, *aged(600, *gang("g", 2, gpus=8)), *map(small, "abcde"))
    assert sorted(outcome.bindings.values()) == ["n0", "n0", "n2"]


def test_a_hold_keeps_to_the_gangs_topology():
    used = {"a0": 1, "a1": 7, "b0": 2, "b1": 2}
    cluster = [node(name, labels={"rack": name[0]}) for name in used]
    cluster += [running(f"on-{name}", name, gpus) for name, gpus in used.items()]
    rack = {"schedulingConstraints": {"topology": [{"key": "rack"}]}}
    fillers = [small(f"s{i}") for i in range(20)]
    outcome = run(*cluster, *aged(600, *gang("g", 2, gpus=8, group_spec=rack)), *fillers)
    assert len({name[0] for name in outcome.bindings.values()}) == 1


@pytest.mark.parametrize(("share", "open_nodes"), [(0.25, 6), (0.5, 4), (1, 2)])
def test_several_gangs_hold_up_to_the_share(share, open_nodes):
    names = [f"n{i}" for i in range(8)]
    cluster = [*map(node, names), *(running(f"on-{name}", name, 7) for name in names)]
    gangs = [each for name in "xyz" for each in aged(600, *gang(name, 2, gpus=8))]
    outcome = run(*cluster, *gangs, *(small(f"s{i}") for i in range(8)), maxShare=share)
    assert len(outcome.bindings) == open_nodes


def test_a_replacement_goes_before_older_work_of_equal_priority():
    started = [pod_group("g", 2), running("g-0", "n0", 8, group="g")]
    replacement = aged(0, pod("g-1", group="g", gpus=8))
    outcome = run(node("n0"), node("n1"), *aged(100, pod("older", gpus=8)), *started, *replacement)
    assert outcome.bindings == {"default/g-1": "n1"}


def test_a_replacement_holds_room_at_once():
    started = [pod_group("g", 2), running("g-0", "n0", 8, group="g"), running("other", "n1", 2)]
    outcome = run(
        node("n0"), node("n1"), *started, *aged(0, pod("g-1", group="g", gpus=8)), small()
    )
    assert not outcome.bindings
