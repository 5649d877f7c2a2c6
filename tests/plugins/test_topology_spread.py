import pytest

from gangline.testing import pod
from tests.plugins.peers import (
    HOST,
    REQUIRED,
    ZONED,
    allowed_nodes,
    finished,
    running,
    spread,
    terminating,
)

A, B, C = {"a1", "a2"}, {"b1", "b2"}, {"c1"}
ONE_EACH = running("a1", "b1", "c1")


def probe(*rules, app="db", **spec):
    labels = {"app": app, "release": "new"}
    return pod("p", labels=labels, topologySpreadConstraints=list(rules), **spec)


CASES = {
    "empty cluster": (probe(spread()), [], ZONED),
    "skew of one": (probe(spread()), running("a1"), B | C),
    "level": (probe(spread()), ONE_EACH, ZONED),
    "skew of two": (probe(spread(maxSkew=2)), running("a1", "a2", "b1"), B | C),
    "by host": (probe(spread(HOST)), running("a1", "bare"), ZONED - {"a1"}),
    "does not count itself": (probe(spread(), app="web"), running("a1", "a2", "b1"), B | C),
    "other labels": (probe(spread()), running("a1", app="web"), ZONED),
    "other namespace": (probe(spread()), running("a1", namespace="x"), ZONED),
    "terminating": (probe(spread()), terminating(running("a1")), ZONED),
    "finished": (probe(spread()), finished(running("a1")), ZONED),
    "empty selector": (probe(spread(labelSelector={})), running("a1", "a2"), ZONED),
    "no selector": (probe(spread(labelSelector=None)), running("a1", "a2"), ZONED),
    "enough domains": (probe(spread(minDomains=3)), ONE_EACH, ZONED),
    "too few domains": (probe(spread(minDomains=4)), ONE_EACH, set()),
    "too few, with room": (probe(spread(minDomains=4)), running("a1", "b1"), C),
    "label keys": (
        probe(spread(matchLabelKeys=["release", "absent"])),
        running("a1", labels={"release": "old"}) + running("b1", labels={"release": "new"}),
        A | C,
    ),
    "label keys alone": (
        probe(spread(labelSelector={}, matchLabelKeys=["release"])),
        running("b1", labels={"release": "new"}),
        A | C,
    ),
    "two rules": (probe(spread(), spread(HOST)), ONE_EACH, {"a2", "b2"}),
    "a node needs every key to count": (
        probe(spread(maxSkew=9), spread(HOST)),
        running(*sorted(ZONED)),
        ZONED,
    ),
    "but not those of preferences": (
        probe(spread(whenUnsatisfiable="ScheduleAnyway"), spread(HOST)),
        running(*sorted(ZONED)),
        {"bare"},
    ),
    "schedule anyway": (
        probe(spread(whenUnsatisfiable="ScheduleAnyway")),
        running("a1", "a2"),
        ZONED | {"bare"},
    ),
}


@pytest.mark.parametrize(("spreading", "others", "allowed"), CASES.values(), ids=CASES)
def test_allowed_nodes(spreading, others, allowed):
    assert allowed_nodes(spreading, others) == allowed


def avoiding(key, value):
    avoid = {"matchExpressions": [{"key": key, "operator": "NotIn", "values": [value]}]}
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [avoid]}}}


@pytest.mark.parametrize(
    ("fields", "allowed"),
    [
        ({}, A | B),
        ({"nodeAffinityPolicy": "Honor"}, A | B),
        ({"nodeAffinityPolicy": "Ignore"}, set()),
        ({"minDomains": 3}, set()),
    ],
)
def test_node_affinity_policy(fields, allowed):
    spreading = probe(spread(**fields), affinity=avoiding("zone", "c"))
    assert allowed_nodes(spreading, running("a1", "b1")) == allowed


def test_pods_on_nodes_that_do_not_count_are_left_out_of_their_domain():
    spreading = probe(spread(), affinity=avoiding(HOST, "a1"))
    assert allowed_nodes(spreading, running("a1")) == ZONED - {"a1"}


@pytest.mark.parametrize(
    ("fields", "effect", "tolerations", "allowed"),
    [
        ({}, "NoSchedule", [], set()),
        ({"nodeTaintsPolicy": "Ignore"}, "NoSchedule", [], set()),
        ({"nodeTaintsPolicy": "Honor"}, "NoSchedule", [], A | B),
        ({"nodeTaintsPolicy": "Honor"}, "NoExecute", [], A | B),
        ({"nodeTaintsPolicy": "Honor"}, "PreferNoSchedule", [], C),
        ({"nodeTaintsPolicy": "Honor"}, "NoSchedule", [{"operator": "Exists"}], C),
    ],
)
def test_node_taints_policy(fields, effect, tolerations, allowed):
    spreading = probe(spread(**fields), tolerations=tolerations)
    tainted = {"taints": [{"key": "kept", "effect": effect}]}
    assert allowed_nodes(spreading, running("a1", "b1"), c1=tainted) == allowed
