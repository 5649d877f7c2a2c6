"""What a release spares, that it is finished, the backoff after it, and the opt-in release."""

from pathlib import Path

import pytest

from gangline.dialects.wire import timestamp
from gangline.documents import read_documents
from gangline.model.attempts import DEGRADED, RELEASE_AFTER
from gangline.testing import composite, gang, node, pod, pod_group
from tests.recovering_driver import RecoveringDriver, owned, owned_gang

SAMPLES = Path(__file__).parents[3] / "config" / "samples"
IGNORE = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}
ON_EXIT = {"onExitCodes": {"operator": "NotIn", "values": [0]}}
ON_CONDITION = {"onPodConditions": [{"type": "ConfigIssue"}]}


def half_started(*manifests, **options):
    driver = RecoveringDriver(*manifests or owned_gang("g", 3), **options)
    driver.refused = {"g-2"}
    driver.run()
    return driver


def job(*rules, failed=0, **spec):
    template = {"metadata": {"labels": {"gangline.dev/pod-group": "g"}}, "spec": {}}
    spec |= {"podFailurePolicy": {"rules": list(rules)}} if rules else {}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "j", "namespace": "default", "uid": "j-uid"},
        "spec": {"template": template, **spec},
        "status": {"failed": failed},
    }


@pytest.mark.parametrize(
    ("owner", "released"),
    [
        (job(), True),
        (job(backoffLimit=2), True),
        (job(backoffLimit=1), False),
        (job(backoffLimit=2, failed=1), False),
        (job(backoffLimitPerIndex=1), True),
        (job(backoffLimitPerIndex=0), False),
        (job(IGNORE, backoffLimit=0), True),
        (job(IGNORE, {"action": "FailJob", **ON_EXIT}, backoffLimitPerIndex=0), True),
        (job({"action": "FailJob", **ON_EXIT}, IGNORE), False),
        (job({"action": "FailJob", **ON_CONDITION}, IGNORE), False),
        (job({"action": "Count", **ON_EXIT}, IGNORE, backoffLimit=0), False),
        (job(IGNORE | {"action": "FailJob"}), False),
    ],
)
@pytest.mark.parametrize("suspend", [False, True])
def test_a_job_is_never_pushed_into_failing(owner, released, suspend):
    config = {"jobs": {"suspend": suspend}}
    driver = half_started(owner, *owned(gang("g", 3), "Job", "j"), config=config)
    driver.wait(100)
    assert [bool(each.loss) for each in driver.releases] == [not released] * (released or suspend)
    released |= suspend
    assert driver.deleted == (["g-0", "g-1"] if released else [])
    assert released or "could fail Job j" in driver.degraded("g")


def test_a_release_goes_ahead_once_its_job_is_known():
    driver = half_started(*owned(gang("g", 3), "Job", "j"))
    driver.wait(100)
    assert "Job j is not known" in driver.degraded("g")
    driver.apply(job())
    driver.wait(30)
    assert driver.deleted == ["g-0", "g-1"]


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.yaml")), ids=lambda file: file.stem)
def test_the_sample_jobs_can_be_released(sample):
    for body in (document.body for document in read_documents([str(sample)])):
        parts = body.get("spec", {}).get("replicatedJobs", [])
        for each in [body] if body["kind"] == "Job" else [part["template"] for part in parts]:
            assert each["spec"]["podFailurePolicy"]["rules"][0] == IGNORE


def test_bare_pods_are_reported_and_can_still_be_completed():
    driver = half_started(*gang("g", 3))
    driver.wait(100)
    assert driver.deleted == []
    assert "pod g-0 has no controller" in driver.degraded("g")
    assert "pod g-0 has no controller" in driver.warnings("g")["Degraded"]
    driver.refused = set()
    driver.wait(100)
    assert driver.attempt("g-2") == driver.attempt("g-0")


def test_the_operator_can_opt_in_to_losing_work():
    config = {"binding": {"releaseEvenIfWorkIsLost": True, "releaseAfterSeconds": 5}}
    driver = half_started(*gang("g", 3), config=config)
    driver.wait(5)
    assert driver.deleted == ["g-0", "g-1"]


def recreate(driver):
    for name in driver.terminating:
        driver.delete("Pod", name)
        driver.apply(*owned([pod(name, group="g")]))


def test_the_backoff_grows_and_the_next_binds_are_dry_run_first():
    driver = RecoveringDriver(*owned_gang("g", 2))
    driver.run()
    for backoff in (5, 10, 20, 40, 80, 160, 300, 300):
        driver.reject("g-1")
        driver.wait(60)
        driver.delete("Pod", "g-1")
        driver.apply(*owned([pod("g-1", group="g")]))
        recreate(driver)
        plans = len(driver.plans)
        driver.wait(backoff - 1)
        assert len(driver.plans) == plans
        assert driver.condition("g-0").reason == "Released"
        driver.wait(1)
        assert [(x.dry_run_first, x.repairs) for x in driver.plans[plans:]] == [(True, None)]


def test_a_release_whose_deletes_fail_at_first_is_finished_and_backs_off():
    driver = half_started()
    driver.undeletable = {"g-0", "g-1"}
    driver.wait(60)
    driver.refused, driver.undeletable, plans = set(), {"g-1"}, len(driver.plans)
    driver.wait(1)
    assert driver.deleted == ["g-0"]
    driver.undeletable = set()
    driver.wait(2)
    assert driver.deleted == ["g-0", "g-1"]
    recreate(driver)
    driver.wait(2)
    assert len(driver.plans) == plans
    driver.wait(1)
    assert driver.plans[plans].dry_run_first


@pytest.mark.parametrize("marked", [["g-0"], ["g-0", "g-1"]])
def test_a_new_leader_finishes_a_release_without_the_evidence(marked):
    driver = half_started()
    for name in marked:
        driver.mark(name)
    driver.delete("Pod", "g-2")
    driver.apply(*owned([pod("g-3", group="g")]))
    driver.restart()
    assert driver.deleted == ["g-0", "g-1"]


def test_a_mark_on_one_pod_does_not_waive_the_protection_of_the_others():
    driver = half_started(*gang("g", 3))
    driver.mark("g-0")
    driver.wait(100)
    assert driver.deleted == []


def opted_in(value="600", size=3, **options):
    driver = RecoveringDriver(*owned_gang("g", size, **options))
    driver.annotate("PodGroup", "g", {RELEASE_AFTER: value})
    driver.run()
    return driver


def say_degraded(driver, since):
    condition = {"type": "Degraded", "status": "True", "lastTransitionTime": since}
    driver.change("PodGroup", "g", status={"conditions": [condition]})


@pytest.mark.parametrize("restart", [False, True])
def test_a_degraded_gang_that_opted_in_is_released_whole(restart):
    driver = opted_in()
    driver.wait(1000)
    driver.delete("Pod", "g-2")
    say_degraded(driver, timestamp(driver.now))
    driver.wait(599)
    if restart:
        driver.restart()
    assert driver.deleted == []
    driver.wait(1)
    assert driver.deleted == ["g-0", "g-1"]
    assert [each.reason for each in driver.releases] == [DEGRADED]


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("spelling", [str.upper, str.lower])
def test_a_stale_condition_does_not_shorten_the_time(spelling, restart):
    driver = opted_in()
    driver.delete("Pod", "g-2")
    say_degraded(driver, spelling(timestamp(driver.now)))
    driver.wait(500)
    driver.apply(*owned([pod("g-3", group="g")]))
    driver.run()
    driver.delete("Pod", "g-3" if not restart else "g-1")
    if restart:
        driver.restart()
    driver.wait(599)
    assert driver.deleted == []


def test_a_lingering_marked_pod_does_not_doom_the_next_attempt():
    driver = opted_in("10")
    driver.delete("Pod", "g-2")
    driver.refused = {"early"}
    driver.apply(*owned([pod("early", group="g")]))
    driver.wait(10)
    driver.refused = set()
    driver.apply(*owned([pod("new-0", group="g"), pod("new-1", group="g")]))
    driver.wait(20)
    assert driver.attempt("early") == driver.attempt("new-0")
    driver.delete("Pod", "new-0")
    driver.restart()
    assert driver.deleted == ["g-0", "g-1"]


def test_an_extra_on_a_lost_node_degrades_nothing():
    driver = RecoveringDriver(node("other"), *owned_gang("g", 2, min_count=1, gpus=8))
    driver.annotate("PodGroup", "g", {RELEASE_AFTER: "0"})
    driver.run()
    driver.delete("Node", "other")
    driver.wait(100)
    assert (driver.deleted, driver.degraded("g")) == ([], "")


@pytest.mark.parametrize("value", ["10m", "-1", "", "1.5", "9" * 5000])
def test_a_wrong_annotation_is_ignored_with_a_warning(value):
    driver = opted_in(value)
    driver.delete("Pod", "g-2")
    driver.wait(1000)
    assert driver.deleted == []
    assert "is not a whole number of seconds" in driver.warnings("g")["InvalidAnnotation"]


def test_an_annotation_that_is_not_on_the_root_gets_a_warning():
    child = pod_group("g", 1, parentCompositePodGroupName="tree")
    driver = RecoveringDriver(composite("tree", 1), child, job())
    for kind, name in (("CompositePodGroup", "tree"), ("PodGroup", "g"), ("Job", "j")):
        driver.annotate(kind, name, {RELEASE_AFTER: "5"})
    assert driver.warnings("tree") == {}
    assert "belongs on tree" in driver.warnings("g")["InvalidAnnotation"]
    assert "not a gang of its own" in driver.warnings("j")["InvalidAnnotation"]
