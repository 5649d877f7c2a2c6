"""Who gets spare room."""

from collections import Counter

import pytest

from gangline.dialects.queues import written_history
from gangline.testing import GPU, queue
from tests.engine.sharing.teams import (
    cluster,
    many,
    nodes,
    report,
    runs,
    settled,
    waiting_gang,
    wants,
)

DAY = 86_400


def by_team(names):
    return dict(Counter(name[0] for name in names))


@pytest.mark.parametrize(
    ("queues", "expected"),
    [
        ([queue("a", gpus=0), queue("b")], {"a": 4, "b": 4}),
        ([queue("a", gpus=0, weight=3), queue("b")], {"a": 6, "b": 2}),
        ([queue("a", gpus=4), queue("b")], {"a": 6, "b": 2}),
        ([queue("a", gpus=0, limit=1), queue("b")], {"a": 1, "b": 7}),
        ([queue("a", gpus=0)], {"a": 4, "b": 4}),
    ],
)
@pytest.mark.parametrize("elastic", [False, True])
def test_free_room_is_shared_whatever_the_priorities(queues, expected, elastic):
    greedy = {"priority": 1000, "preemptionPolicy": "Never"}
    first = (
        waiting_gang("a", 8, min_count=1, **greedy) if elastic else many(wants, "a", 8, **greedy)
    )
    driver = cluster(nodes(1), queues, first, many(wants, "b", 8))
    assert by_team(settled(driver)) == expected
    assert not driver.evicted


def test_a_family_shares_as_one():
    queues = [queue("p", gpus=0), queue("a", parent="p"), queue("b", parent="p"), queue("c")]
    driver = cluster(nodes(1), queues, *(many(wants, name, 8) for name in "abc"))
    assert by_team(settled(driver)) == {"a": 2, "b": 2, "c": 4}


def test_the_dominant_resource_decides():
    quotas = [{"resource": GPU}, {"resource": "cpu"}]
    running = [runs("a0", "n0", 1, cpu="60"), runs("b0", "n0", 4), runs("z", "n0", 2)]
    driver = cluster(
        nodes(1), queue("a", quotas=quotas), queue("b"), running, wants("a1"), wants("b1")
    )
    assert set(driver.run()) == {"b1"}


def test_priority_orders_a_queues_own_work():
    driver = cluster(
        nodes(1), queue("a", gpus=4), wants("a-low", 2), wants("a-high", 8, priority=1)
    )
    assert set(settled(driver)) == {"a-high"}
    assert not driver.evicted


def _after_a_has_borrowed_for_a_day():
    driver = cluster(nodes(1), queue("a", gpus=0), queue("b"), runs("a-past", "n0", 8))
    driver.run()
    driver.run(DAY)
    driver.delete("Pod", "a-past")
    driver.run()
    return driver


@pytest.mark.parametrize("restart", [False, True])
def test_recent_use_shifts_the_order_and_survives_a_restart(restart):
    driver = _after_a_has_borrowed_for_a_day()
    history = report(driver, "a").history
    assert list(history.recently_borrowed.values()) == [pytest.approx(4000)]
    if restart:
        stored = queue("a", gpus=0) | {"status": {"history": written_history(history)}}
        driver = cluster(nodes(1), stored, queue("b"), now=driver.now)
    driver.apply(wants("a", 8), wants("b", 8))
    assert set(settled(driver)) == {"b"}
    assert report(driver, "a").history.used_seconds == {GPU: 8 * DAY}


def test_recent_use_causes_no_eviction():
    driver = _after_a_has_borrowed_for_a_day()
    driver.apply(*many(runs, "a", 4, "n0"), *many(runs, "b", 4, "n0"), wants("b-more"))
    assert not settled(driver)
    assert not driver.evicted


def test_a_borrower_does_not_evict_what_would_leave_the_other_with_less():
    driver = cluster(nodes(1), queue("a", gpus=0), queue("b"), runs("a", "n0", 8), wants("b"))
    assert not settled(driver)


def test_unqueued_work_between_two_borrowers_starts_no_ring_of_evictions():
    running = [*many(runs, "a", 2, "n0", 3, priority=10), runs("z", "n0", 2, priority=5)]
    driver = cluster(nodes(1), queue("a", gpus=0), queue("b"), running, wants("b", 2))
    assert not settled(driver)
