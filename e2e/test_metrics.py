"""What /metrics says while gangs wait, hold room, break and are released."""

from http.client import HTTPConnection

import pytest
from prometheus_client.parser import text_string_to_metric_families

from gangline.model.kinds import POD
from gangline.testing import gang, node
from gangline.testing.tools import LOOPBACK, free_port

pytest_plugins = ["e2e.proxy"]

CONFIG = {
    "apiVersion": "gangline.dev/v1",
    "kind": "SchedulerConfiguration",
    "holds": {"afterSeconds": 0},
    "binding": {"releaseAfterSeconds": 1},
}


class Replica:
    def __init__(self, start_scheduler, **options):
        self._port = free_port()
        listen = f"--listen={LOOPBACK}:{self._port}"
        self.process = start_scheduler(listen, config=CONFIG, leader_elect=True, **options)
        self.process.wait_for_log("Waiting to lead")

    def scrape(self):
        connection = HTTPConnection(LOOPBACK, self._port, timeout=10)
        try:
            connection.request("GET", "/metrics")
            return connection.getresponse().read().decode()
        finally:
            connection.close()

    def value(self, name, **labels):
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.scrape())
            for sample in family.samples
            if sample.name == f"gangline_{name}" and labels.items() <= sample.labels.items()
        )

    def reaches(self, name, value, **labels):
        self.process.wait_for(lambda: self.value(name, **labels) == value, f"{name} = {value}")


@pytest.fixture
def leader(proxy, start_scheduler):
    return Replica(start_scheduler, kubeconfig=proxy.kubeconfig)


def test_the_queue_holds_and_health(api, leader, proxy, start_scheduler):
    standby = Replica(start_scheduler)
    api.create_all([node("secret-0"), node("secret-1"), *gang("secret-a", 2, gpus=4)])
    leader.reaches("wait_seconds_count", 1)
    api.create_all(gang("secret-b", 2, gpus=8))
    leader.reaches("held_nodes", 2)
    leader.reaches("queued_groups", 1, reason="Unschedulable")
    assert leader.value("queued_groups") == leader.value("holds") == 1
    assert leader.value("plugin_seconds_sum", plugin="resources", hook="filter_additive") > 0
    assert leader.value("oldest_wait_seconds") > 0
    assert (leader.value("leader"), standby.value("leader")) == (1, 0)
    assert leader.value("accelerators") == 16
    assert [leader.value("accelerators", state=x) for x in ("allocated", "held")] == [8, 8]
    standby.reaches("in_sync", 1)
    assert "gangline_accelerators{" not in standby.scrape()
    assert standby.value("nodes") == 0
    assert "secret" not in leader.scrape()

    assert leader.value("in_sync") == leader.value("watch_healthy", resource="nodes") == 1
    proxy.refuse("GET /api/v1/nodes")
    proxy.cut_connections()
    leader.reaches("watch_healthy", 0, resource="nodes")
    assert leader.value("in_sync") == leader.value("accelerators") == 0


def test_gangs_below_their_minimum(api, leader, proxy):
    api.create_all([node("n"), *gang("shrunk", 2)])
    leader.reaches("attempts_total", 1, result="bound")
    api.delete(POD, "shrunk-1")
    leader.reaches("degraded_gangs", 1)

    proxy.refuse("POST .*/pods/(bare|owned)-1/binding", 403)
    api.create_all(gang("bare", 2))
    leader.reaches("unreleasable_gangs", 1)
    assert leader.value("half_started_gangs") == leader.value("degraded_gangs") == 1

    group, *members = gang("owned", 2)
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "r", "uid": "r"}
    for member in members:
        member["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    api.create_all([group, *members])
    leader.reaches("released_pods_total", 1, reason="GangHalfStarted")
    assert leader.value("attempts_total", result="failed") >= 2
