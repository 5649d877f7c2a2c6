"""Tenants can write the attempt annotation. It puts them first in the queue, and nothing else."""

import json

import pytest

from gangline.dialects.wire import timestamp
from gangline.model.attempts import ATTEMPT
from gangline.testing import pod, pod_group, priority_class
from tests.recovering_driver import START, RecoveringDriver, owned


def forge(driver, **fields):
    """A gang `f` whose first pod was created on a node, and claims to come from an attempt."""
    driver.apply(pod_group("f", 2), *owned([pod("f-1", group="f", gpus=8)]))
    uid = {name: each["metadata"]["uid"] for (_, name), each in driver.objects.items()}
    record = {"id": "x", "started": timestamp(START), "groupUid": uid["f"], "required": 2}
    (first,) = owned([pod("f-0", group="f", node="n")])
    first["metadata"]["annotations"] = {
        ATTEMPT: json.dumps(record | {"peers": [uid["f-1"]]} | fields)
    }
    driver.apply(first)


def test_a_repair_goes_first():
    driver = RecoveringDriver(priority_class("high", 9), pod("rival", gpus=8, priority=9))
    forge(driver)
    driver.run()
    assert driver.cycles[0] == "f"


def test_precedence_evicts_nobody_and_keeps_no_room_from_a_higher_priority():
    driver = RecoveringDriver(pod("equal", gpus=4, node="n"))
    forge(driver)
    driver.run()
    driver.apply(pod("higher", gpus=4, priority=1, preemptionPolicy="Never"))
    driver.run()
    assert [each.name for plan in driver.plans for each, _ in plan.placements] == ["higher"]
    assert driver.terminating == []


def test_precedence_ends_on_time_whatever_the_start_claims_to_be():
    driver = RecoveringDriver(pod("tenant", gpus=8, node="n"))
    driver.undeletable = {"f-0"}
    forge(driver, started="2999-01-01T00:00:00Z")
    driver.wait(59)
    (entry,) = driver.scheduler._queue.entries.values()
    assert entry.queued.urgent
    driver.wait(1)
    assert not entry.queued.urgent


@pytest.mark.parametrize(
    "fields",
    [
        {"started": "0001-01-01T00:00:00+23:00"},
        {"started": "9999-12-31T23:59:59-23:00"},
        {"started": "soon"},
        {"id": "a,b"},
        {"required": "all"},
        {"groupUid": "another"},
    ],
)
def test_a_senseless_annotation_is_no_attempt(fields):
    driver = RecoveringDriver()
    forge(driver, **fields)
    driver.wait(200)
    assert [plan.repairs for plan in driver.plans] == [None]
    assert driver.deleted == []
