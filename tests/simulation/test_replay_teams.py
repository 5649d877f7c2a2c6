import random
import statistics

import pytest

from gangline.errors import InputError
from gangline.simulation.replay.job import Job
from gangline.simulation.replay.teams import GpusAtOnce
from gangline.testing import GPU, queue
from tests.simulation.test_replay import run


def test_teams_are_compared_without_queues():
    a, b = run([Job("", 0, 3600, 1, 8, queue="a"), Job("", 1800, 3600, 1, 2, team="b")]).queues
    assert (a.gpu_hours, a.share, a.guarantee, b.share) == (8, 0.8, None, 0.2)
    assert (b.median_wait_seconds, b.p95_wait_seconds, b.worst_wait_seconds) == (1800,) * 3
    assert (b.gpus_in_use, b.gpus_demanded) == (GpusAtOnce(1, 2, 2), GpusAtOnce(1.5, 2, 2))


@pytest.mark.parametrize("seed", range(5))
def test_gpus_at_once_agree_with_a_count_of_each_second(seed):
    pick = random.Random(seed).randint
    jobs = [Job("", pick(0, 400), pick(0, 40), 1, pick(1, 8), team="abc"[n % 3]) for n in range(30)]
    summary = run(jobs)
    seconds = range(min(x.submit_seconds for x in jobs), max(x.end_seconds for x in summary.jobs))
    for team in summary.queues:
        own = [job for job in summary.jobs if job.queue == team.name]
        for since, figures in (("start", team.gpus_in_use), ("submit", team.gpus_demanded)):
            counts = sorted(
                sum(x.gpus for x in own if getattr(x, f"{since}_seconds") <= now < x.end_seconds)
                for now in seconds
            )
            assert figures.mean == pytest.approx(statistics.fmean(counts), abs=1e-5)
            assert (figures.p95, figures.peak) == (counts[-1 - len(counts) // 20], counts[-1])


def test_a_team_finds_its_queue_and_need_not_have_one():
    jobs = [Job("", 0, 10, 1, 4, team="ML_Team"), Job("", 0, 10, 1, 4, team="<other>")]
    summary = run(jobs, manifests=[queue("ml-team", gpus=4)])
    assert [(x.name, x.guarantee, x.worst_wait_seconds) for x in summary.queues] == [
        ("<other>", None, 0),
        ("ml-team", 4, 0),
    ]
    assert "1 team are in no Queue" in summary.notes[0]


def test_a_parent_takes_no_jobs():
    with pytest.raises(InputError, match="has children"):
        run([Job("", 0, 1, 1, 1, team="all")], manifests=[queue("all"), queue("a", parent="all")])


@pytest.mark.parametrize(("overall", "expected"), [(0, 5), (6, 6)])
def test_guarantees_of_several_models_add_up(overall, expected):
    quotas = [{"resource": GPU, "nodeSelector": {"model": f"m{n}"}, "guarantee": n} for n in (2, 3)]
    quotas.append({"resource": GPU, "guarantee": overall})
    summary = run([Job("", 0, 1, 1, 1, queue="a")], manifests=[queue("a", quotas=quotas)])
    assert summary.queues[0].guarantee == expected


def test_a_team_that_never_ran():
    (team,) = run([Job("", 0, 1, 1, 9, queue="a")]).queues
    assert (team.never_started, team.share, team.gpus_demanded) == (1, None, GpusAtOnce())


@pytest.mark.parametrize("odd", ["CAFÉ", "cafe\u0301", "café."])
def test_spellings_of_a_team(odd):
    names = (odd, "café", "café")
    teams = run([Job("", 0, 1, 1, 1, team=name) for name in names]).queues
    assert [(team.name, team.jobs) for team in teams] == [("café", 3)]
    summary = run([Job("", 0, 1, 1, 1, queue=name) for name in names])
    assert (len(summary.queues), summary.notes[0][:11]) == (2, "Spelt alike")
