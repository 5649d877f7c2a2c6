import json
from contextlib import asynccontextmanager

import pytest

from e2e.eventually import eventually
from gangline.kube import informer as informer_module
from gangline.kube.backoff import Backoff
from gangline.kube.client import connect
from gangline.kube.informer import Informer
from gangline.kube.tasks import plain_task_group
from gangline.model.kinds import NODE
from gangline.testing import node

pytest_plugins = ["e2e.proxy"]

WATCH = r"nodes\?watch=true"


class Mirror:
    def __init__(self):
        self.objects = {}
        self.lists = []

    def decode(self, raw):
        return json.loads(bytes(raw))["metadata"]

    def put(self, item):
        self.objects[item["name"]] = item

    def delete(self, item):
        del self.objects[item["name"]]

    async def replace(self, items):
        self.objects = {item["name"]: item for item in items}
        self.lists.append(sorted(self.objects))


@asynccontextmanager
async def mirroring(kubeconfig, **options):
    mirror = Mirror()
    async with connect(kubeconfig) as client, plain_task_group() as tasks:
        informer = Informer(client, NODE, mirror, backoff=Backoff(0.02, 0.1), **options)
        assert not informer.healthy
        tasks.start_soon(informer.run)
        await eventually(informer.synced.is_set)
        yield informer, mirror
        tasks.cancel_scope.cancel()


async def test_pages_make_one_list_and_changes_follow(api, proxy):
    api.create_all(map(node, "abcde"))
    async with mirroring(proxy.admin_kubeconfig, page_size=2) as (informer, mirror):
        assert informer.healthy
        api.create(node("f"))
        large = "x" * 200_000
        api.patch(NODE, "a", {"metadata": {"annotations": {"large": large}}})
        api.delete(NODE, "b")
        await eventually(lambda: sorted(mirror.objects) == list("acdef"))
        assert mirror.objects["a"]["annotations"]["large"] == large
    assert mirror.lists == [list("abcde")]
    assert len(proxy.seen("limit=2")) == 3
    assert not proxy.seen("limit=2.*resourceVersion")


async def test_a_list_that_fails_midway_is_not_published(api, proxy):
    api.create_all(map(node, "abc"))
    fault = proxy.drop_reply("continue=", times=1)
    async with mirroring(proxy.admin_kubeconfig, page_size=2) as (_, mirror):
        assert (fault.hits, mirror.lists) == (1, [list("abc")])


async def test_an_expired_page_token_leads_to_a_whole_list(api, proxy):
    api.create_all(map(node, "abc"))
    proxy.refuse("continue=", 410)
    async with mirroring(proxy.admin_kubeconfig, page_size=2) as (_, mirror):
        assert mirror.lists == [list("abc")]


async def test_a_broken_watch_resumes_without_a_list(api, proxy):
    async with mirroring(proxy.admin_kubeconfig) as (informer, mirror):
        api.create(node("a"))
        await eventually(lambda: "a" in mirror.objects)
        outage = proxy.drop_reply(WATCH)
        proxy.cut_connections()
        await eventually(lambda: outage.hits)
        assert not informer.healthy
        api.delete(NODE, "a")
        api.create(node("b"))
        outage.stop()
        await eventually(lambda: list(mirror.objects) == ["b"])
        assert informer.healthy
    assert len(mirror.lists) == 1


async def test_a_watch_that_ends_resumes_where_it_was(api, proxy):
    # The server sends a bookmark two seconds before a watch times out. It is no object.
    proxy.rewrite_query(WATCH, {"timeoutSeconds": "3"}, times=1)
    async with mirroring(proxy.admin_kubeconfig) as (informer, mirror):
        created = api.create(node("a"))
        await eventually(lambda: len(proxy.seen(WATCH)) == 2)
        assert informer.healthy
    resumed_at = proxy.seen(WATCH)[1].split("resourceVersion=")[1].split("&")[0]
    assert int(resumed_at) >= int(created["metadata"]["resourceVersion"])
    assert (len(mirror.lists), list(mirror.objects)) == (1, ["a"])


async def test_a_silent_watch_is_replaced(api, proxy, monkeypatch):
    monkeypatch.setattr(informer_module, "_SILENCE_SECONDS", 0.3)
    monkeypatch.setattr(informer_module, "_SHORTEST_WATCH_SECONDS", 0.1)
    async with mirroring(proxy.admin_kubeconfig) as (_, mirror):
        await eventually(lambda: len(proxy.seen(WATCH)) >= 2)
    assert len(mirror.lists) == 1


@pytest.mark.parametrize("inside_the_stream", [True, False])
async def test_an_expired_version_leads_to_a_new_list(
    api, control_plane, proxy, caplog, inside_the_stream
):
    caplog.set_level("INFO", "gangline")
    api.create(node("a"))
    async with mirroring(proxy.admin_kubeconfig) as (informer, mirror):
        outage = proxy.refuse(WATCH, 429)
        proxy.cut_connections()
        await eventually(lambda: outage.hits)
        api.delete(NODE, "a")
        if inside_the_stream:
            control_plane.restart_api_server()  # Its new cache starts after our version.
        else:
            proxy.refuse(WATCH, 410, times=1)
        outage.stop()
        await eventually(lambda: mirror.lists == [["a"], []] and informer.healthy)
    assert any("410" in str(vars(record).get("fields")) for record in caplog.records)


async def test_a_restart_of_the_server_is_survived(api, control_plane):
    async with mirroring(control_plane.kubeconfig) as (informer, mirror):
        control_plane.stop_api_server()
        try:
            await eventually(lambda: not informer.healthy)
        finally:
            control_plane.start_api_server()
        api.create(node("a"))
        await eventually(lambda: "a" in mirror.objects and informer.healthy)
