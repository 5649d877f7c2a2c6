import random
import statistics

import pytest

from gangline.simulation.replay.history import Job
from tests.reports.inputs import data_of, replayed


def size(data, gpus):
    return next(each for each in data["sizes"] if each["gpus"] == gpus)


def test_gpus_held_and_wanted_count_from_the_first_submission():
    start = 1_700_000_000
    jobs = [Job("a", start, 240, 1, 8), Job("b", start + 120, 240, 2, 8), Job("c", start, 1, 3, 8)]
    data = data_of(replayed(jobs))
    assert (data["seconds"], data["lastSubmission"]) == (480, 120)
    assert size(data, "8-15")["held"] == [8] * 240 + [0] * 240
    assert size(data, "16+")["wanted"] == [0] * 120 + [16] * 120 + [0] * 240
    assert size(data, "8-15")["jobsByWait"] == [1, 0, 0, 0, 0, 0, 0]
    assert size(data, "16+")["jobsByWait"] == [0, 0, 1, 0, 0, 0, 0]
    assert [(job["name"], wait) for job, wait in data["longestWaits"]] == [("b", 120)]
    assert [job["name"] for job in data["neverStarted"]] == ["c"]


def test_a_preempted_job_waits_again():
    data = data_of(replayed([Job("low", 0, 280, 2, 8), Job("high", 100, 100, 1, 8, priority=1)]))
    assert size(data, "16+")["wanted"] == [0] * 100 + [16] * 100 + [0] * 280


def test_the_chart_agrees_with_the_summary():
    pick = random.Random(0).randint
    jobs = [Job("j", pick(0, 5000), pick(0, 200), pick(1, 2), pick(0, 8)) for _ in range(60)]
    data = data_of(replayed(jobs))
    mean = sum(statistics.fmean(each["held"]) for each in data["sizes"])
    assert mean / 16 == pytest.approx(data["summary"]["utilisation"]["overall"], abs=1e-4)
    assert not data["summary"]["jobs"]


def test_a_history_in_which_no_time_passes():
    assert not any(size(data_of(replayed([Job("a", 5, 0, 1, 1)])), "1")["held"])


def test_every_team_has_figures_and_the_largest_have_charts():
    jobs = [Job("j", 0, 160, 1, 8, team="large")]
    jobs += [Job("j", 80, 1, 1, 1, team=f"<b>{n}") for n in range(60)]
    page = replayed(jobs)
    data = data_of(page)
    assert (len(data["summary"]["queues"]), len(data["teamCharts"])) == (61, 50)
    assert data["summary"]["queues"][0]["name"] == "large"
    assert data["teamCharts"][0] == {"held": [8] * 160, "wanted": [0] * 160}
    assert "<b>" not in page
