from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gangline.kube.election import Election, Record, Timings

WALL = datetime.fromisoformat("2030-01-01T02:00:00+02:00")


def leader():
    election = Election("a", Timings())
    election.confirm(election.claim(0, WALL), sent_at=0, now=1)
    return election


@pytest.mark.parametrize("timings", [(10, 10, 2), (15, 10, 9), (15, 10, 0), (float("nan"), 10, 2)])
def test_impossible_timings_are_refused(timings):
    with pytest.raises(ValueError, match="need duration"):
        Timings(*timings)


@pytest.mark.parametrize(("record", "transitions"), [(Record(), 0), (Record("", 1), 1)])
def test_a_free_lease_is_claimed_at_once(record, transitions):
    election = Election("a", Timings())
    election.observe(record, 0)
    stamp = "2030-01-01T00:00:00.000000Z"
    assert election.claim(0, WALL) == Record("a", 15, stamp, stamp, transitions)
    assert not election.leads(0)


def test_expiry_counts_the_holders_duration_from_the_last_change_seen():
    election = Election("a", Timings())
    election.observe(Record("b", 30, renew_time="1999"), 0)
    election.observe(Record("b", 30, renew_time="1998"), 10)
    election.observe(Record("b", 30, renew_time="1998"), 20)
    assert election.claim(39.9, WALL) is None
    assert election.claim(40, WALL).holder_identity == "a"


def test_the_deadline_counts_from_the_send():
    assert leader().leads(9.9)
    assert not leader().leads(10)


def test_a_late_reply_does_not_revive_a_term():
    election = leader()
    election.confirm(election.claim(9, WALL), sent_at=9, now=11)
    assert not election.leads(11)
    assert election.claim(11, WALL) is None


def test_a_candidate_whose_first_reply_came_too_late_tries_again():
    election = Election("a", Timings())
    election.confirm(election.claim(0, WALL), sent_at=0, now=11)
    assert not election.leads(11)
    assert election.claim(11, WALL)


def test_another_holder_ends_the_term_and_is_not_released():
    election = leader()
    assert election.resignation().holder_identity == ""
    election.observe(Record("b", 15), 2)
    assert not election.leads(2)
    assert election.resignation() is None


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 16), st.booleans()), max_size=60))
def test_two_never_lead_at_once(steps):
    """Each step takes one candidate through its next read, write or reply, after any delay."""
    stored, now = Record(), 0

    def attempts(election):
        nonlocal stored
        while True:
            read = stored
            yield
            election.observe(read, now)
            sent_at, claim = now, election.claim(now, datetime.fromtimestamp(1e9 + now))
            yield
            if claim and stored is read:
                stored = claim
                reply_lost = yield
                if not reply_lost:
                    election.confirm(claim, sent_at, now)

    elections = {name: Election(name, Timings()) for name in "abc"}
    runs = {name: attempts(election) for name, election in elections.items()}
    for run in runs.values():
        next(run)
    for name, delay, reply_lost in steps:
        now += delay + 0.001
        runs[name].send(reply_lost)
        assert sum(election.leads(now) for election in elections.values()) <= 1
