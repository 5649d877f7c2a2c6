"""The forms that 0.2 added keep their meaning."""

import json
import subprocess
import sys
from datetime import datetime

import pytest

from gangline.inspection.scheduler_config import _choose, _decode
from gangline.simulation.replay.job import COLUMNS
from gangline.testing import simulate
from tests.evicting_driver import EvictingDriver
from tests.stored.test_stored import NOON, STORED, bodies

SECOND = STORED / "0.2"
CLUSTER = ("--cluster", SECOND / "history-cluster.yaml")


def gangline(*arguments):
    command = [sys.executable, "-m", "gangline", *arguments, "--output=json"]
    return json.loads(subprocess.check_output(command))


def runs(summary):
    return {x["name"]: (x["start_seconds"], x["end_seconds"]) for x in summary["jobs"]}


def by_job(values):
    """Pods are named JOB-INDEX-SUFFIX, or REPLICASET-SUFFIX."""
    return {pod.rpartition("-")[0]: value for pod, value in values.items()}


@pytest.fixture
def annotated():
    driver = EvictingDriver(*bodies(SECOND / "annotations.yaml"))
    driver.now = NOON
    return driver


def test_a_queue_keeps_its_quotas_and_its_history(tmp_path):
    parent = tmp_path / "parent.yaml"
    parent.write_text("{apiVersion: gangline.dev/v1, kind: Queue, metadata: {name: research}}")
    _, vision = gangline("queues", "-f", SECOND / "resources.yaml", "-f", parent)["queues"]
    assert (vision["name"], vision["parent"], vision["weight"]) == ("vision", "research", 2.5)
    quotas = [(x["node_selector"], x["guarantee"], x["limit"]) for x in vision["quotas"]]
    assert quotas == [({"model": "h100"}, 16, 32), ({}, 4, None)]
    assert vision["accelerator_hours"] == {"nvidia.com/gpu": 24}
    assert vision["lost_accelerator_hours"] == {"nvidia.com/gpu": pytest.approx(1 / 3, abs=0.01)}


def test_a_snapshot_with_queues_leads_to_the_same_decisions():
    outcome = simulate(bodies(SECOND / "snapshot.yaml"))
    assert by_job(outcome.bindings).keys() == {"speech/owed-0", "speech/owed-1"}
    evicted = by_job(dict.fromkeys(outcome.evictions))
    assert evicted.keys() == {"vision/borrower-0", "vision/borrower-1"}
    assert by_job(outcome.reasons) == {
        "capped/over-limit-0": "OverQuota",
        "default/too-big": "Unschedulable",
        "speech/no-queue-0": "WaitingForQueue",
    }


def test_a_suspended_job_is_resumed_by_its_own_scheduler_and_keeps_its_place(annotated):
    view = annotated.scheduler.view
    jobs = {each.key.name: each for each in view.groups.all()}
    assert jobs["evicted"].queued_since == NOON - 3600
    mark = jobs["yielding"].suspension
    assert (mark.by, mark.generation) == ("other", 4)
    assert mark.yields_to == "jobs.batch/evicted/evicted-uid"
    assert [(x.owner.key.name, x.resume) for x in view.resumptions(NOON)] == [("evicted", True)]


def test_a_count_of_evictions_keeps_its_pause_and_the_taint_keeps_out_none_of_ours(annotated):
    annotated.run(599)
    assert annotated.evicted == []
    annotated.run(62)
    assert annotated.evicted == ["low"]
    annotated.let_victims_leave()
    assert annotated.run() == {"preemptor": "tainted"}


def test_a_lease_gives_the_configuration_of_its_leader():
    [lease] = bodies(SECOND / "lease.yaml")
    renewed = datetime.fromisoformat(lease["spec"]["renewTime"]).timestamp()
    config, caveat = _choose([_decode(json.dumps(lease))], ["batch"], renewed)
    assert (config.scheduler_names, caveat) == (("gangline", "batch"), "")
    assert config.plugins[0].args == {"disruptionBudgets": "Strict"}
    assert (config.sharing.reclaim, config.jobs.suspend) == ("ReportOnly", False)


def test_every_column_is_in_a_frozen_history():
    headers = (path.read_text().partition("\n")[0] for path in STORED.glob("*/history.csv"))
    assert set(COLUMNS) <= {title for header in headers for title in header.split(",")}


def test_a_history_keeps_its_queues_models_and_topology():
    assert runs(gangline("replay", SECOND / "history.csv", *CLUSTER)) == {
        "in-a-block": (0, 100),
        "waits-for-its-model": (100, 150),
        "either-model": (20, 50),
        "waits-for-its-limit": (50, 60),
        "fits-no-rack": (None, None),
    }


def test_a_history_from_slurm_gives_the_same_jobs():
    summary = gangline("replay", SECOND / "sacct.txt", *CLUSTER)
    first = summary["jobs"][0]["submit_seconds"]
    assert [
        (x["queue"], x["gpus"], x["start_seconds"] - first, x["end_seconds"] - first)
        for x in summary["jobs"]
    ] == [
        ("vision", 16, 0, 7200),
        ("speech", 4, 600, 2400),
        ("speech", 4, 2400, 4200),
        ("vision", 10, 7200, 10800),
    ]
    assert summary["left_out"] == {"steps": 1, "never_ran": 1, "no_gpus": 1}


def test_a_history_of_the_first_release_replays_as_it_did_on_plain_nodes():
    """Its last three columns meant nothing then."""
    summary = gangline("replay", STORED / "history-of-0.1.csv", "--nodes=2", "--gpus-per-node=8")
    assert runs(summary) == {"long": (0, 170), "cut-off": (20, 70), "urgent": (20, 50)}
