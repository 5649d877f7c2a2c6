import pytest

from gangline.testing import pod
from tests.plugins.peers import (
    EVERY_NODE,
    HOST,
    ZONED,
    allowed_nodes,
    apart,
    finished,
    near,
    running,
    term,
    terminating,
)

A, B = {"a1", "a2"}, {"b1", "b2"}


def expression(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


def namespace(name, **labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


ANY_APP = term(labelSelector=expression("app", "Exists"))
NOT_DB = term(labelSelector=expression("app", "NotIn", "db"))
FAST = term(HOST, labelSelector={"matchLabels": {"disk": "fast"}})
DB_AND_CACHE = running("a1") + running("b1", app="cache")

# The terms, the running pods, and the nodes in a domain with a pod that they match.
ONE_TERM = {
    "zone": (term(), DB_AND_CACHE, A),
    "host": (term(HOST), DB_AND_CACHE, {"a1"}),
    "nobody matches": (term(app="other"), DB_AND_CACHE, set()),
    "exists": (ANY_APP, DB_AND_CACHE, A | B),
    "not in": (NOT_DB, DB_AND_CACHE, B),
    "empty selector": (term(labelSelector={}), DB_AND_CACHE, A | B),
    "no selector": ({"topologyKey": "zone"}, DB_AND_CACHE, set()),
    "match on an unlabelled node": (term(), running("bare"), set()),
    "terminating match": (term(), terminating(running("a1")), A),
    "finished match": (term(), finished(running("a1")), set()),
}


@pytest.mark.parametrize(("rule", "others", "occupied"), ONE_TERM.values(), ids=ONE_TERM)
def test_affinity_wants_the_domains_that_anti_affinity_shuns(rule, others, occupied):
    labels = {"app": "web"}
    assert allowed_nodes(pod("p", labels=labels, affinity=near(rule)), others) == occupied
    shunning = pod("p", labels=labels, affinity=apart(rule))
    assert allowed_nodes(shunning, others) == EVERY_NODE - occupied


def test_only_a_pod_that_matches_every_affinity_term_is_company():
    probe = pod("p", affinity=near(term(), FAST))
    one_each = running("a1") + running("a1", app="cache", labels={"disk": "fast"})
    assert allowed_nodes(probe, one_each + running("b1", labels={"disk": "fast"})) == {"b1"}


def test_each_anti_affinity_term_counts_on_its_own():
    probe = pod("p", affinity=apart(term(), term(HOST, "cache")))
    assert allowed_nodes(probe, DB_AND_CACHE) == {"b2", "c1", "bare"}


@pytest.mark.parametrize(
    ("terms", "others", "allowed"),
    [
        pytest.param([term()], [], ZONED, id="first of its kind"),
        pytest.param([term()], running("b1"), B, id="second"),
        pytest.param([term()], running("bare"), ZONED, id="the other is in no domain"),
        pytest.param([term()], running("b1", namespace="x"), ZONED, id="the other is foreign"),
        pytest.param([term(), FAST], [], set(), id="matches one term of two"),
        pytest.param([term(namespaces=["x"])], [], set(), id="outside its own namespaces"),
        pytest.param([term(), term(HOST)], running("bare"), set(), id="in a domain of one term"),
    ],
)
def test_the_first_pod_rule(terms, others, allowed):
    assert allowed_nodes(pod("p", labels={"app": "db"}, affinity=near(*terms)), others) == allowed


@pytest.mark.parametrize(
    ("fields", "allowed"),
    [
        ({}, {"a1"}),
        ({"namespaces": ["red"]}, {"b1"}),
        ({"namespaces": ["default", "blue"]}, {"a1", "c1"}),
        ({"namespaceSelector": {}}, {"a1", "b1", "c1"}),
        ({"namespaceSelector": {"matchLabels": {"team": "r"}}}, {"b1"}),
        ({"namespaceSelector": {"matchLabels": {"team": "none"}}}, set()),
        ({"namespaceSelector": expression("team", "DoesNotExist")}, {"a1"}),
        ({"namespaceSelector": expression("kubernetes.io/metadata.name", "In", "blue")}, {"c1"}),
        (
            {"namespaceSelector": expression("team", "In", "r"), "namespaces": ["blue"]},
            {"b1", "c1"},
        ),
    ],
)
def test_namespaces(fields, allowed):
    others = [namespace("red", team="r"), namespace("blue", team="b"), *running("a1")]
    others += running("b1", namespace="red") + running("c1", namespace="blue")
    assert allowed_nodes(pod("p", affinity=near(term(HOST, **fields))), others) == allowed


RELEASES = [
    *running("a1", labels={"release": "one"}),
    *running("b1", labels={"release": "two"}),
    *running("c1"),
]
NOT_TWO = expression("release", "NotIn", "two")


@pytest.mark.parametrize(
    ("fields", "allowed"),
    [
        ({"matchLabelKeys": ["release"]}, {"a1"}),
        ({"mismatchLabelKeys": ["release"]}, {"b1", "c1"}),
        ({"matchLabelKeys": ["absent"], "mismatchLabelKeys": ["missing"]}, {"a1", "b1", "c1"}),
        ({"mismatchLabelKeys": ["release"], "labelSelector": NOT_TWO}, {"c1"}),
    ],
)
def test_label_keys(fields, allowed):
    probe = pod("p", labels={"release": "one"}, affinity=near(term(HOST, **fields)))
    assert allowed_nodes(probe, RELEASES) == allowed


def test_a_label_added_after_the_pod_was_stored_does_not_narrow_its_terms():
    rule = term(HOST, matchLabelKeys=["release"])
    probe = pod("p", labels={"release": "one"}, affinity=near(rule))
    probe["metadata"]["resourceVersion"] = "7"
    assert allowed_nodes(probe, RELEASES) == {"a1", "b1", "c1"}


def guard(place="a1", *, namespace="default", **fields):
    rule = term(app="web", **fields)
    return running(place, labels={"release": "one"}, namespace=namespace, affinity=apart(rule))


@pytest.mark.parametrize(
    ("others", "closed"),
    [
        pytest.param(guard(), A, id="zone"),
        pytest.param(guard(key=HOST), {"a1"}, id="host"),
        pytest.param(guard("bare"), set(), id="in no domain"),
        pytest.param(guard(namespace="x"), set(), id="foreign"),
        pytest.param(guard(namespace="x", namespaces=["default"]), A, id="names ours"),
        pytest.param(guard(namespace="x", namespaceSelector={}), A, id="selects ours"),
        pytest.param(guard(matchLabelKeys=["release"]), set(), id="its own release only"),
        pytest.param(guard(mismatchLabelKeys=["release"]), A, id="other releases"),
        pytest.param(terminating(guard()), A, id="terminating"),
        pytest.param(finished(guard()), set(), id="finished"),
        pytest.param(running("a1", affinity=near(term(app="web"))), set(), id="only attracts"),
    ],
)
def test_the_anti_affinity_of_running_pods(others, closed):
    probe = pod("p", labels={"app": "web", "release": "two"})
    assert allowed_nodes(probe, others) == EVERY_NODE - closed
