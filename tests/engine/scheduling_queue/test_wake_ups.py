"""Whatever happens to the cluster, a group that fits starts without waiting for the sweep."""

import math
import os
import random

import pytest

from gangline.engine.decisions import Plan
from gangline.testing import gang, node, pod
from tests.driver import Driver

SEEDS = int(os.environ.get("GANGLINE_SEEDS", "12"))
CONFIG = {
    "queue": {"initialBackoffSeconds": 0.001, "maxBackoffSeconds": 0.001, "sweepSeconds": 3600},
    "holds": {"afterSeconds": 0, "maxShare": 0.5},
}
ZONES = "ab"
PORTS = (80, 81)


class History:
    def __init__(self, seed, holds):
        self.random = random.Random(seed)
        self.driver = Driver(config=CONFIG | {"holds": CONFIG["holds"] | {"enabled": holds}})
        # Refreshing messages would wake the groups too, and hide a wake-up that was lost.
        self.driver.scheduler.let_messages_go_stale()
        # Later than every creation, so that gangs are old enough for a hold.
        self.driver.now = 10_000
        self.cache = self.driver.scheduler._cache
        self.nodes = {}
        self.wants = {}
        self.groups = {}

    def set_node(self):
        choice, name = self.random.choice, f"n{self.random.randrange(6)}"
        cpu, gpus, zone = choice([8, 16]), choice([4, 8]), choice(ZONES)
        cordoned = self.random.random() < 0.15
        self.nodes[name] = {"cpu": cpu, "gpus": gpus, "zone": zone, "cordoned": cordoned}
        self.driver.apply(
            node(name, cpu=str(cpu), gpus=gpus, labels={"zone": zone}, unschedulable=cordoned)
        )

    def remove_node(self):
        if len(self.nodes) > 3:
            del self.nodes[name := self.random.choice(sorted(self.nodes))]
            for each in [each for each in self.cache.pods.values() if each.node == name]:
                self.driver.delete("Pod", each.name)
            self.driver.delete("Node", name)

    def add_group(self):
        choice, name = self.random.choice, f"g{len(self.groups)}"
        want = {
            "cpu": self.random.randint(1, 9),
            "gpus": choice([0, 1, 2, 3, 4]),
            "zone": choice([None, None, *ZONES]),
            "port": choice([None, None, *PORTS]),
            "priority": choice([0, 0, 1, 2]),
            "evicts": choice([True, False]),
        }
        spec = {
            "cpu": str(want["cpu"]),
            "gpus": want["gpus"],
            "priority": want["priority"],
            "nodeSelector": {"zone": want["zone"]} if want["zone"] else {},
            "preemptionPolicy": "PreemptLowerPriority" if want["evicts"] else "Never",
        }
        size = choice([1, 1, 2, 3])
        manifests = gang(name, size, **spec) if size > 1 else [pod(name, **spec)]
        for member in manifests[-size:] if want["port"] else ():
            ports = [{"containerPort": want["port"], "hostPort": want["port"]}]
            member["spec"]["containers"][0]["ports"] = ports
        self.groups[name] = [member["metadata"]["name"] for member in manifests[-size:]]
        self.wants |= dict.fromkeys(self.groups[name], want)
        self.driver.apply(*manifests)

    def remove_pod(self):
        if bound := sorted(each.name for each in self.cache.pods.values() if each.node):
            self.driver.delete("Pod", self.random.choice(bound))

    def remove_group(self):
        for name in self.random.choice(list(self.groups.values())):
            if f"default/{name}" in self.cache.pods:
                self.driver.delete("Pod", name)

    def advance(self):
        events = [self.set_node, self.remove_node, self.add_group, self.remove_pod]
        for event in self.random.choices(
            [*events, self.remove_group], [2, 1, 5, 8, 2], k=self.random.randint(1, 3)
        ):
            event()
        self._run()
        # Only a backoff ends within this time.
        while self.driver.scheduler.next_due() < self.driver.now + 0.01:
            self.driver.now += 0.01
            self._run()

    def _run(self):
        """As `Driver.run`, which does not expect evictions."""
        driver = self.driver
        while changes := driver.simulator.drain(driver.now):
            for plan in (each for each in changes if isinstance(each, Plan)):
                for member, chosen in plan.placements:
                    driver.change("Pod", member.name, spec={"nodeName": chosen})

    def overlooked(self):
        """The whole groups that wait although they fit, at least once lower priorities go."""
        for name, members in self.groups.items():
            pods = [self.cache.pods.get(f"default/{member}") for member in members]
            if all(each and not each.node for each in pods) and self._room(pods[0]) >= len(pods):
                yield name

    def _room(self, member):
        want, cache = self.wants[member.name], self.cache
        entry = self.driver.scheduler._queue.entries[cache.groups.key_of(member)]
        # One that lost the room it had cleared pauses before it evicts again.
        evicts = (
            want["evicts"]
            and not self.driver.now < entry.cycles.preemption.next_round_at < math.inf
        )
        seats = {
            key: each.node
            for key, each in cache.pods.items()
            if each.node and not (evicts and each.priority < want["priority"])
        }
        holds = cache.reservations.holds.values()
        for hold in (each for each in holds if each.binds(entry.queued, self.driver.now)):
            seats |= hold.seats
        return sum(
            _slots(
                want,
                offer,
                [self.wants[key.removeprefix("default/")] for key in seats if seats[key] == name],
            )
            for name, offer in self.nodes.items()
        )


def _slots(want, offer, neighbours):
    if offer["cordoned"] or want["zone"] not in (None, offer["zone"]):
        return 0
    limits = [
        (offer[name] - sum(each[name] for each in neighbours)) // want[name]
        for name in ("cpu", "gpus")
        if want[name]
    ]
    if want["port"]:
        limits.append(all(each["port"] != want["port"] for each in neighbours))
    return max(0, min(limits))


@pytest.mark.parametrize("holds", [False, True], ids=["no holds", "holds"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_group_that_fits_is_left_waiting(seed, holds):
    history = History(seed, holds)
    for _ in range(6):
        history.set_node()
    for _ in range(25):
        history.add_group()
    for step in range(40):
        history.advance()
        assert list(history.overlooked()) == [], f"after step {step}"
