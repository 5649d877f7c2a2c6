"""Pre-bind writes against a server that fails in chosen ways."""

import anyio
import msgspec
import pytest

from gangline.kube.errors import ApiError, Unanswered
from gangline.live.apply.preparer import Preparation
from gangline.live.notifier import Notifier
from gangline.testing import node, pod, pod_group
from gangline.testing.storage import SELECTED_NODE, claim, mounts, storage_class
from tests.driver import Driver

CONFLICT = ApiError(409, "Conflict", "the object has been modified")


class Server:
    """Keeps each claim's selected node. `faults` has the errors for its next patches, or None."""

    def __init__(self, **faults):
        self.selected = {}
        self.patches = []
        self._faults = faults

    async def request(self, method, path, body=None, **_):
        name = path.rpartition("/")[2]
        await anyio.lowlevel.checkpoint()
        if method == "PATCH":
            self.patches.append((name, body["metadata"]["resourceVersion"]))
            fault = self._faults[name].pop(0) if self._faults.get(name) else None
            if not isinstance(fault, ApiError):
                self.selected[name] = body["metadata"]["annotations"][SELECTED_NODE]
            if fault:
                raise fault
        metadata = {"resourceVersion": "2", "annotations": {SELECTED_NODE: self.selected.get(name)}}
        return msgspec.json.encode({"metadata": metadata})


async def attempt(server, *claims, unbound=None):
    """Prepares a gang with a member for each claim, and undoes that. Returns the failure."""
    objects = [node("a"), storage_class("made", "disk.example.com"), pod_group("g", len(claims))]
    for rank, name in enumerate(claims):
        objects += [claim(name, "made"), pod(f"g-{rank}", group="g", volumes=mounts(name))]
        objects[-2]["metadata"]["resourceVersion"] = "1"
    scheduler = Driver(*objects, config={"binding": {"prepareTimeoutSeconds": 0.001}}).scheduler
    plan = scheduler.step(0).outcome
    preparation = Preparation(plan, scheduler, server, anyio.Semaphore(1))
    failure = await preparation.run(Notifier())
    await preparation.undo(unbound or {member.key for member, _ in plan.placements})
    return failure


async def test_a_shared_claim_is_written_once_and_every_patch_names_a_version():
    server = Server()
    assert (await attempt(server, "x", "x")).startswith("gave up")
    assert server.patches == [("x", "1"), ("x", "2")]


async def test_a_refused_write_stops_the_rest_and_those_before_are_undone():
    server = Server(y=[CONFLICT])
    assert "cannot update PersistentVolumeClaim y: 409" in await attempt(server, "x", "y", "z")
    assert server.selected == {"x": None}


async def test_a_write_whose_reply_was_lost_is_undone():
    server = Server(x=[Unanswered("timed out")])
    assert "timed out" in await attempt(server, "x")
    assert server.selected == {"x": None}


async def test_a_write_in_doubt_that_never_landed_is_left_alone():
    server = Server(x=[ApiError(504, "Timeout", "")])
    await attempt(server, "x")
    assert server.patches == [("x", "1")]


@pytest.mark.parametrize(("fault", "left"), [(CONFLICT, None), (ApiError(403, "", ""), "a")])
async def test_an_undo_is_tried_again_only_if_that_could_help(fault, left):
    server = Server(x=[None, fault])
    await attempt(server, "x")
    assert server.selected == {"x": left}


async def test_what_a_bound_member_uses_is_kept():
    server = Server()
    await attempt(server, "x", "x", "y", unbound={"default/g-1", "default/g-2"})
    assert server.selected == {"x": "a", "y": None}
