"""`explain` names the true cause, and what it suggests makes the gang run."""

from itertools import count

import pytest

from gangline.config import Config
from gangline.documents import Document
from gangline.engine.scheduler import Scheduler
from gangline.errors import InputError, UserError
from gangline.inspection.explain import Explainer
from gangline.inspection.targets import Target
from gangline.plugin import Plugin, Poller, hook
from gangline.simulation.control_plane.admission import admit
from gangline.testing import GPU, gang, node, pod, pod_group, simulate
from gangline.testing.devices import request
from tests.inspection.sets import job_set, leader_worker_set
from tests.plugins.allocating import (
    AllocatingDriver,
    dra_machines,
    mig_machines,
    part,
    share,
    shareable,
    user,
)
from tests.scenarios import checker


def explain(subject, manifests, **options):
    explainer = Explainer(Target.parse(subject, "default"), Config(), None, 0, **options)
    explanation = explainer.explain([Document("test", each) for each in manifests])
    return explanation, explainer.confirmed


def job(size, **spec):
    template = {"spec": pod("x", gpus=8)["spec"]}
    shape = {"completionMode": "Indexed", "parallelism": size, "completions": size}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "g"},
        "spec": {**shape, "template": template, **spec},
    }


def quota(hard, used=None):
    return {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "team"},
        "spec": {"hard": {"requests.nvidia.com/gpu": hard}},
        "status": {"used": {"requests.nvidia.com/gpu": used}} if used else {},
    }


# The waiting gang of each scenario that has one: the cause, and one of the suggestions.
SCENARIOS = {
    "dialects-coscheduling": ("three", "lack nvidia.com/gpu", "add 1 node like n0"),
    "dialects-indexed-jobs": (
        "three",
        "lack nvidia.com/gpu",
        "lower the minimum of Job three to 2",
    ),
    "dialects-kubernetes-1-35": ("three", "lack nvidia.com/gpu", "lower the minimum"),
    "dialects-kubernetes-1-36": ("three", "lack nvidia.com/gpu", "lower the minimum"),
    "gangs-interleaved": ("b", "2 nodes lack nvidia.com/gpu", "add 2 nodes like n0"),
    "gangs-no-group-yet": ("g", "does not exist", "create PodGroup g with minCount 2"),
    "gangs-overhead": ("g", "1 node lacks cpu", "add 1 node like n0"),
    "gangs-too-big": ("g", "lack nvidia.com/gpu", "add 1 node like n0"),
    "mixed-one-per-host": ("three", "anti-affinity", "make the podAntiAffinity preferred"),
    "preemption-group-priority-wins": ("g", "lacks nvidia.com/gpu", "at least 2001, which evicts"),
    "preemption-useless": ("g", "lack nvidia.com/gpu", "add 1 node"),
    "topology-no-rack-fits": ("g", "rack=a has room for 2 of 3", "make example.com/rack Preferred"),
}


def test_every_scenario_with_a_waiting_gang_is_listed():
    waiting = {name for name, each in checker.EXPECTED.items() if 0 in each["bound"].values()}
    assert waiting == set(SCENARIOS)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenarios(scenario):
    name, cause, suggestion = SCENARIOS[scenario]
    explanation, changes = explain(f"pod/{name}-0", checker.manifests(scenario))

    assert cause in explanation.message
    assert any(suggestion in each for each in explanation.suggestions), explanation.suggestions
    for change in changes:
        outcome = simulate([each.body for each in change.documents])
        assert f"default/{name}-0" in outcome.bindings, change.text


TAINT = [{"key": "team", "effect": "NoSchedule"}]
GATE = [{"name": "example.com/wait"}]


@pytest.mark.parametrize(
    ("subject", "manifests", "reason", "suggestion"),
    [
        (
            "pg/g",
            [node("n", taints=TAINT), *gang("g", 2)],
            "Unschedulable",
            "add a toleration for team",
        ),
        ("pg/g", [node("n", unschedulable=True), *gang("g", 2)], "Unschedulable", "uncordon n"),
        (
            "pg/g",
            [node("n"), *gang("g", 2, nodeSelector={"a": "b"})],
            "Unschedulable",
            "drop the nodeSelector",
        ),
        (
            "pg/g",
            [node("n"), *gang("g", 2, schedulingGates=GATE)],
            "SchedulingGated",
            "lift the scheduling gates",
        ),
        (
            "pg/g",
            [node("n"), *gang("g", 2, min_count=9)],
            "WaitingForMembers",
            "lower the minimum of PodGroup g to 2",
        ),
        ("pg/g", [node("n"), *gang("g", 30, gpus=8)], "Unschedulable", "add 29 nodes like n"),
        ("job/g", [node("a"), node("b"), job(2, suspend=True)], "Suspended", "resume it"),
        (
            "job/g",
            [node("a"), job(2, suspend=True)],
            "Suspended",
            "resume it, and add 1 node like a",
        ),
        ("job/g", [node("a"), node("b"), job(2), quota("12")], "QuotaExceeded", None),
        ("job/g", [node("a"), node("b"), job(2), quota("16")], "Fits", None),
        (
            "pg/g",
            [node("n"), *gang("g", 1, min_count=2, gpus=4), quota("6", "4")],
            "QuotaExceeded",
            None,
        ),
        ("pg/g", [node("n"), *gang("g", 2, node="n")], "Scheduled", None),
        ("pg/g", [node("n"), pod_group("g", 2)], "NoPods", None),
        ("lws/g", [node("n"), leader_worker_set("g", 1)], "Unschedulable", "add 1 node like n"),
        ("jobset/g/workers", [node("n"), job_set("g")], "Unschedulable", "add 1 node like n"),
    ],
)
def test_causes(subject, manifests, reason, suggestion):
    explanation, _ = explain(subject, manifests)
    assert explanation.reason == reason
    assert suggestion in explanation.suggestions if suggestion else not explanation.suggestions


def test_it_counts_nodes_by_rule_and_names_who_holds_the_room():
    nodes = [node("a", taints=TAINT), node("b", gpus=0), node("c")]
    running = [pod("big", node="c", gpus=6, priority=7), pod("far", node="a", gpus=8)]
    explanation, _ = explain("pg/g", [*nodes, *running, *gang("g", 2, gpus=4)])

    [shape] = explanation.shapes
    assert shape.removed == {"lack nvidia.com/gpu": 2, "have the untolerated taint team": 1}
    assert [(x.name, x.priority, x.holds) for x in explanation.holders] == [
        ("Pod default/big", 7, {"nvidia.com/gpu": "6"})
    ]
    assert "priority below its own" in explanation.preemption


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        ("job/", "nor KIND/NAME"),
        ("pods2/x", "Did you mean 'pods'"),
        ("pg/trian", "Did you mean 'train'"),
    ],
)
def test_a_wrong_subject_gets_a_hint(subject, message):
    with pytest.raises(InputError, match=message):
        explain(subject, gang("train", 1))


def test_a_wrong_name_is_matched_against_every_group():
    groups = [pod_group(f"other-{number}", 1) for number in range(30)]
    with pytest.raises(InputError, match="Did you mean 'train'"):
        explain("pg/trian", [*groups, pod_group("train", 1)])


@pytest.mark.parametrize("field", ["metadata", "spec"])
def test_a_malformed_subject_is_named(field):
    with pytest.raises(InputError, match=f"{field}: expected a mapping"):
        explain("job/g", [job(2) | {field: "text"}])


def test_it_counts_the_holders_that_it_leaves_out():
    running = [pod(f"p{number}", node="n", gpus=1) for number in range(10)]
    explanation, _ = explain("pg/g", [node("n", gpus=10), *running, *gang("g", 1, gpus=1)])
    assert (len(explanation.holders), explanation.more_holders) == (8, 2)


def test_the_jobs_of_a_suspended_job_set_are_resumed_with_it():
    dump = admit([Document("test", job_set("g", suspend=True))])
    explanation, _ = explain("jobset/g", [node("a"), node("b"), *(each.body for each in dump)])
    assert (explanation.reason, explanation.suggestions) == ("Suspended", ["resume it"])


@pytest.mark.parametrize("namespace", ["other", "default"])
@pytest.mark.parametrize("kind", [{}, {"apiVersion": "apps/v1", "kind": "Deployment"}])
def test_another_broken_workload_is_no_obstacle_in_a_live_cluster(namespace, kind):
    broken = job(2) | kind | {"metadata": {"name": "typo", "namespace": namespace}}
    broken["spec"]["template"]["spec"]["priorityClassName"] = "no-such-class"
    explanation, _ = explain("pg/g", [node("n"), broken, *gang("g", 2)], live=True)
    assert explanation.reason == "Fits"


def test_a_job_that_can_make_no_pods_is_told_why_in_a_live_cluster():
    broken = job(2) | {"metadata": {"name": "typo", "namespace": "default"}}
    broken["spec"]["template"]["spec"]["priorityClassName"] = "no-such-class"
    with pytest.raises(InputError, match="no PriorityClass 'no-such-class'"):
        explain("job/typo", [node("n"), broken], live=True)


@pytest.fixture
def polling(monkeypatch):
    """Enables a plugin with this poller, and returns the data that it has been given."""

    def enable(fetch):
        received = []

        class Polling(Plugin):
            @hook
            def poller(self):
                return Poller(fetch, 60)

            @hook
            def polled(self, data):
                received.append(data)

        def with_plugin(config, names, *_):
            return Scheduler(config, names, extra_plugins={"mine": Polling})

        for module in ("inspection.simulations", "simulation.simulator"):
            monkeypatch.setattr(f"gangline.{module}.Scheduler", with_plugin)
        return received

    return enable


def test_every_trial_sees_the_data_of_one_fetch(polling):
    fetches = count()

    async def fetch():
        return next(fetches)

    received = polling(fetch)
    explanation, _ = explain("pg/g", [node("n"), *gang("g", 2, gpus=8)])
    assert "add 1 node like n" in explanation.suggestions
    assert len(received) > 2
    assert set(received) == {0}


def test_nothing_is_guessed_without_a_plugins_data(polling):
    async def fetch():
        raise OSError

    polling(fetch)
    with pytest.raises(UserError, match="Plugin mine could not fetch its data"):
        explain("pg/g", [node("n"), *gang("g", 2)])


@pytest.mark.parametrize(
    ("cluster", "theirs", "ours", "holds"),
    [
        (mig_machines(1), part("3g"), None, {GPU: "0.493"}),
        (dra_machines(2), request(count=2), None, {GPU: "2"}),
        (dra_machines([shareable()]), share("60Gi"), share("40Gi"), {GPU: "0.75"}),
    ],
)
def test_pods_that_hold_devices_through_claims_are_named(cluster, theirs, ours, holds):
    driver = AllocatingDriver(*cluster, *user("holder", theirs))
    driver.run()
    driver.apply(*(user("w", ours) if ours else [pod("w", gpus=1)]))
    explanation, _ = explain("pod/w", list(driver.objects.values()))
    assert [(x.name, x.holds) for x in explanation.holders] == [("Pod default/holder", holds)]
    assert "priority" in explanation.preemption
