"""In a simulated cluster, `explain` agrees with the scheduler, and its fixes start the gang."""

import asyncio
import os
import random
import re
import time
from collections import Counter
from copy import deepcopy

import msgspec

from gangline.documents import Document
from gangline.inspection.explain import Explainer
from gangline.inspection.neighbours import admit_around
from gangline.inspection.snapshot import kinds_to_read
from gangline.inspection.targets import Target
from tests.histories.history import RIVAL, generate
from tests.histories.run import play
from tests.histories.server import PODS

_SEEDS = int(os.environ.get("GANGLINE_SEEDS", 80))
# Objects do not show these: what the API server refuses, and volumes that are never provisioned.
_UNSEEN = {"refuse_node", "protect"}
_START_SECONDS = 60
# A pod comes and goes between two statuses of a budget, which must then still allow an eviction.
_STALE_BUDGET = 117


def _documents(server, config):
    """By the resource that each belongs to."""
    kinds = {
        (each.api_version, each.resource.partition(".")[0]): each for each in kinds_to_read(config)
    }
    return {
        resource: [
            Document("cluster", {"apiVersion": resource[0], "kind": kind.name} | deepcopy(each))
            for each in server.objects[resource].values()
        ]
        for resource, kind in kinds.items()
        if resource in server.served
    }


def _waiting(server):
    return {
        name: pod
        for name, pod in server.objects[PODS].items()
        if pod["spec"]["schedulerName"] == "gangline" and "nodeName" not in pod["spec"]
    }


def _apply(change, unchanged, resources, server):
    changed = [each.body for each in change.documents if each.body not in unchanged]
    # The simulated cluster knows its nodes by their numbers.
    text = re.sub(r"n(\d+)-new-(\d+)", r"n\g<1>99\2", msgspec.json.encode(changed).decode())
    for body in msgspec.json.decode(text):
        resource = resources[body["apiVersion"], body["kind"]]
        if resource == PODS:
            # A pod's spec cannot be edited, so its owner makes it anew.
            body["metadata"]["uid"] += "-again"
        known = body["metadata"]["name"] in server.objects[resource]
        (server.save if known else server.create)(resource, body)


def _check(seed, seen):
    async def afterwards(run, server, config):
        before, rng, fixes = _documents(server, config), random.Random(seed), []
        documents = [each for some in before.values() for each in some]
        by_work = {
            pod["metadata"]["labels"]["work"]: name for name, pod in _waiting(server).items()
        }
        for work, name in by_work.items():
            said = server.objects[PODS][name]["status"]["conditions"][0]
            target = Target("Pod", "default", name)
            explainer = Explainer(target, config, config.scheduler_names, time.time(), live=True)
            explanation = explainer.explain(documents)
            assert explanation.reason == said["reason"], (seed, name, said, explanation)
            seen[explanation.reason] += 1
            fixes += [(work, target, each) for each in explainer.confirmed]
        # Another scheduler may take new room first, and `explain` says so.
        pods = server.objects[PODS].values()
        if not fixes or any(pod["spec"]["schedulerName"] == RIVAL for pod in pods):
            return
        work, target, change = rng.choice(fixes)
        started = []
        waiting = [
            x for x, pod in _waiting(server).items() if pod["metadata"]["labels"]["work"] == work
        ]
        server.listeners.append(
            lambda resource, pod, _: (
                resource == PODS
                and pod["metadata"]["name"] in waiting
                and "nodeName" in pod["spec"]
                and started.append(pod)
            )
        )
        resources = {
            (x.body["apiVersion"], x.body["kind"]): key for key in before for x in before[key]
        }
        if re.match(r"add \d+ nodes", change.text):
            # They are meant to arrive together, or later groups would take the first of them.
            run.restart(1)
        _apply(change, [x.body for x in admit_around(target, documents)], resources, server)
        await asyncio.sleep(_START_SECONDS)
        assert started, (seed, work, change.text)
        seen[change.text.split()[0]] += 1

    return afterwards


def _shows_all(history):
    hidden = any(step.action in _UNSEEN for step in history.steps)
    return not (hidden or any(work.volume_after is not None for work in history.works))


def test_explain_agrees_with_the_scheduler_and_its_fixes_work():
    seen = Counter()
    for seed in (*range(_SEEDS), _STALE_BUDGET):
        if _shows_all(history := generate(seed)):
            play(history, _check(seed, seen))
    assert min(seen[each] for each in ("Unschedulable", "add", "give")) > 0, seen
