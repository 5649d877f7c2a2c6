"""What the page is told, for clusters that are fed in as the watches would."""

import json
from uuid import UUID

import msgspec
import pytest

from gangline.config import Config
from gangline.dashboard.access import Access
from gangline.dashboard.explaining import explain
from gangline.dashboard.frame import frame_of
from gangline.dashboard.mirror import Mirror
from gangline.dashboard.trial import would_start
from gangline.dialects.wire import timestamp
from gangline.live.watching.sink import FeedSink
from gangline.testing import devices, gang, node, pod, queue

NOW = 1_800_000_000
DEAD = [{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}]


class Cluster:
    def __init__(self, *manifests, access=None):
        self.mirror = Mirror(Config(), ["gangline"], access or Access())
        self._feeds, self._uids = self.mirror.feeds(), {}
        self.put(*manifests)

    def put(self, *manifests, gone=False):
        for each in manifests:
            serial = self._uids.setdefault(
                (each["kind"], each["metadata"]["name"]), len(self._uids)
            )
            made = {
                "uid": str(UUID(int=serial)),
                "creationTimestamp": timestamp(NOW - 200 + serial),
            }
            each["metadata"] = made | each["metadata"]
            for feed in self._feeds:
                if feed.reader.kind[:2] == (each["apiVersion"], each["kind"]):
                    sink = FeedSink(feed, lambda: None, set())
                    (sink.delete if gone else sink.put)(sink.decode(json.dumps(each).encode()))

    def frame(self, forbidden=()):
        frame = frame_of(self.mirror, forbidden, NOW)
        msgspec.json.encode(frame)
        self.gangs = {each.name: each for each in frame.gangs}
        self.hosts = {host.name: host for rack in frame.racks for host in rack.nodes}
        return frame

    def trial(self):
        starts = would_start(self.mirror, (), NOW)
        return {key.split("/")[2]: (x.pods, x.evictions) for key, x in starts.items()}


def event(about, reason, message, ago=0):
    metadata = {"name": f"{about['metadata']['name']}.{ago}", "namespace": "default"}
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": metadata | {"creationTimestamp": timestamp(NOW - ago)},
        "involvedObject": {key: about["metadata"].get(key, "") for key in ("name", "uid")},
        "reason": reason,
        "message": message,
    }


def test_every_gpu_is_in_one_state():
    held = gang("old", 1, gpus=8)
    held[0]["status"] = {"held": {"reason": "LongWait", "nodes": 1, "nodeNames": ["held"]}}
    nominee = pod("nominee", gpus=4)
    cluster = Cluster(
        *map(node, ("held", "nominated", "stranded", "idle")),
        node("dead", taints=DEAD),
        node("cordoned", unschedulable=True),
        pod("greedy", cpu="96", gpus=1, node="stranded"),
        pod("lost", gpus=2, node="dead"),
        nominee,
        *held,
    )
    cluster.put(nominee | {"status": {"nominatedNodeName": "nominated"}})
    frame = cluster.frame()
    assert {name: host.spare for name, host in cluster.hosts.items()} == {
        "held": {"held": 8},
        "nominated": {"nominated": 4},
        "stranded": {"stranded": 7},
        "idle": {},
        "dead": {"dead": 6},
        "cordoned": {"unavailable": 8},
    }
    assert (frame.gpus["total"], frame.gpus["idle"], frame.gpus["dead"]) == (48, 12, 8)
    assert (cluster.gangs["old"].held, cluster.gangs["lost"].on_dead_nodes) == (["held"], 1)


def test_a_node_that_is_gone_keeps_its_pods_in_sight():
    cluster = Cluster(node("a"), pod("orphan", gpus=4, node="gone"))
    assert cluster.frame().gpus["total"] == 8
    assert (cluster.hosts["gone"].dead, cluster.hosts["gone"].gpus) == (True, 4)


def test_what_may_not_be_read_is_not_called_free():
    cluster = Cluster(node("a"), pod("mine", gpus=2, node="a"), access=Access("default"))
    frame = cluster.frame(forbidden=["events", "jobs.batch"])
    assert (frame.gpus, frame.evictions, cluster.hosts["a"].spare) == (None, None, {"unknown": 6})
    assert "namespace default" in frame.notes[0]
    assert "jobs.batch" in frame.notes[1]


def test_devices_count_only_if_their_claims_can_be_read():
    cluster = Cluster(
        node("a", gpus=0),
        devices.device_class(),
        devices.device_slice("a", 4, nodeName="a"),
        devices.device_claim("two", devices.request(count=2)),
        pod("user", resourceClaims=devices.named("two")),
    )
    assert cluster.frame().gpus["idle"] == 4
    assert cluster.trial() == {"user": (1, 0)}
    forbidden = ["resourceclaims.resource.k8s.io"]
    assert cluster.frame(forbidden).gpus is None
    assert would_start(cluster.mirror, forbidden, NOW) == {}


def test_a_group_name_of_any_length_gives_a_short_url():
    member = pod("member")
    member["metadata"]["annotations"] = {"scheduling.k8s.io/group-name": "x" * 100_000}
    cluster = Cluster(node("a"), member)
    [entry] = cluster.frame().gangs
    assert len(msgspec.json.encode(entry)) < 2000
    assert explain(cluster.mirror, (), entry.id, NOW).sections


def test_waiting_gangs_are_in_the_order_that_explain_gives():
    cluster = Cluster(
        node("a"),
        queue("default", gpus=8),
        pod("hog", gpus=8, node="a", priority=100),
        *gang("large", 4, gpus=8),
        *gang("small", 1, gpus=1),
        *gang("urgent", 2, gpus=8, priority=10),
        pod("foreign", scheduler="volcano"),
    )
    frame = cluster.frame()
    waiting = sorted((each for each in frame.gangs if each.place), key=lambda each: each.place)
    assert [each.name for each in waiting] == ["urgent", "large", "small"]
    for each in waiting:
        summary = explain(cluster.mirror, (), each.id, NOW).sections[0]
        assert f"number {each.place} of 3" in " ".join(summary.lines)
    assert "--scheduler-name volcano" in frame.notes[0]


def test_the_lone_pods_of_a_controller_are_one_entry():
    owner = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": "serve",
        "uid": "1",
        "controller": True,
    }
    pods = [pod(f"serve-{rank}", gpus=8, node=None if rank else "a") for rank in range(3)]
    for each in pods:
        each["metadata"]["ownerReferences"] = [owner]
    cluster = Cluster(node("a"), *pods, pod("later", gpus=8))
    entry, later = cluster.frame().gangs
    assert (entry.place, later.place) == (1, 2)
    assert (entry.name, entry.pods) == ("serve", {"running": 1, "waiting": 2})
    explained = explain(cluster.mirror, (), entry.id, NOW)
    assert explained.command == "gangline explain pod/serve-1 -n default"


def test_bad_objects_stop_nothing():
    bad_group, member = gang("bad", 1, gpus=1)
    bad_group["spec"]["schedulingPolicy"] = 7
    cluster = Cluster(
        node("a"),
        node("odd", cpu="lots"),
        queue("default", quotas="none"),
        pod("unreadable", cpu="lots", node="a"),
        pod("gated", schedulingGates=[{"name": "wait"}]),
        pod("orphan", group="missing"),
        bad_group,
        member,
        *gang("good", 1, gpus=1),
    )
    frame = cluster.frame()
    assert {"bad", "good", "gated", "missing"} <= cluster.gangs.keys()
    assert frame.queues[0].faults
    for name in ("bad", "good", "gated", "missing"):
        assert explain(cluster.mirror, (), cluster.gangs[name].id, NOW).sections


@pytest.mark.parametrize(
    ("waiting", "expected"),
    [
        ([*gang("first", 2, gpus=8), *gang("second", 1, gpus=8)], {"first": (2, 0)}),
        ([*gang("huge", 9, gpus=8), *gang("second", 1, gpus=8)], {"second": (1, 0)}),
        (gang("urgent", 3, gpus=8, priority=10), {"urgent": (3, 1)}),
        ([pod("foreign", gpus=8, scheduler="other")], {}),
    ],
)
def test_the_trial_starts_what_fits_together(waiting, expected):
    cluster = Cluster(*map(node, "abc"), pod("low", gpus=8, node="a"), *waiting)
    assert cluster.trial() == expected


def test_evictions_are_gathered_by_gang_and_cause():
    group, *members = gang("sweep", 2, gpus=8, node="a")
    winner, stranger = pod("winner"), pod("stranger")
    cluster = Cluster(node("a"), group, *members, winner)
    cluster.put(members[0], gone=True)
    cluster.put(members[1] | {"status": {"phase": "Failed"}})
    by = f"Preempted by pod {winner['metadata']['uid']} on node"
    cluster.put(
        event(members[0], "Preempted", f"{by} a", ago=6),
        event(members[1], "Preempted", f"{by} b", ago=5),
        event(stranger, "Evict", "Pod is evicted, because of reclaim", ago=60),
        event(stranger, "Evict", "Pod is evicted, because of reclaim", ago=160)
        | {"lastTimestamp": "2099-01-01T00:00:00Z"},
        event(stranger, "TaintManagerEviction", "Cancelling deletion of Pod default/stranger"),
        event(stranger, "BackOff", "restarting", ago=1),
    )
    assert [(NOW - x.time, x.gang, x.names, x.message) for x in cluster.frame().evictions] == [
        (5, "sweep", ["sweep-0", "sweep-1"], "Preempted by pod default/winner"),
        (60, "", ["stranger"], "Pod is evicted, because of reclaim"),
        (160, "", ["stranger"], "Pod is evicted, because of reclaim"),
    ]


def test_queues_form_a_tree_for_a_caller_with_few_rights():
    parents = {"a-team": "lab", "lab": "org", "org": "", "other": "none", "x": "x"}
    queues = [queue(name, parent=parent) for name, parent in parents.items()]
    rows = Cluster(*queues, access=Access("default")).frame().queues
    assert [(each.name, each.depth) for each in rows] == [
        ("org", 0),
        ("lab", 1),
        ("a-team", 2),
        ("other", 0),
        ("x", 0),
    ]


def test_a_group_that_may_not_be_read_is_not_called_missing():
    cluster = Cluster(pod("member", group="train"))
    assert cluster.frame().gangs[0].kind == "missing group"
    assert cluster.frame(["podgroups.gangline.dev"]).gangs[0].kind == "group"


def test_control_characters_are_shown_escaped():
    member = pod("member")
    member["metadata"]["annotations"] = {"gangline.dev/pod-group": "a\u202eb"}
    cluster = Cluster(node("a"), member)
    cluster.put(event(member, "Evicted", "a\u202eb"))
    frame = cluster.frame()
    assert frame.gangs[0].name == frame.evictions[0].message == r"a\u202eb"
    summary = explain(cluster.mirror, (), frame.gangs[0].id, NOW).sections[0]
    assert r"PodGroup a\u202eb" in summary.lines[0]
