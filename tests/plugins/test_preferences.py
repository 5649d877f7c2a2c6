"""Soft rules. Packing pulls the other way in each case, so that the preference is what decides."""

from collections import Counter

import pytest

from gangline.testing import gang, pod, simulate
from tests.plugins.peers import (
    HOST,
    PREFERRED,
    ZONED,
    ZONES,
    chosen_node,
    near,
    nodes,
    running,
    spread,
    term,
)

BUSY_A1 = running("a1", app="filler", cpu="80", memory="600Gi")
FULL = {"pods": 0}
DISLIKED = {"key": "old", "effect": "PreferNoSchedule"}


def weighted(kind, *pairs):
    return {kind: {PREFERRED: [{"weight": w, "podAffinityTerm": rule} for w, rule in pairs]}}


def likes(*pairs):
    return weighted("podAffinity", *pairs)


def dislikes(*pairs):
    return weighted("podAntiAffinity", *pairs)


def likes_nodes(*triples):
    preferences = [
        {
            "weight": weight,
            "preference": {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]},
        }
        for weight, key, value in triples
    ]
    return {"nodeAffinity": {PREFERRED: preferences}}


def softly_spread(key="zone"):
    return [spread(key, whenUnsatisfiable="ScheduleAnyway")]


DB, CACHE, WEB = term(HOST), term(HOST, "cache"), term(HOST, "web")
BOTH = running("b1") + running("c1", app="cache")
CASES = {
    "no preference": ({}, BOTH, "a1"),
    "affinity": (likes((1, DB)), BOTH, "b1"),
    "the heavier term": (likes((10, DB), (90, CACHE)), BOTH, "c1"),
    "each pod adds": (likes((50, DB)), running("b1", "b2", "b2"), "b2"),
    "nobody to be near": (likes((100, DB)), [], "a1"),
    "anti-affinity": (dislikes((1, DB)), running("a1", "a2", "b1", "c1", "bare"), "b2"),
    "both kinds": (likes((50, term())) | dislikes((50, DB)), running("b1"), "b2"),
    "liked by a running pod": ({}, running("c1", affinity=likes((1, WEB))), "c1"),
    "required by a running pod": ({}, running("c1", affinity=near(WEB)), "c1"),
    "disliked by a running pod": ({}, running("a1", affinity=dislikes((1, WEB))), "a2"),
    "node affinity": (likes_nodes((1, "zone", "c")), [], "c1"),
    "node weights add up": (
        likes_nodes((50, "zone", "c"), (40, "zone", "b"), (40, HOST, "b2")),
        [],
        "b2",
    ),
    "no such node": (likes_nodes((100, "zone", "z")), [], "a1"),
}


@pytest.mark.parametrize(("affinity", "others", "chosen"), CASES.values(), ids=CASES)
def test_preferred_affinity(affinity, others, chosen):
    probe = pod("p", labels={"app": "web"}, affinity=affinity)
    assert chosen_node(probe, BUSY_A1 + others) == chosen


def test_a_favourite_that_is_full_does_not_drown_out_the_second_choice():
    probe = pod("p", affinity=likes((100, DB), (1, CACHE)))
    assert chosen_node(probe, BUSY_A1 + BOTH, b1=FULL) == "c1"


def test_a_crowded_zone_that_is_full_does_not_hide_the_skew_between_the_others():
    probe = pod("p", labels={"app": "db"}, topologySpreadConstraints=softly_spread())
    others = BUSY_A1 + running("a1", *["c1"] * 40)
    assert chosen_node(probe, others, c1=FULL) == "b1"


def test_preferred_spread_takes_a_crowded_zone_before_a_node_in_none():
    probe = pod("p", labels={"app": "db"}, topologySpreadConstraints=softly_spread())
    others = running("bare", app="filler", cpu="80") + running("a1", "b1", "c1")
    assert chosen_node(probe, others) in ZONED


def test_a_gang_that_prefers_to_spread_does():
    members = gang("g", 9, labels={"app": "db"}, topologySpreadConstraints=softly_spread())
    hosts = simulate(nodes() + members).bindings.values()
    assert Counter(ZONES[host] for host in hosts) == {"a": 3, "b": 3, "c": 3}


@pytest.mark.parametrize(("tolerations", "chosen"), [([], "a2"), ([{"operator": "Exists"}], "a1")])
def test_prefer_no_schedule_is_avoided_unless_tolerated(tolerations, chosen):
    probe = pod("p", tolerations=tolerations)
    assert chosen_node(probe, BUSY_A1, a1={"taints": [DISLIKED]}) == chosen


def test_where_every_node_is_disliked_the_fewest_taints_win():
    twice = {name: {"taints": [DISLIKED, DISLIKED | {"key": "slow"}]} for name in ZONES}
    assert chosen_node(pod("p"), BUSY_A1, **twice | {"b2": {"taints": [DISLIKED]}}) == "b2"
