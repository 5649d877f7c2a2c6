"""A member is lost while the watch has yet to show the binds of its attempt."""

import pytest

from gangline.testing import node
from tests.recovering_driver import RecoveringDriver, owned_gang


def bound_unseen():
    """One pod on each of two nodes. The bind to node `n` will be the first to show."""
    driver = RecoveringDriver(node("other"), *owned_gang("a", 2, gpus=8))
    driver.run(slow_watch=True)
    driver.unseen.sort(key=lambda bind: bind.node == "n")
    return driver


def show_one_bind(driver):
    later, driver.unseen = driver.unseen[:-1], driver.unseen[-1:]
    driver.show_binds()
    driver.unseen = later
    driver.run()


@pytest.mark.parametrize("shown_before", [0, 1])
def test_a_gang_whose_node_went_is_released(shown_before):
    driver = bound_unseen()
    for _ in range(shown_before):
        show_one_bind(driver)
    driver.delete("Node", "n")
    driver.run()
    while driver.unseen:
        show_one_bind(driver)
    driver.wait(61)
    assert driver.deleted == ["a-0", "a-1"]


def test_a_gang_whose_first_member_is_rejected_is_released():
    driver = bound_unseen()
    first = driver.unseen[-1].pod.name
    show_one_bind(driver)
    driver.reject(first)
    driver.run()
    show_one_bind(driver)
    driver.wait(61)
    assert driver.deleted == sorted({"a-0", "a-1"} - {first})
