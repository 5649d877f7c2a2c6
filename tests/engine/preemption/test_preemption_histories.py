"""Random histories of arrivals, endings, slow victims and restarts, against invariants."""

import os
import random
from collections import Counter

import pytest

from gangline.dialects.wire import timestamp
from gangline.testing import GPU, GROUP_LABEL, gang, node, pod
from tests.engine.placement import oracle
from tests.evicting_driver import EvictingDriver

SEEDS = int(os.environ.get("GANGLINE_SEEDS", "20"))
RACK = {"schedulingConstraints": {"topology": [{"key": "rack"}]}}
CONFIG = {"holds": {"afterSeconds": 20, "maxShare": 0.5, "stallSeconds": 120}}


def group_of(manifest):
    return oracle.labels(manifest).get(GROUP_LABEL) or oracle.name(manifest)


class History(EvictingDriver):
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.priority, self.minimum, self.whole = {}, {}, set()
        self.owed = set()
        """The preemptors that have evicted, and have not started or been outranked."""
        nodes = [node(f"n{i}", labels={"rack": "ab"[i % 2]}) for i in range(6)]
        super().__init__(*nodes, config=CONFIG)

    def running(self):
        return [each for each in self.pods.values() if "nodeName" in each["spec"]]

    def submit(self):
        rng, name = self.rng, f"j{len(self.priority)}"
        size, whole = rng.choice([0, 0, 1, 2, 3, 4]), rng.random() < 0.4
        options = {"priority": rng.choice([0, 0, 5, 10]), "namespace": rng.choice("xy")}
        self.priority[name], self.minimum[name] = options["priority"], size
        if not size:
            self.apply(pod(name, gpus=rng.choice([1, 2, 4, 8]), **options))
            return
        spec = (RACK if rng.random() < 0.3 else {}) | (
            {"disruptionMode": "PodGroup"} if whole else {}
        )
        self.whole |= {name} if whole else set()
        group, *members = gang(name, size, group_spec=spec, gpus=rng.choice([2, 4, 8]), **options)
        if rng.random() < 0.3:
            members[0] = pod(f"{name}-0", group=name, gpus=1, **options)
        self.apply(group, *members)

    def end_a_job(self):
        if running := self.running():
            job = group_of(self.rng.choice(running))
            self.owed.discard(job)
            for name in [name for name, each in self.pods.items() if group_of(each) == job]:
                self.delete("Pod", name)

    def let_a_victim_leave(self):
        if self.terminating:
            self.delete("Pod", self.rng.choice(self.terminating))

    def advance(self):
        # No victim is ever overdue, so only a higher priority can take a preemptor's room.
        for name in self.terminating:
            if self.pods[name]["metadata"]["deletionTimestamp"] <= timestamp(self.now):
                self.delete("Pod", name)
        bindings = self.run(after=self.rng.choice([0, 1, 5]), slow_solver=self.rng.random() < 0.5)
        for job, count in Counter(name.partition("-")[0] for name in bindings).items():
            assert count >= self.minimum[job], f"{job} started in part"
        used = Counter()
        for each in self.running():
            used[each["spec"]["nodeName"]] += oracle.requests(each)[GPU]
        assert max(used.values(), default=0) <= 8

    def bind(self, name, host):
        self.owed.discard(job := group_of(self.pods[name]))
        self._outrank(job)
        super().bind(name, host)

    def _outrank(self, job):
        priority = self.priority[job]
        self.owed = {each for each in self.owed if self.priority[each] >= priority}

    def _evict(self, eviction):
        assert eviction.plan, "nothing was interrupted"
        job, victims = eviction.plan.group.key.name, {each.name for each in eviction.victims}
        assert job not in self.owed, f"{job} began a second round"
        assert victims.isdisjoint(self.terminating)
        for victim in {group_of(self.pods[name]) for name in victims}:
            assert self.priority[victim] < self.priority[job]
            members = {oracle.name(each) for each in self.running() if group_of(each) == victim}
            assert victim not in self.whole or members <= victims
        self._outrank(job)
        self.owed.add(job)
        super()._evict(eviction)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_invariants_hold_through_a_random_history(seed):
    history = History(seed)
    events = [history.submit, history.end_a_job, history.let_a_victim_leave, history.restart]
    for _ in range(60):
        for event in history.rng.choices(events, [10, 3, 8, 1], k=history.rng.randint(1, 2)):
            event()
        history.advance()
    for _ in range(20):
        history.let_victims_leave()
        history.advance()
    assert not history.owed, "pods were evicted for a group that did not start"
    assert history.rounds
    history.simulator.drain(history.now + 1000, every_group=True)
