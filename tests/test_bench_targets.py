"""How the benchmark's runs become verdicts."""

import pytest

from e2e.bench import steady
from e2e.bench.run import CPU, RATE
from e2e.bench.targets import TARGETS


def verdicts(label, ours, theirs):
    sides = {"gangline": ours, "kube-scheduler": theirs}
    runs = {name: [{label: value} for value in values] for name, values in sides.items()}
    targets = [each for each in TARGETS if each.theirs == ("gangs-of-8", "kube-scheduler", label)]
    measured = [(each, each.ratios({"gangs-of-8": runs})) for each in targets]
    return [target.is_met(ratios) for target, ratios in measured if ratios]


@pytest.mark.parametrize(
    ("label", "ours", "theirs", "expected"),
    [
        pytest.param(RATE, [250], [100], [True], id="at the goal"),
        pytest.param(RATE, [240, 240, 900], [100, 100, 100], [False], id="one lucky round"),
        pytest.param(RATE, [300, 150, 200], [100, 50, 100], [True], id="paired by round"),
        pytest.param(CPU, [5], [10], [False], id="less is better"),
        pytest.param(CPU, [4], [10], [True], id="little enough"),
        pytest.param(RATE, [250], [], [], id="no peer, no verdict"),
    ],
)
def test_a_target_is_judged_by_the_median_ratio(label, ours, theirs, expected):
    assert verdicts(label, ours, theirs) == expected


@pytest.mark.parametrize(("cores", "met"), [([0.4, 0.5, 0.9], True), ([0.4, 0.6, 0.6], False)])
def test_a_target_without_a_peer_is_judged_by_the_median_figure(cores, met):
    [target] = [each for each in TARGETS if each.ours == ("steady", "gangline", steady.CORES)]
    results = {"steady": {"gangline": [{steady.CORES: each} for each in cores]}}
    assert target.is_met(target.ratios(results)) == met
