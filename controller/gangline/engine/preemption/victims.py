"""The victims that one group could evict, and what the plugins make of them."""

from collections.abc import Iterable, Sequence

import numpy as np

from gangline.engine.framework.calls import HookCall
from gangline.engine.framework.registry import Plugins
from gangline.engine.preemption.running import RunningPods
from gangline.model.groups import Group
from gangline.model.pods import Pod
from gangline.plugin import Bools, Cluster, EvictionPolicy, Highest, Ints, Overruns, Total


class VictimTable:
    def __init__(self, running: RunningPods, chosen: Bools, now: float) -> None:
        self._running = running
        slots = np.flatnonzero(chosen)
        self.slots: Ints = slots[np.argsort(running.table["tiebreak"][slots], kind="stable")]
        pods = running.table[self.slots]
        _, first, inverse = np.unique(pods["unit"], return_index=True, return_inverse=True)
        # Victims are numbered by their first pod, so that the numbers do not depend on history.
        self.victim_of: Ints = np.argsort(np.argsort(first))[inverse]
        self._by_slot = np.full(len(running.pods) + 1, -1)
        self._by_slot[self.slots] = self.victim_of
        leaders = pods[np.sort(first)]
        self.priority: Ints = leaders["traits"]["priority"]
        self.ours: Bools = np.bincount(self.victim_of, ~pods["ours"]) == 0
        self.gang: Ints = leaders["gang"]
        self.spare: Ints = leaders["spare"]
        self.size: Ints = np.bincount(self.victim_of)
        ran = np.maximum(now - pods["started"], 0)
        self.running_seconds = np.bincount(self.victim_of, ran).astype(float)

    def __len__(self) -> int:
        return len(self.size)

    def pods(self, victim: int) -> Sequence[Pod]:
        return self._running.pods_in(self.slots[self.victim_of == victim])

    def containing(self, pods: Iterable[Pod]) -> Ints:
        slots = self._running.slots
        return self._by_slot[np.array([slots.get(pod.key, -1) for pod in pods], np.int64)]


def policy_for(
    group: Group, victims: VictimTable, plugins: Plugins, cluster: Cluster
) -> EvictionPolicy | None:
    costs = np.zeros(len(victims))
    for call in plugins.victim_cost:
        if (cost := call(victims, cluster)) is not None:
            call.check_scores(cost, len(victims))
            costs += call.weight * np.maximum(cost, 0)
    for call in plugins.preempt:
        if policy := call.one(EvictionPolicy, group, victims, costs, cluster):
            _check(call, policy, len(victims))
            return policy
    return None


def _check(call: HookCall, policy: EvictionPolicy, size: int) -> None:
    if policy.eligible is not None:
        call.check_array(policy.eligible, "b", size)
    for aim in (*policy.aims, *filter(None, [policy.limits])):
        if isinstance(aim, Total | Highest):
            call.check_scores(aim.values, size)
        elif isinstance(aim, Overruns):
            call.check_array(aim.victims, "i", len(aim.budgets))
            for ids, end in ((aim.victims, size), (aim.budgets, len(aim.allowed))):
                if ((ids < 0) | (ids >= end)).any():
                    raise call.error("gave Overruns with an index that is out of range")
        else:
            raise call.error(f"gave {type(aim).__name__} as an aim")
