"""The chaos run's checker, on made-up histories: each rule can fail."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from e2e.chaos.checker import PREEMPTED, Terms, check
from e2e.chaos.half_starts import RELEASED
from e2e.chaos.history import Attempt, Change, Group, Node, Pod

DEADLINE, GRACE = 60, 5


class Story:
    """One node of 8 GPUs, and gang `a`, whose two pods wait."""

    def __init__(self, **fields):
        self.now, self.changes, self.pods, self.own_deletions = 0, [], {}, set()
        self.tell(Node("node", {"gpu": 8}))
        self.gang("a", **fields)

    def tell(self, value, gone=False):
        self.changes.append(Change(len(self.changes), self.now, value, gone))

    def gang(self, name, gpus=4, **fields):
        self.tell(Group(name, 2))
        for pod in (f"{name}0", f"{name}1"):
            self.pods[pod] = Pod(pod, pod, name, {"gpu": gpus}, **fields)
            self.tell(self.pods[pod])

    def change(self, name, **fields):
        self.pods[name] = replace(self.pods[name], **fields)
        self.tell(self.pods[name])

    def bind(self, *names, phase="Running"):
        for name in names:
            gang = name[0]
            attempt = Attempt(gang, 0, 2, (f"{gang}0", f"{gang}1"))
            self.change(name, node="node", nominated="", attempt=attempt, phase=phase)

    def evict(self, name, mark):
        self.change(name, mark=mark)
        self.change(name, grace=30)
        self.tell(self.pods[name], gone=True)

    def delete(self, *names):
        for name in names:
            self.own_deletions.add(name)
            self.tell(self.pods[name], gone=True)

    def verdict(self, outages=()):
        return check(self.changes, Terms(DEADLINE, GRACE, self.now, outages, self.own_deletions))

    def broken(self, rule, outages=()):
        return [each for each in self.verdict(outages).violations if each.startswith(rule)]


def half_started(seconds, **fields):
    story = Story(**fields)
    story.bind("a0")
    story.now = seconds
    return story


def test_a_gang_that_runs_and_is_deleted_by_its_owner_breaks_no_rule():
    story = Story()
    story.bind("a0", "a1")
    story.now = 1000
    story.delete("a0", "a1")
    assert story.verdict().violations == []
    assert story.verdict().counts == {"gangs": 1, "pods": 2, "ran": 1}


@pytest.mark.parametrize(
    ("change", "overfull"), [({}, True), ({"grace": 30}, True), ({"phase": "Succeeded"}, False)]
)
def test_a_node_is_overfull_until_its_pods_have_really_left(change, overfull):
    story = Story()
    story.bind("a0", "a1")
    story.change("a0", **change)
    story.gang("b")
    story.bind("b0")
    assert bool(story.broken("overfull")) == overfull


def test_a_half_start_may_last_for_the_deadline_and_the_grace():
    assert not half_started(65).broken("half-started")
    assert half_started(66).broken("half-started") == [
        "half-started: a stood for 66.0 s, of 65.0 s allowed"
    ]


def test_only_the_outages_during_a_half_start_extend_it():
    assert not half_started(75).broken("half-started", [(10, 20)])
    assert half_started(75).broken("half-started", [(-50, 5), (80, 200)])


def test_a_late_repair_is_counted_and_does_not_undo_the_violation():
    story = half_started(70)
    story.bind("a1")
    assert story.broken("half-started")
    assert story.verdict().counts["repaired"] == 1


def test_a_rejected_member_leaves_a_gang_half_started():
    story = half_started(0)
    story.bind("a1", phase="Failed")
    story.now = 100
    assert story.broken("half-started")


@pytest.mark.parametrize(("first_phase", "stands"), [("Running", True), ("Pending", False)])
def test_a_member_whose_node_went_leaves_the_rest_half_started(first_phase, stands):
    story = Story()
    story.bind("a0", phase=first_phase)
    story.bind("a1", phase="Pending")
    story.tell(Node("node", {"gpu": 8}), gone=True)
    story.now = 100
    assert bool(story.broken("half-started")) == stands


def test_bare_pods_and_gangs_without_evidence_are_not_releasable():
    assert not half_started(100, controlled=False).broken("half-started")
    story = half_started(1)
    story.delete("a1")
    story.now = 100
    assert not story.broken("half-started")


def test_a_release_that_was_begun_must_be_finished():
    story = half_started(60)
    story.change("a0", mark=RELEASED)
    story.delete("a1")
    story.now = 100
    assert story.broken("half-started")


def test_a_release_at_the_deadline_is_within_the_rules():
    story = half_started(60)
    story.evict("a0", RELEASED)
    story.now = 1000
    assert story.broken("deletion") == story.broken("half-started") == []
    assert story.verdict().counts["released"] == 1


@pytest.mark.parametrize(
    ("story", "mark", "complaint"),
    [
        (half_started(50), RELEASED, "was released 10.0 s early"),
        (half_started(60, controlled=False), RELEASED, "was released, and has no controller"),
        (half_started(60), "", "was deleted without a DisruptionTarget"),
    ],
)
def test_a_deletion_outside_the_rules_is_caught(story, mark, complaint):
    story.evict("a0", mark)
    assert story.broken("deletion") == [f"deletion: a0 {complaint}"]


def test_a_completed_attempt_is_never_released():
    story = Story()
    story.bind("a0", "a1")
    story.delete("a1")
    story.now = 100
    story.evict("a0", RELEASED)
    assert story.broken("deletion") == ["deletion: a0 was released after its attempt completed"]


@pytest.mark.parametrize(
    ("priority", "nominated", "allowed"), [(1, "node", True), (0, "node", False), (1, "far", False)]
)
def test_a_victim_must_make_room_for_a_pod_of_higher_priority(priority, nominated, allowed):
    story = Story()
    story.bind("a0", "a1")
    story.gang("b", priority=priority)
    story.change("b0", nominated=nominated)
    story.evict("a0", PREEMPTED)
    assert bool(story.broken("deletion")) != allowed


@pytest.mark.parametrize(("min_available", "allowed"), [(1, True), (2, False)])
def test_an_eviction_must_leave_what_the_budget_wants(min_available, allowed):
    story = Story()
    story.tell(Group("a", 2, min_available=min_available))
    story.bind("a0", "a1")
    story.evict("a0", PREEMPTED)
    assert bool(story.broken("budget")) != allowed


def test_a_gang_left_waiting_is_caught_unless_it_cannot_fit():
    assert Story().broken("never ran")
    assert not Story(gpus=9).broken("never ran")


def test_a_gang_that_ran_once_must_run_again_after_a_loss():
    story = Story()
    story.bind("a0", "a1")
    story.delete("a1")
    assert story.broken("never ran")


def test_the_checker_imports_nothing_of_the_scheduler():
    script = "import sys, e2e.chaos.checker, e2e.chaos.watch; assert 'gangline' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[1])
