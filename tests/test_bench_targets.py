"""How the benchmark's runs become verdicts."""

import pytest

from e2e.bench.run import CPU, RATE
from e2e.bench.targets import TARGETS


def verdicts(label, ours, theirs):
    sides = {"gangline": ours, "kube-scheduler": theirs}
    runs = {name: [{label: value} for value in values] for name, values in sides.items()}
    targets = [
        each for each in TARGETS if each.theirs[:3] == ("gangs-of-8", "kube-scheduler", label)
    ]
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
