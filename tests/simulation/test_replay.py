from types import SimpleNamespace

import pytest

from gangline.config import Config, HoldConfig
from gangline.documents import Document
from gangline.model.kinds import POD
from gangline.simulation.replay.cluster import build_cluster
from gangline.simulation.replay.driver import replay
from gangline.simulation.replay.history import Job
from gangline.simulation.replay.objects import uniform_nodes
from gangline.simulation.replay.summary import Utilisation, Waits, summarise
from gangline.testing import GPU, node, pod

NO_HOLDS = Config(holds=HoldConfig(enabled=False))


def cluster(nodes=1, manifests=(), config=NO_HOLDS):
    documents = [Document("manifest", body) for body in manifests]
    return build_cluster(config, uniform_nodes(nodes, 8), documents)


def run(jobs, **options):
    return summarise(replay(cluster(**options), jobs))


def starts(summary):
    return [job.start_seconds for job in summary.jobs]


def test_a_gang_starts_whole_the_moment_there_is_room():
    jobs = [Job("a", 0, 100.5, 1, 1), Job("gang", 10, 50, 2, 8), Job("b", 20, 10, 1, 8)]
    assert starts(run(jobs, nodes=2)) == [0, 100.5, 20]


def test_completions_come_before_submissions_of_the_same_time():
    jobs = [Job("a", 0, 10, 1, 4), Job("big", 1, 10, 1, 8), Job("small", 10, 10, 1, 4)]
    assert starts(run(jobs)) == [0, 10, 20]


def test_priority_goes_first_then_age_then_the_order_of_rows():
    jobs = [Job("a", 1, 10, 1, 8), Job("a", 0, 10, 1, 8), Job("a", 0, 10, 1, 8)]
    assert starts(run([*jobs, Job("urgent", 0, 10, 1, 8, priority=1)])) == [30, 10, 20, 0]


def test_a_job_of_no_duration_frees_its_room_at_once():
    summary = run([Job("a", 5, 0, 1, 8), Job("b", 5, 0, 1, 8)])
    assert starts(summary) == [5, 5]
    assert summary.utilisation == Utilisation(None, None)


def test_a_job_is_cut_off_at_its_limit():
    summary = run([Job("a", 0, 100, 1, 8, time_limit_seconds=30), Job("b", 0, 5, 1, 8)])
    assert (starts(summary), summary.cut_off) == ([0, 30], 1)


@pytest.mark.parametrize("config", [NO_HOLDS, Config(holds=HoldConfig(after_seconds=0))])
def test_jobs_that_cannot_fit_never_start(config):
    manifests = [node("open"), node("closed", unschedulable=True)]
    jobs = [Job("wide", 0, 1, 1, 9), Job("cordoned", 0, 1, 2, 8), Job("fits", 10**6, 1, 1, 8)]
    summary = run(jobs, nodes=0, manifests=manifests, config=config)
    assert (starts(summary), summary.never_started) == ([None, None, 10**6], 2)


def test_running_pods_of_the_manifests_stay_and_pending_ones_do_not():
    manifests = [
        node("n", taints=[{"key": GPU, "effect": "NoSchedule"}]),
        pod("running", gpus=4, node="n"),
        pod("pending", gpus=4, tolerations=[{"operator": "Exists"}]),
    ]
    assert starts(run([Job("a", 0, 10, 1, 4)] * 2, nodes=0, manifests=manifests)) == [0, 10]


def test_an_evicted_job_runs_again_from_the_start():
    simulator = cluster(nodes=2)
    store, drain = simulator.scheduler.view, simulator.drain

    def evict_at_40(now):
        victims = [each for each in store.pods.values() if now == 40 and each.started == 0]
        for victim in victims:
            simulator.scheduler.observe(POD, victim.key, None)
        return [SimpleNamespace(victims=victims)] * bool(victims) + drain(now)

    simulator.drain = evict_at_40
    jobs = [Job("victim", 0, 100, 2, 8), Job("urgent", 40, 10, 1, 8, priority=1)]
    summary = summarise(replay(simulator, jobs))
    assert [(job.start_seconds, job.end_seconds) for job in summary.jobs] == [(0, 150), (40, 50)]
    assert summary.preemptions == 1
    assert not store.pods


def test_utilisation_and_waits():
    summary = run([Job("a", 1000, 100, 1, 4), Job("b", 1050, 100, 1, 8), Job("c", 1050, 50, 1, 8)])
    assert summary.utilisation == Utilisation(0.5, 0.8)
    assert [each.gpus for each in summary.waits] == ["1", "2-3", "4-7", "8-15", "16+"]
    assert summary.waits[3] == Waits("8-15", 2, 0, 100, 100, 150, 150)


def test_jobs_without_gpus_have_their_own_row():
    assert run([Job("a", 0, 1, 2, 0)]).waits[0] == Waits("0", 1, 0, 0, 0, 0, 0)
