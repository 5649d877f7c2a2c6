"""A reservation can keep room for pods that do not exist yet."""

from msgspec.structs import replace

from gangline.engine.cache.reservations import Purpose, Reservation
from gangline.engine.precedence.order import QueuedGroup
from gangline.engine.precedence.priority import EffectivePriority
from gangline.engine.precedence.victim_scope import VictimTraits
from gangline.testing import node, pod, pod_group
from tests.driver import Driver


def expecting_two():
    """Nodes b and c are reserved for the two pods of gang g. They would otherwise take a and b."""
    driver = Driver(
        *map(node, "abc"),
        pod_group("g", 2),
        pod("model", gpus=8, scheduler="other"),
        names=["gangline"],
    )
    view = driver.scheduler.view
    (group,) = view.groups.all()
    stand_ins = {key: replace(view.pods["default/model"], key=key) for key in ("b", "c")}
    owner = QueuedGroup(group.key, (), EffectivePriority(5, 5), VictimTraits(5, True))
    seats = {key: key for key in stand_ins}
    driver.scheduler._cache.reservations.nominate(
        Reservation(Purpose.NOMINATION, owner, seats, stand_ins)
    )
    return driver


def test_the_room_is_kept_from_equal_priorities_and_not_from_higher_ones():
    driver = expecting_two()
    driver.apply(pod("first", gpus=8, priority=5), pod("second", gpus=8, priority=5))
    assert driver.run() == {"first": "a"}
    driver.apply(pod("higher", gpus=8, priority=6))
    assert driver.run() == {"higher": "b"}


def test_the_pods_take_their_seats_as_they_come_and_the_reservation_then_ends():
    driver = expecting_two()
    driver.apply(pod("g-0", group="g", gpus=8, priority=5))
    assert driver.run() == {}
    assert len(driver.scheduler.view.nominated) == 2
    driver.apply(pod("g-1", group="g", gpus=8, priority=5))
    assert driver.run() == {"g-0": "b", "g-1": "c"}
    assert not driver.scheduler.view.nominated
