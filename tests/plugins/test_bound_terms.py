"""Pods that other schedulers have bound can have any number of terms."""

import pytest

from gangline.model.selectors import PodSelector
from gangline.testing import node, pod
from tests.driver import Driver
from tests.plugins.peers import HOST, apart


def repels(*expressions):
    keys = ("key", "operator", "values")
    listed = [dict(zip(keys, each, strict=False)) for each in expressions]
    return {"topologyKey": HOST, "labelSelector": {"matchExpressions": listed}}


KINDS = {
    "distinct keys": lambda n: repels((f"k{n}", "Exists")),
    "all but one job": lambda n: repels(("job", "Exists"), ("job", "NotIn", [f"j{n}"])),
    "one shared label": lambda n: repels(("app", "In", ["a"]), (f"k{n}", "DoesNotExist")),
}


@pytest.mark.parametrize("kind", KINDS)
def test_they_cost_a_bounded_amount_and_still_repel(kind, monkeypatch):
    tried, matches = [], PodSelector.matches
    monkeypatch.setattr(PodSelector, "matches", lambda *x: tried.append(1) or matches(*x))

    def selectors_tried(terms):
        guard = pod("guard", node="n0", affinity=apart(*map(KINDS[kind], range(terms))))
        driver = Driver(node("n0"), guard)
        tried.clear()
        labels = {f"k{terms - 1}": "", "job": "j7", "app": "a"}
        driver.apply(pod("repelled", labels=labels), pod("plain"))
        assert driver.run() == {"plain": "n0"}
        driver.delete("Pod", "guard")
        assert driver.run() == {"repelled": "n0"}
        return len(tried)

    assert selectors_tried(6000) == selectors_tried(2000)
