"""Each of the in-memory applier's switches delays what it says, and nothing is lost by it."""

import pytest

from gangline.simulation.applier import Lag
from gangline.testing import node, pod
from tests.evicting_driver import EvictingDriver


@pytest.mark.parametrize(
    ("lag", "seen_leaving", "seen_gone", "seen_bound"),
    [
        (Lag(), None, 0, 0),
        (Lag(bind=3), None, 0, 3),
        (Lag(delete=5), 0, 5, 5),
        (Lag(watch=2), None, 2, 4),
        (Lag(bind=3, delete=5, watch=2), 2, 7, 12),
    ],
)
def test_a_preemption_takes_as_long_as_its_lags(lag, seen_leaving, seen_gone, seen_bound):
    driver = EvictingDriver(
        node("n"), pod("low", gpus=8, node="n"), pod("high", gpus=8, priority=1)
    )
    driver.lag, first = lag, {}
    for second in range(15):
        driver.run(after=second - driver.now)
        facts = {
            "leaving": driver.terminating,
            "gone": "low" not in driver.pods,
            "bound": driver.pods["high"]["spec"].get("nodeName"),
        }
        first = {fact: second for fact, true in facts.items() if true} | first
    assert (first.get("leaving"), first["gone"], first["bound"]) == (
        seen_leaving,
        seen_gone,
        seen_bound,
    )
    assert driver.evicted == ["low"]
