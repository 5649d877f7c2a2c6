"""The promises over time, in a simulated cluster. `./task histories` plays many more."""

import pytest

from gangline.engine.precedence.victim_scope import BORROWS_FULLY, VictimScope
from gangline.engine.sharing.ledger import Ledger
from gangline.engine.sharing.limits import Headroom
from gangline.engine.sharing.standing import Standings
from tests.histories.__main__ import report
from tests.histories.faults import FAULTS
from tests.histories.history import generate, shared
from tests.histories.run import play
from tests.histories.shrink import shrink


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_seeded_histories_keep_the_promises(first):
    for seed in range(first, first + 50):
        assert not play(generate(seed)).checker.violation, report(seed)


@pytest.mark.parametrize("name", FAULTS)
def test_a_history_that_aims_at_one_fault_keeps_the_promises(name):
    history, evictions, running = FAULTS[name]
    run = play(history)
    told = "\n".join(run.record.lines)
    assert not run.checker.violation, told
    assert run.checker.evictions == evictions, told
    started = {pod.work.name for pod in run.record.now.pods.values() if pod.ready}
    assert started == set(running.split()), told


# These need a timing that a short history does not reproduce.
RARE = {
    "a late write unmarks the victim of a later round": 15889,
    "room frees while part of an elastic gang is being bound": 10016,
    "a basic group loses the seats of its other members": 17720,
    "a member takes the node that another is nominated for": 8338,
    "the victim that did not leave goes with its dead node": 3319,
    "waiting for a turn to search is taken for searching": 12764,
    "a later group comes back from off the loop first": 7407,
    "a basic group binds one member and evicts for the next": 24069,
    "a nomination is lost while its victims are within their grace period": 24166,
    "a pod that has a destination is chosen to move again": 2877,
    "a member is deleted unseen, and another can use its room": 5264,
    "a moved gang's seats outrank a pod that waits": 8533,
    "the room of a leader's workers is taken while it is off the loop": 39,
    "one worker of a leader is refused": 2407,
    "a rival takes the room that was cleared for a leader's workers": 3559,
    "a group back from off the loop has the turn that an earlier one waits for": 14040,
    "a late write takes the claim's name out of a bound pod's status": 1209,
    "an eviction counts on victims that another has had to spare": 20595,
    "the work that took the room is between two sets of pods": 24733,
    "a resumed Job goes before pods that were made while it ran": 26341,
    "a bind is still in doubt when an outage ends": 32480,
    "workers evict, and their leader is released and replaced": 34697,
    "a pod that waits for its volume is younger than one that is bound": 50803,
    "a leader is made again in the second in which its old worker was made": 57975,
    "a standby takes over in an outage, and then cannot read one kind": 2849,
    "more pods are healthy than the status of their budget has counted": 60441,
}


@pytest.mark.parametrize("name", RARE)
def test_a_seed_with_a_rare_timing_keeps_the_promises(name):
    assert not play(generate(RARE[name])).checker.violation


def test_a_seed_always_gives_the_same_history():
    for seed in range(10):
        assert play(generate(seed)).record.lines == play(generate(seed)).record.lines


def test_a_broken_rule_is_found_and_its_history_is_cut_down(monkeypatch):
    def covers_equals(scope, victim):
        return (victim.priority <= scope.below) & victim.evictable

    monkeypatch.setattr(VictimScope, "covers", covers_equals)
    histories = (each for each in map(generate, range(300)) if len(each.steps) >= 8)
    failing = next(x for x in histories if (play(x).checker.violation or [""])[0] == "Allowed")
    short = shrink(failing, "Allowed")
    assert len(short.steps) <= 4
    assert "may not evict" in play(short).checker.violation.text


@pytest.mark.parametrize("seed", [39, 44])
def test_a_shared_cluster_with_a_rare_timing_settles(seed):
    assert not play(shared(seed)).checker.violation


@pytest.mark.parametrize(
    ("promise", "owner", "name", "broken"),
    [
        ("Limits", Headroom, "__bool__", lambda _: False),
        ("Allowed", Ledger, "_judge", lambda self, unit, _: self._lend(unit, BORROWS_FULLY)),
        ("No idle room", Standings, "_reclaim_table", lambda *_: b""),
    ],
)
def test_a_broken_rule_of_queues_is_found(monkeypatch, promise, owner, name, broken):
    monkeypatch.setattr(owner, name, broken)
    violations = (play(shared(seed)).checker.violation for seed in range(100, 400))
    assert promise in (each.promise for each in violations if each)
