import pytest

from gangline.testing import gang, node, pod, simulate

NODES = [
    node("a", labels={"zone": "east", "generation": "3"}),
    node("b", labels={"zone": "west", "generation": "10"}),
    node("c", labels={"zone": "", "generation": "new"}),
    node("d"),
]


def label(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}


def term(*requirements):
    return {"matchExpressions": list(requirements)}


def required(*terms):
    selector = {"nodeSelectorTerms": list(terms)}
    rule = {"requiredDuringSchedulingIgnoredDuringExecution": selector}
    return {"affinity": {"nodeAffinity": rule}}


def preferred(**weights):
    terms = [{"weight": w, "preference": term(label("zone", "In", z))} for z, w in weights.items()]
    rule = {"preferredDuringSchedulingIgnoredDuringExecution": terms}
    return {"affinity": {"nodeAffinity": rule}}


EAST = label("zone", "In", "east")


@pytest.mark.parametrize(
    ("spec", "allowed"),
    [
        ({"nodeSelector": {}}, "abcd"),
        ({"nodeSelector": {"zone": "east"}}, "a"),
        ({"nodeSelector": {"zone": ""}}, "c"),
        ({"nodeSelector": {"zone": "east", "generation": "10"}}, ""),
        ({"nodeSelector": {"unheard-of": "x"}}, ""),
        (required(term(label("zone", "In", "east", "west", "north"))), "ab"),
        (required(term(label("zone", "NotIn", "east"))), "bcd"),
        (required(term(label("zone", "Exists"))), "abc"),
        (required(term(label("zone", "DoesNotExist"))), "d"),
        (required(term(label("generation", "Gt", "3"))), "b"),
        (required(term(label("generation", "Lt", "10"))), "a"),
        (required(term(label("generation", "Gt", "old"))), ""),
        (required(term(EAST, label("generation", "Gt", "3"))), ""),
        (required(term(EAST), term(label("generation", "Gt", "3"))), "ab"),
        (required({}), ""),
        (required({}, term(EAST)), "a"),
        (required(), ""),
        (required({"matchFields": [label("metadata.name", "In", "b")]}), "b"),
        (required({"matchFields": [label("metadata.name", "NotIn", "b")]}), "acd"),
        (required(term(EAST) | {"matchFields": [label("metadata.name", "In", "b")]}), ""),
        (required(term(EAST)) | {"nodeSelector": {"zone": "west"}}, ""),
    ],
)
def test_the_nodes_that_a_pod_may_use(spec, allowed):
    outcome = simulate([*NODES, *gang("g", 4, min_count=1, gpus=8, **spec)])
    assert "".join(sorted(outcome.bindings.values())) == allowed


@pytest.mark.parametrize(
    ("weights", "chosen"),
    [({"west": 1}, "b"), ({"east": 10, "west": 90}, "b"), ({"east": 1}, "a"), ({"north": 9}, "d")],
)
def test_a_preference_outweighs_packing(weights, chosen):
    cluster = [*NODES, pod("old", gpus=7, node="d"), pod("p", gpus=1, **preferred(**weights))]
    assert simulate(cluster).bindings == {"default/p": chosen}


def test_a_rule_whose_plugin_is_off_is_not_ignored():
    config = {"plugins": [{"name": "node-affinity", "enabled": False}]}
    outcome = simulate([*NODES, pod("p", nodeSelector={"zone": "west"}), pod("q")], config=config)
    assert outcome.reasons == {"default/p": "Unsupported"}
