"""The samples of docs/sharing.md, with the real Job controller, on the demo's nodes."""

import json
from pathlib import Path

import pytest

from e2e.demo import scenario
from gangline.model.kinds import EVENT, POD, QUEUE
from gangline.testing import GPU, ApiError, Kubelet, pod, queue

SAMPLES = Path(__file__).parents[1] / "config/samples/teams"


def running(api, namespace):
    pods = (x for x in api.list(POD, namespace) if "deletionTimestamp" not in x["metadata"])
    return {x["metadata"]["name"] for x in pods if x["status"]["phase"] == "Running"}


def leaving(api, namespace):
    return [x for x in api.list(POD, namespace) if "deletionTimestamp" in x["metadata"]]


def status(api, name):
    return api.get(QUEUE, name).get("status", {})


def amounts(api, name):
    quota = next(iter(status(api, name).get("quotas", ())), {})
    return [quota.get(each) for each in ("used", "borrowed", "waiting")]


def reason(api, name, namespace="default"):
    return api.condition(POD, name, "PodScheduled", namespace).get("reason")


def test_a_team_gets_its_guarantee_from_a_flood_across_a_crash(
    api, controller_manager, start_scheduler, kubectl, gangline
):
    api.create_all(scenario.nodes())
    scheduler = start_scheduler()
    with Kubelet(api, stop_delay=3):
        kubectl("apply", "-f", SAMPLES / "queues.yaml", "-f", SAMPLES / "sweep.yaml")
        scheduler.wait_for(lambda: amounts(api, "vision") == ["24", "16", "8"])
        scheduler.wait_for(lambda: len(running(api, "vision")) == 6)
        flood = running(api, "vision")

        kubectl("apply", "-f", SAMPLES / "training.yaml")
        scheduler.wait_for(lambda: len(leaving(api, "vision")) == 4)
        lost = scheduler.wait_for(lambda: status(api, "vision")["history"].get("lostSeconds"))
        scheduler.kill()
        scheduler = start_scheduler()
        scheduler.wait_for(lambda: len(running(api, "speech")) == 2)
        scheduler.wait_for(lambda: amounts(api, "speech") == ["16", "0", "0"])
        scheduler.wait_for(lambda: amounts(api, "vision")[:2] == ["8", "0"])
        assert len(running(api, "vision") & flood) == 2
        of_pods = [x for x in api.list(EVENT, "vision") if x["involvedObject"]["kind"] == "Pod"]
        assert sum(x["reason"] == "Preempted" for x in of_pods) <= 4
        assert status(api, "vision")["history"]["lostSeconds"][GPU] >= lost[GPU] > 0

        api.create(pod("more", gpus=8, namespace="speech"))
        scheduler.wait_for(lambda: reason(api, "more", "speech") == "OverQuota")
        assert "limit of 20" in gangline("explain", "pod/more", "-n", "speech")
        header, speech, _ = (line.split() for line in kubectl("get", "gq").splitlines())
        assert header[2:7] == ["RESOURCE", "GUARANTEE", "USED", "BORROWED", "LIMIT"]
        assert speech[:6] == ["speech", GPU, "16", "16", "0", "20"]
        listed = json.loads(gangline("queues", "-o", "json"))["queues"]
        assert [(x["name"], x["quotas"][0]["used"]) for x in listed] == [
            ("speech", 16),
            ("vision", 8),
        ]


def test_a_borrower_cannot_stay_by_its_grace_period(api, start_scheduler):
    api.create_namespace("owner")
    api.create_all([scenario.nodes()[0], queue("owner", gpus=8), queue("default")])
    api.create(pod("borrower", gpus=8, node=scenario.NODES[0], terminationGracePeriodSeconds=9999))
    api.create(pod("p", gpus=8, namespace="owner"))
    scheduler = start_scheduler(config={"sharing": {"maxReclaimDelaySeconds": 40}})
    [victim] = scheduler.wait_for(lambda: leaving(api, "default"))
    assert victim["metadata"]["deletionGracePeriodSeconds"] == 40


def test_a_fault_is_shown_on_its_queue_and_stalls_no_other(api, scheduler):
    api.create_namespace("lost")
    api.create_all([*scenario.nodes(), queue("lost", parent="nowhere"), queue("default", gpus=8)])
    [valid] = scheduler.wait_for(lambda: status(api, "lost").get("conditions"))
    assert (valid["status"], "nowhere" in valid["message"]) == ("False", True)
    api.create_all([pod("stuck", gpus=1, namespace="lost"), pod("fine", gpus=1)])
    scheduler.wait_for(lambda: reason(api, "stuck", "lost") == "WaitingForQueue")
    scheduler.wait_for(lambda: "fine" in api.bindings())


@pytest.mark.parametrize(
    "quota",
    [{}, {"resource": GPU, "deviceClassName": "gpu"}, {"resource": GPU, "limit": "many"}],
)
def test_the_server_refuses_a_quota_that_means_nothing(api, quota):
    with pytest.raises(ApiError, match="quotas"):
        api.create(queue("q", quotas=[quota]))
