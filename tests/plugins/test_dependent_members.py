"""Gangs whose members have rules about each other, in every order of arrival."""

from collections import Counter
from itertools import permutations

import pytest

from gangline.testing import pod, pod_group, simulate
from tests.plugins.peers import HOST, ZONES, apart, near, nodes, running, spread, term


def member(app, **spec):
    return {"labels": {"app": app}, **spec}


def placements(members, others=()):
    """The members' nodes, as they are listed, for each order. Names follow the order too."""
    for order in permutations(range(len(members))):
        pods = [pod(f"g-{rank}", group="g", **members[index]) for rank, index in enumerate(order)]
        outcome = simulate([*nodes(), *others, pod_group("g", len(pods)), *pods])
        assert set(outcome.reasons.values()) <= {"Unschedulable"}
        ranks = sorted(range(len(order)), key=order.__getitem__)
        yield [outcome.bindings.get(f"default/g-{rank}") for rank in ranks]


def test_the_leader_goes_where_its_workers_fit_too():
    worker = member("worker", gpus=8, affinity=near(term(app="leader")))
    # Packing draws the leader to c1, whose zone has room for one worker.
    for hosts in placements([member("leader"), worker, worker], running("c1", cpu="50")):
        assert {ZONES[host] for host in hosts} in ({"a"}, {"b"})


def test_a_chain_of_affinities():
    chain = [
        member("first"),
        member("second", affinity=near(term(HOST, "first"))),
        member("third", affinity=near(term(HOST, "second")), nodeSelector={HOST: "b2"}),
    ]
    for hosts in placements(chain):
        assert hosts == ["b2"] * 3


def test_one_per_host_within_one_zone():
    alike = member("db", affinity=near(term()) | apart(term(HOST)))
    for hosts in placements([alike, alike | {"cpu": "2"}], running("c1", app="filler", cpu="50")):
        assert set(hosts) in ({"a1", "a2"}, {"b1", "b2"})


def test_a_member_without_rules_makes_way_for_one_that_repels_it():
    shy = member("shy", affinity=apart(term(app="plain")), nodeSelector={"zone": "a"})
    for shy_host, plain_host in placements([shy, member("plain", gpus=8)]):
        assert ZONES[shy_host] == "a" != ZONES[plain_host]


def test_members_of_several_sizes_spread_evenly():
    members = [member("db", gpus=n, topologySpreadConstraints=[spread()]) for n in (8, 8, 8, 4)]
    for hosts in placements(members):
        assert sorted(Counter(ZONES[host] for host in hosts).values()) == [1, 1, 2]


def test_a_member_without_rules_raises_the_floor_for_one_that_spreads():
    rule = spread(nodeAffinityPolicy="Ignore")
    spreading = member("db", topologySpreadConstraints=[rule], nodeSelector={"zone": "a"})
    for spreading_host, plain_host in placements([spreading, member("db")], running("a1", "b1")):
        assert (ZONES[spreading_host], plain_host) == ("a", "c1")


ONE_PER_ZONE = member("db", affinity=apart(term()) | near(term(app="anchor")))
IMPOSSIBLE = {
    "each waits for the other": [
        member("left", affinity=near(term(app="right"))),
        member("right", affinity=near(term(app="left"))),
    ],
    "near and apart": [
        member("left", affinity=near(term(HOST, "right"))),
        member("right", affinity=apart(term(HOST, "left"))),
    ],
    "more members than zones": [ONE_PER_ZONE] * 4,
    "no zone holds them": [member("db", gpus=8, affinity=near(term()))] * 3,
}


@pytest.mark.parametrize("members", IMPOSSIBLE.values(), ids=IMPOSSIBLE)
def test_contradictions_bind_nothing(members):
    for hosts in placements(members, running("a1", "b1", "c1", app="anchor")):
        assert not any(hosts)
