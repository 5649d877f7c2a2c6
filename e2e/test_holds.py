"""Holds on the real server."""

import json

import pytest

from e2e.observing import group_condition
from e2e.preempting import CLASSES, HIGH, nominations, refused, terminating
from gangline.model.kinds import EVENT, POD, POD_GROUP
from gangline.testing import gang, node, pod

CONFIG = {
    "apiVersion": "gangline.dev/v1",
    "kind": "SchedulerConfiguration",
    "holds": {"afterSeconds": 1},
}


@pytest.fixture(scope="module")
def until(start_shared_scheduler):
    return start_shared_scheduler(config=CONFIG).wait_for


def held(api, name):
    return api.get(POD_GROUP, name).get("status", {}).get("held")


def test_held_room_is_shown_and_kept_and_the_gang_stays_visible_to_autoscalers(api, until):
    api.create_namespace("other")
    api.create_all([node("n0"), node("n1"), pod("busy", node="n0", gpus=8, namespace="other")])
    api.create_all([*gang("patient", 2, gpus=8), *gang("huge", 3, gpus=8)])
    shown = until(lambda: held(api, "patient"))
    assert shown == {"reason": "LongWait", "nodes": 2, "nodeNames": ["n0", "n1"]}
    until(lambda: all("room is held" in (refused(api, f"patient-{i}") or "") for i in range(2)))
    assert not nominations(api)

    api.create(pod("small", gpus=1, namespace="other"))
    assert "promised" in until(lambda: refused(api, "small", "other"))
    assert "patient" not in json.dumps([api.list(kind, "other") for kind in (POD, EVENT)])
    assert not held(api, "huge")

    api.delete(POD, "busy", "other")
    until(lambda: len(api.bindings("patient")) == 2)
    until(lambda: not held(api, "patient"))
    assert group_condition(api, "patient")["status"] == "True"


def test_a_holder_preempts_its_backfill(api, until):
    api.create_all([*CLASSES, node("n0"), node("n1"), pod("busy", node="n0", gpus=8, **HIGH)])
    api.create_all(gang("g", 2, gpus=8, **HIGH))
    until(lambda: held(api, "g"))
    api.create(pod("filler", gpus=1))
    until(lambda: api.bindings().get("filler") == "n1")
    api.delete(POD, "busy")
    until(lambda: terminating(api) == ["filler"])
    until(lambda: (held(api, "g") or {}).get("reason") == "Preemption")
    api.delete(POD, "filler")
    until(lambda: len(api.bindings("g")) == 2)


def test_a_gang_that_lost_a_member_holds_room_for_its_replacement(api, until):
    api.create_all([node("n0"), node("n1"), *gang("g", 2, gpus=8)])
    until(lambda: len(api.bindings()) == 2)
    host = api.bindings()["g-1"]
    api.delete(POD, "g-1", grace=None)
    api.create_all([pod("older", gpus=8), pod("g-2", group="g", gpus=8)])
    assert until(lambda: held(api, "g")) == {
        "reason": "Replacement",
        "nodes": 1,
        "nodeNames": [host],
    }
    api.delete(POD, "g-1")
    until(lambda: api.bindings().get("g-2") == host)
