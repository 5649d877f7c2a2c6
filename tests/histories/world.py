"""Everything in the cluster but Gangline: kubelets, controllers and a second scheduler."""

import time
from itertools import count

from gangline.dialects.wire import timestamp
from gangline.testing import GPU, storage
from tests.histories import manifests
from tests.histories.history import NODE_GPUS, RIVAL
from tests.histories.manifests import gpus_of
from tests.histories.server import (
    BUDGETS,
    CLAIMS,
    DEVICE_CLAIMS,
    GROUPS,
    JOBS,
    NODES,
    PODS,
    VOLUMES,
    merge,
)

BUDGET_LAG_SECONDS = 1.5
_DEAD_NODE_SECONDS = 25
_UNREACHABLE = {"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}


class World:
    def __init__(self, server, loop, rng, dra):
        self._server, self._loop, self._rng, self._dra = server, loop, rng, dra
        self._pods, self._nodes = server.objects[PODS], server.objects[NODES]
        self._works = {}
        self._serial = count()
        self._pending = set()
        self._staffed = set()
        """The uids of the leaders whose workers have been made."""
        self._revert_after = None
        server.listeners.append(self._react)

    # What a history can do

    def submit(self, work, running=False):
        """With `running`, its pods are on nodes already, if there is room for them all."""
        self._works[work.name] = work
        if work.minimum is not None:
            self._server.create(GROUPS[work.dialect], manifests.group(work))
        if work.volume_after is not None:
            claim = storage.claim(work.name, "slow", modes=["ReadWriteMany"])
            self._server.create(CLAIMS, claim)
        nodes = self._first_fit(work) if running and work.volume_after is None else None
        for rank in range(len(work.gpus) if nodes or work.dialect != "led" else 1):
            pod = self._pod(work, rank)
            if nodes:
                pod["spec"]["nodeName"], pod["status"] = nodes[rank], _running()
            self._server.create(PODS, pod)
            if nodes:
                self._staffed.add(pod["metadata"]["uid"])
                if self._dra.serves(nodes[rank]):
                    self._bind(pod, nodes[rank])

    def finish(self, name):
        self._works.pop(name, None)
        for pod in self._members(name):
            self._server.save(PODS, pod, gone=True)

    def kill_pod(self, name):
        if members := self._members(name):
            self._server.delete_pod(self._rng.choice(members))

    def budget(self, name, allowed):
        if name in self._works and name not in self._server.objects[BUDGETS]:
            desired = max(0, len(self._works[name].gpus) - allowed)
            self._server.create(BUDGETS, manifests.budget(name, desired))
            self._update_budget(name)

    def revert_suspensions(self, seconds):
        """From now on, a GitOps tool does so within this time."""
        self._revert_after = seconds

    def add_node(self, number):
        while f"n{number}" in self._nodes:
            number += 1
        if by_dra := self._dra.serves(f"n{number}"):
            self._dra.publish(f"n{number}")
        self._server.create(NODES, manifests.node(number, 0 if by_dra else NODE_GPUS))

    def cordon(self, number, unschedulable=True):
        if node := self._nodes.get(f"n{number}"):
            node["spec"]["unschedulable"] = unschedulable
            self._server.save(NODES, node)

    def uncordon(self, number):
        self.cordon(number, unschedulable=False)

    def kill_node(self, number):
        """Its pods can no longer start or leave. They go when the node is deleted."""
        if self._alive(name := f"n{number}"):
            spec = self._nodes[name]["spec"]
            spec["taints"] = [*spec.get("taints", ()), _UNREACHABLE]
            self._server.save(NODES, self._nodes[name])
            self._loop.call_later(_DEAD_NODE_SECONDS, self._remove_node, name)

    # What follows from that

    def _react(self, resource, manifest, gone):
        name = manifest["metadata"]["name"]
        if resource == PODS:
            self._react_to_pod(name, manifest, gone)
        elif resource == JOBS:
            self._soon(0.02, self._follow_job, name)
            if self._is_suspended(name) and self._revert_after:
                self._soon(self._revert_after, self._revert, name)
        elif resource == CLAIMS and _wants_volume(manifest) and name in self._works:
            self._soon(self._works[name].volume_after, self._provision, name)
        if resource in (PODS, DEVICE_CLAIMS) and self._server.objects[DEVICE_CLAIMS]:
            self._soon(0.2, self._dra.collect)
        room_changes = resource in (PODS, NODES, DEVICE_CLAIMS)
        if room_changes and any(x.scheduler == RIVAL for x in self._works.values()):
            self._soon(0.05, self._schedule_as_rival)

    def _react_to_pod(self, name, pod, gone):
        work, leaving = pod["metadata"]["labels"]["work"], "deletionTimestamp" in pod["metadata"]
        if work in self._server.objects[GROUPS["led"]]:
            self._soon(0.2, self._follow_leader, work)
        elif gone or leaving or pod["status"]["phase"] == "Failed":
            self._soon(0.5, self._recreate, work)
        if leaving and not gone:
            self._soon(pod["spec"]["terminationGracePeriodSeconds"], self._stop, name)
        elif "nodeName" in pod["spec"] and pod["status"]["phase"] == "Pending" and not gone:
            self._soon(1, self._start, name)
        if work in self._server.objects[BUDGETS]:
            self._soon(BUDGET_LAG_SECONDS, self._update_budget, work)

    def _soon(self, at_most, *action):
        def act():
            self._pending.remove(action)
            action[0](*action[1:])

        if action not in self._pending:
            self._pending.add(action)
            self._loop.call_later(at_most * self._rng.uniform(0.1, 1), act)

    def _pod(self, work, rank):
        job = self._server.objects[JOBS].get(work.name)
        return manifests.pod(work, rank, next(self._serial), job and job["metadata"]["uid"])

    def _is_suspended(self, name):
        job = self._server.objects[JOBS].get(name)
        return bool(job and job["spec"].get("suspend"))

    def _follow_job(self, name):
        for pod in filter(_live, self._members(name)) if self._is_suspended(name) else ():
            self._server.delete_pod(pod)
        self._recreate(name)

    def _follow_leader(self, name):
        """As LeaderWorkerSet 0.10 does: a replica that has lost a pod is made anew."""
        if (work := self._works.get(name)) is None:
            return
        pods = self._members(name)
        leader = next((x for x in pods if x["metadata"]["labels"]["rank"] == "0"), None)
        uid = leader and leader["metadata"]["uid"]
        if leader is None:
            # The last leader's workers are deleted only after the next one has been made.
            self._server.create(PODS, self._pod(work, 0))
        elif uid in self._staffed:
            if sum(map(_live, pods)) < len(work.gpus):
                self._server.delete_pod(leader)
        elif len(pods) > 1:
            for pod in (each for each in pods if each is not leader):
                self._server.delete_pod(pod)
        elif leader["status"]["phase"] == "Failed":
            self._server.delete_pod(leader)
        elif _live(leader) and leader["status"]["phase"] == "Running":
            self._staffed.add(uid)
            for rank in range(1, len(work.gpus)):
                self._server.create(PODS, self._pod(work, rank))

    def _revert(self, name):
        self._server.patch(JOBS, self._server.objects[JOBS][name], {"spec": {"suspend": False}})

    def _start(self, name):
        if (pod := self._pods.get(name)) and self._alive(node := pod["spec"]["nodeName"]):
            started = sum(gpus_of(x) for x in self._on(node) if x["status"]["phase"] == "Running")
            rejection = {"phase": "Failed", "reason": f"OutOf{GPU}"}
            fits = started + gpus_of(pod) <= NODE_GPUS
            merge(pod["status"], _running() if fits else rejection, strategic=True)
            self._server.save(PODS, pod)

    def _stop(self, name):
        if (pod := self._pods.get(name)) and self._alive(pod["spec"]["nodeName"]):
            self._server.save(PODS, pod, gone=True)

    def _remove_node(self, name):
        self._server.save(NODES, self._nodes[name], gone=True)
        for pod in self._on(name):
            self._server.save(PODS, pod, gone=True)

    def _recreate(self, name):
        if (work := self._works.get(name)) and work.recreated and not self._is_suspended(name):
            present = {x["metadata"]["labels"]["rank"] for x in self._members(name) if _live(x)}
            for rank in range(len(work.gpus)):
                if str(rank) not in present:
                    self._server.create(PODS, self._pod(work, rank))

    def _update_budget(self, name):
        budget = self._server.objects[BUDGETS][name]
        healthy = sum(_live(x) and x["status"]["phase"] == "Running" for x in self._members(name))
        desired = budget["spec"]["minAvailable"]
        status = {"currentHealthy": healthy, "desiredHealthy": desired}
        status["disruptionsAllowed"] = max(0, healthy - desired)
        if status != budget["status"]:
            self._server.save(BUDGETS, budget | {"status": status})

    def _provision(self, name):
        if _wants_volume(claim := self._server.objects[CLAIMS][name]):
            reference = {"namespace": "default", "name": name, "uid": claim["metadata"]["uid"]}
            volume = storage.volume(name, "slow", modes=["ReadWriteMany"], claimRef=reference)
            self._server.create(VOLUMES, volume)
            bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
            merge(claim, {"metadata": bound, "spec": {"volumeName": name}})
            self._server.save(CLAIMS, claim)

    def _schedule_as_rival(self):
        """Like kube-scheduler, it knows nothing of the nominations of another scheduler's pods."""
        for pod in list(self._pods.values()):
            if pod["spec"]["schedulerName"] == RIVAL and "nodeName" not in pod["spec"]:
                usable = (name for name, free in self._free().items() if free >= gpus_of(pod))
                if node := next(usable, None):
                    self._bind(pod, node)

    def _bind(self, pod, node):
        if self._dra.serves(node):
            self._dra.allocate(pod, node)
        pod["spec"]["nodeName"] = node
        self._server.save(PODS, pod)

    def _first_fit(self, work):
        free, nodes = self._free(), []
        for gpus in work.gpus:
            rack = int(nodes[0][1:]) // 2 if nodes and work.rack_bound else None
            usable = (x for x in free if free[x] >= gpus and rack in (None, int(x[1:]) // 2))
            if (node := next(usable, None)) is None:
                return None
            free[node] -= gpus
            nodes.append(node)
        return nodes

    def _free(self):
        return {
            name: self._free_on(name)
            for name, node in self._nodes.items()
            if not (node["spec"].get("unschedulable") or node["spec"].get("taints"))
        }

    def _free_on(self, node):
        if self._dra.serves(node):
            return len(self._dra.free_on(node))
        return NODE_GPUS - sum(
            gpus_of(x) for x in self._on(node) if x["status"]["phase"] != "Failed"
        )

    def _alive(self, name):
        return name in self._nodes and _UNREACHABLE not in self._nodes[name]["spec"].get(
            "taints", ()
        )

    def _on(self, node):
        return [pod for pod in self._pods.values() if pod["spec"].get("nodeName") == node]

    def _members(self, name):
        return [pod for pod in self._pods.values() if pod["metadata"]["labels"]["work"] == name]


def _live(pod):
    return "deletionTimestamp" not in pod["metadata"] and pod["status"]["phase"] != "Failed"


def _running():
    ready = {"type": "Ready", "status": "True"}
    return {"phase": "Running", "startTime": timestamp(time.time()), "conditions": [ready]}


def _wants_volume(claim):
    selected = storage.SELECTED_NODE in claim["metadata"]["annotations"]
    return selected and "volumeName" not in claim["spec"]
