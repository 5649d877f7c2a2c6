"""Requests that add up to more than an int64 holds."""

import pytest

from gangline.testing import node, pod
from tests.evicting_driver import EvictingDriver


def giants(count):
    return [pod(f"giant-{number}", memory="64Pi", node="n") for number in range(count)]


@pytest.mark.parametrize("count", [1, 127, 128, 129, 200, 256, 300])
def test_a_node_under_absurd_requests_takes_no_more_until_the_last_has_left(count):
    driver = EvictingDriver(node("n", pods=1000, cpu="1000"), *giants(count), pod("small"))
    for number in range(count):
        assert driver.run() == {}
        driver.delete("Pod", f"giant-{number}")
    driver.apply(pod("rest", memory="767Gi"), pod("extra"))
    assert set(driver.run()) == {"small", "rest"}
