"""The causes that `explain` names on a shared cluster, and the start that it estimates."""

import random

import pytest
from msgspec.structs import replace

from gangline.config import Config, HoldConfig
from gangline.dialects.wire import timestamp
from gangline.documents import Document
from gangline.errors import InputError
from gangline.inspection.explain import Explainer
from gangline.inspection.published import published_only
from gangline.inspection.status import status_of
from gangline.inspection.targets import Target
from gangline.inspection.trying import submitted, with_manifests
from gangline.inspection.wording import sections
from gangline.simulation.control_plane.admission import admit
from gangline.testing import GPU, gang, node, pod, pod_group, queue
from tests.inspection.test_explain import job, quota

NOW = 1_800_000_000
DEAD = [{"key": "node.kubernetes.io/unreachable", "effect": x} for x in ("NoExecute", "NoSchedule")]
OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "o", "uid": "o", "controller": True}


def documents(manifests):
    return [Document("test", each) for each in manifests]


def explain(subject, manifests, config=None, **options):
    given = documents(manifests)
    target = Target.parse(subject, "default").resolved(given)
    return Explainer(target, config or Config(), None, NOW, **options).explain(given)


def text(explanation):
    return "\n".join(line for each in sections(explanation) for line in (each.title, *each.lines))


def aged(seconds, *manifests, **metadata):
    for each in manifests:
        each["metadata"] |= {"creationTimestamp": timestamp(NOW - seconds), **metadata}
    return list(manifests)


def one_pod_job(name, namespace="default", **spec):
    template = {"spec": pod("x", gpus=1, cpu="12")["spec"]}
    metadata = {"name": name, "namespace": namespace}
    return job(1, template=template, **spec) | {"metadata": metadata}


def test_a_sweep_that_has_the_cpus_too_is_named_by_its_gpus():
    sweep = [
        pod(f"s{i}", node=f"n{i // 8}", gpus=1, cpu="12", namespace="nlp" if i < 13 else "vision")
        for i in range(16)
    ]
    cluster = [node("n0"), node("n1"), *sweep, *gang("g", 2, gpus=8, cpu="90")]
    assert [(x.name, x.holds) for x in explain("g", cluster).teams] == [
        ("namespace nlp", {GPU: "13"}),
        ("namespace vision", {GPU: "3"}),
    ]
    shared = explain("g", [*cluster, queue("nlp", gpus=4)])
    assert f"Queue nlp: 13 {GPU} in 13 workloads, 9 borrowed" in text(shared)


def test_cpus_are_named_if_they_are_what_it_lacks():
    running = [pod("etl", node="n", cpu="95"), pod("small", node="n", gpus=1)]
    [team] = explain("g", [node("n"), *running, *gang("g", 2, gpus=2, cpu="8")]).teams
    assert team.holds == {"cpu": "96"}


def held_cluster(waited=600, **busy):
    older = aged(waited, *gang("big", 2, gpus=8))
    running = aged(1000, pod("busy", node="n0", gpus=8, **busy))
    return [node("n0"), node("n1"), *running, *older, *aged(5, *gang("g", 2, gpus=1))]


def test_a_hold_is_named_with_the_deadline_that_lets_it_backfill():
    found = explain("g", held_cluster(activeDeadlineSeconds=4600))
    assert [(x.holder, x.nodes) for x in found.kept] == [("PodGroup default/big", ["n0", "n1"])]
    assert found.shapes[0].room_for == 0
    assert "set activeDeadlineSeconds to 3480 or less in its pods' spec, to backfill" in (
        found.suggestions
    )
    assert (found.place.position, found.place.ahead) == (2, ["PodGroup default/big"])


def test_without_deadlines_only_a_lower_priority_backfills():
    found = explain("g", held_cluster())
    assert "A deadline does not help" in found.kept[0].message
    assert any("priority below 0" in each for each in found.suggestions)
    assert found.start.seconds is None


def test_a_published_hold_counts_although_the_configuration_is_unknown():
    cluster = held_cluster(waited=20)
    assert explain("g", cluster).reason == "Fits"
    big = next(each for each in cluster if each["metadata"]["name"] == "big")
    big["status"] = {"held": {"reason": "LongWait", "nodes": 2, "nodeNames": ["n0", "n1"]}}
    assert explain("g", cluster).kept[0].holder == "PodGroup default/big"
    known = replace(Config(), holds=HoldConfig(enabled=False), source="a file")
    assert explain("g", cluster, known).reason == "Fits"


def members(**metadata):
    pods = [pod(f"g-{i}", group="g", gpus=4, node=f"n{i}") for i in range(2)]
    for each in pods:
        each["status"] = {"phase": "Running"}
    return [*aged(60, pod_group("g", 2), **metadata), *aged(60, *pods, ownerReferences=[OWNER])]


@pytest.mark.parametrize(
    ("annotations", "then"),
    [
        ({}, "Its other pods keep their nodes"),
        ({"gangline.dev/release-degraded-after-seconds": "600"}, "whole within 10 minutes"),
    ],
)
def test_a_dead_node_is_named_with_what_comes_next(annotations, then):
    cluster = [node("n0", gpus=4), node("n1", taints=DEAD), node("spare")]
    found = explain("g", [*cluster, *members(annotations=annotations)])
    assert found.reason == "Degraded"
    assert [(x.node, x.state, x.members) for x in found.nodes] == [("n1", "unreachable", ["g-1"])]
    assert "Room for the replacements is kept on spare." in found.outlook
    assert then in text(found)


@pytest.mark.parametrize(
    ("spec", "state", "fix"),
    [
        ({"unschedulable": True}, "cordoned", "uncordon n1"),
        ({"taints": DEAD}, "unreachable", "bring back n1"),
    ],
)
def test_a_replacement_is_told_of_the_node_that_it_cannot_use(spec, state, fix):
    gang_of_two = members()
    del gang_of_two[-1]["spec"]["nodeName"], gang_of_two[-1]["status"]
    cluster = [node("n0", gpus=4), node("n1", **spec), node("cpu", gpus=0, **spec), *gang_of_two]
    found = explain("g", cluster)
    assert [(x.node, x.state) for x in found.nodes] == [("n1", state)]
    assert fix in found.suggestions
    [free] = status_of(admit(documents(cluster)), Config(), ["gangline"], "", "", NOW).free
    assert (free.free, free.idle_nodes) == (0, 0)


def test_a_capped_priority_is_said():
    urgent = gang("g", 1, gpus=8, group_spec={"priority": 1000})
    found = explain("g", [node("n"), pod("other", node="n", gpus=8, priority=5), *urgent])
    assert "priority of 1000 is capped at 0" in text(found)


def test_an_elastic_gang_that_runs_is_not_unschedulable():
    elastic = gang("g", 3, min_count=2, gpus=4)
    assert explain("g", [node("n"), *elastic]).reason == "Fits"
    for each in elastic[1:3]:
        each["spec"]["nodeName"] = "n"
    cluster = admit(documents([node("n"), *elastic]))
    assert explain("g", [node("n"), *elastic]).reason == "Running"
    assert status_of(cluster, Config(), ["gangline"], "", "", NOW).queue[0].reason == "Running"
    assert published_only(Target("PodGroup", "default", "g"), cluster, Config()).reason == "Running"


def test_one_pod_jobs_go_by_their_job():
    cluster = admit(documents([one_pod_job("trial")]))
    [row] = status_of(cluster, Config(), ["gangline"], "", "", NOW).queue
    assert (row.kind, row.name) == ("Job", "trial")
    found = explain(
        "g", [node("n"), *aged(9, one_pod_job("trial")), *aged(1, *gang("g", 1, gpus=8))]
    )
    assert [each.name for each in found.holders] == ["Job default/trial"]


def test_causes_keep_their_order_whatever_the_order_of_the_input():
    tainted = [node(x, taints=[{"key": x, "effect": "NoSchedule"}]) for x in "abc"]
    both = node("ab", taints=[{"key": x, "effect": "NoSchedule"} for x in "ba"])
    nodes = [*tainted, both, node("small", gpus=0, cpu="1"), node("off", unschedulable=True)]
    texts = set()
    for seed in range(6):
        random.Random(seed).shuffle(nodes)
        texts.add(text(explain("g", [*nodes, *gang("g", 2, gpus=1, cpu="2")])))
    assert len(texts) == 1


def linked_job():
    template = pod("x", group="g")
    return job(
        2,
        template={"metadata": {"labels": template["metadata"]["labels"]}, "spec": template["spec"]},
    )


def test_a_bare_name_must_mean_one_workload():
    assert explain("g", [node("n"), pod_group("g", 2), linked_job()]).subject == "Job default/g"
    with pytest.raises(InputError, match="Say job/g or podgroup/g"):
        explain("g", [job(2), *gang("g", 2)])
    with pytest.raises(InputError, match=r"no workload default/trian\. Did you mean 'train'"):
        explain("trian", gang("train", 2))


def test_pods_that_a_neighbours_controller_has_not_made_take_no_room():
    blocked = aged(99, job(2) | {"metadata": {"name": "blocked", "namespace": "default"}})
    cluster = [node("a"), node("b"), *blocked, *aged(1, *gang("g", 2, gpus=8))]
    assert explain("g", cluster, live=True).reason == "Fits"


def try_on(cluster, *manifests):
    manifests = submitted(documents(manifests), "team", NOW)
    existing = [Document("cluster", each) for each in cluster]
    target, given, tried = with_manifests(Target.parse("g", "default"), existing, manifests)
    return Explainer(target, Config(), None, NOW, live=True, tried=tried).explain(given)


def in_team(manifest, **metadata):
    return manifest | {"metadata": {"name": "g", "namespace": "team", **metadata}}


def test_a_manifest_is_tried_behind_what_already_waits():
    found = try_on([node("a"), node("b"), *aged(9, *gang("first", 1, gpus=8))], job(2))
    assert (found.subject, found.reason, found.place.position) == ("Job team/g", "Unschedulable", 2)


def test_a_tried_manifest_meets_what_the_api_server_would_do():
    assert (
        try_on([node("a"), in_team(quota("2"))], in_team(pod("g", gpus=4))).reason
        == "QuotaExceeded"
    )
    generated = in_team(job(1), name=None, generateName="g-")
    assert try_on([node("a"), in_team(job(1))], generated).subject == "Job team/g-tried"


@pytest.mark.parametrize(
    ("cluster", "manifest", "message"),
    [
        ([in_team(job(2))], job(2), "exists already"),
        (
            [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "x"}}],
            job(2),
            "no namespace team",
        ),
        ([], job(2, template={"spec": pod("x", cpu="lots")["spec"]}), "'lots' is not a quantity"),
        (
            [],
            job(2) | {"apiVersion": "apps/v1", "kind": "Deployment"},
            "Cannot explain a Deployment",
        ),
    ],
)
def test_a_manifest_that_cannot_be_tried_is_told_why(cluster, manifest, message):
    with pytest.raises(InputError, match=message):
        try_on([node("a"), *cluster], manifest)


def test_a_preemptor_is_not_told_that_preemption_does_not_help():
    leaving = aged(9, pod("low", node="n", gpus=8), deletionTimestamp=timestamp(NOW + 3600))
    found = explain("g", [node("n"), *leaving, *gang("g", 1, gpus=8, priority=100)])
    assert (found.preemption, found.start.seconds) == ("", 3600)


def test_a_borrowers_minimum_runtime_gives_a_start():
    queues = [queue("default", gpus=8), queue("other", minRuntimeSeconds=700)]
    work = [running("x", "a", namespace="other"), *waiting("g", 1)]
    assert 600 <= explain("g", [node("a"), *queues, *work]).start.seconds <= 650


def running(name, at, deadline=None, **spec):
    limit = {"activeDeadlineSeconds": deadline} if deadline else {}
    made = pod(name, node=at, gpus=8, terminationGracePeriodSeconds=0, **limit, **spec)
    return aged(100, made)[0]


def waiting(name, age, size=1, **spec):
    return aged(age, *gang(name, size, gpus=8, terminationGracePeriodSeconds=0, **spec))


def job_running(deadline):
    made = job(1, activeDeadlineSeconds=deadline) | {"status": {"startTime": timestamp(NOW - 100)}}
    made["metadata"] = {"name": "j", "namespace": "default", "uid": "j"}
    owner = OWNER | {"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "j"}
    return [made, *aged(100, running("j-0", "a"), ownerReferences=[owner])]


@pytest.mark.parametrize(
    ("work", "seconds", "said"),
    [
        ([running("x", "a", 700), running("y", "b"), *waiting("g", 1)], 600, "in 10 minutes"),
        ([running("x", "a", 700), running("y", "b", 7300), *waiting("g", 1, 2)], 7200, "2 hours"),
        ([*job_running(700), running("y", "b"), *waiting("g", 1)], 600, "in 10 minutes"),
        (
            [
                running("x", "a", 700),
                running("y", "b"),
                *waiting("g", 1),
                *waiting("first", 9, activeDeadlineSeconds=300),
            ],
            900,
            "in 15 minutes",
        ),
        (
            [running("x", "a", 700), running("y", "b"), *waiting("first", 9), *waiting("g", 1)],
            None,
            "work that declares no activeDeadlineSeconds",
        ),
        ([running("x", "a", 700), running("y", "b"), *waiting("g", 1, 2)], None, "declares no"),
        (
            [running("x", "a"), *waiting("first", 9, activeDeadlineSeconds=300), *waiting("g", 1)],
            300,
            "5 minutes",
        ),
        ([running("x", "a", 700), *waiting("g", 1, 3)], None, "even if all other work ended"),
        (
            [running("x", "a", 700), running("y", "b", 700), job(2, activeDeadlineSeconds=300)],
            None,
            "own activeDeadlineSeconds ends it in 5 minutes",
        ),
    ],
)
def test_the_start_is_estimated_from_deadlines_alone(work, seconds, said):
    cluster = [node("a"), node("b"), *work]
    start = explain("g", cluster, live=True).start
    assert start.seconds == seconds
    assert said in start.message
    status = status_of(
        admit(documents(cluster)), Config(), ["gangline"], "", "", NOW, estimate=True
    )
    assert next(x for x in status.queue if x.name == "g").starts_in_seconds == seconds


def test_with_one_namespace_the_queues_own_statuses_say_who_has_the_gpus():
    quotas = [{"name": GPU, "resource": GPU, "used": "12", "borrowed": "8"}]
    visible = [queue("nlp", gpus=4) | {"status": {"quotas": quotas}}, *gang("g", 2, gpus=8)]
    found = published_only(Target("PodGroup", "default", "g"), admit(documents(visible)), Config())
    assert f"Queue nlp: 12 {GPU}, 8 borrowed" in text(found)
    assert "Nothing else waits in namespace default" in text(found)


def test_a_lone_pod_is_told_of_its_dead_node():
    found = explain("p", [node("n", taints=DEAD), pod("p", node="n")])
    assert "No controller will replace p" in found.nodes[0].message


def test_with_one_namespace_other_schedulers_pods_are_not_in_line():
    visible = admit(documents([*aged(9, pod("web", scheduler="other")), *aged(1, pod("p"))]))
    assert published_only(Target("Pod", "default", "p"), visible, Config()).place.of == 1
