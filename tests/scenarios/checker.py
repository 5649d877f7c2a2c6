"""Checks an outcome against expected.yml, whose keys README.md explains."""

from collections import Counter
from pathlib import Path

import yaml

from gangline.model.quantity import parse_quantity

PREFIXES = ("devices-", "dialects-", "gangs-", "mixed-", "preemption-", "topology-")

FOLDER = Path(__file__).parent
EXPECTED = yaml.safe_load((FOLDER / "expected.yml").read_text())
NAMES = [name for name in EXPECTED if name.startswith(PREFIXES)]


def manifests(scenario):
    return list(yaml.safe_load_all((FOLDER / f"{scenario}.yaml").read_text()))


def check(scenario, bindings, evictions=()):
    """`bindings` has the new ones only. Pods are named without their namespace."""
    expected, objects = EXPECTED[scenario], manifests(scenario)
    assert set(expected) <= {"bound", "evicted", "on", "same", "domains"}
    nodes = {each["metadata"]["name"]: each for each in objects if each["kind"] == "Node"}

    def domains(key, label):
        return {nodes[bindings[pod]]["metadata"]["labels"][label] for pod in _named(key, bindings)}

    for key, count in expected["bound"].items():
        assert len(_named(key, bindings)) == count, f"{key} in {bindings}"
    evicted = expected.get("evicted", {})
    assert {key: len(_named(key, evictions)) for key in evicted} == evicted, evictions
    assert len(evictions) == sum(evicted.values()), evictions
    for pod, allowed in expected.get("on", {}).items():
        assert bindings[pod] in allowed, bindings
    for key, label in expected.get("same", {}).items():
        assert len(domains(key, label)) == 1, bindings
    for key, (label, count) in expected.get("domains", {}).items():
        assert len(domains(key, label)) == count, bindings
    for (node, resource), used in _usage(objects, bindings, evictions).items():
        offered = parse_quantity(nodes[node]["status"]["allocatable"].get(resource, 0))
        assert used <= offered, f"{node} has too little {resource}"


def _named(key, pods):
    return [pod for pod in pods if pod == key or pod.startswith(f"{key}-")]


def _usage(objects, bindings, evictions):
    used = Counter()
    for name, spec in _pods(objects, bindings):
        if name not in evictions and (node := bindings.get(name) or spec.get("nodeName")):
            asked = [each.get("resources", {}).get("requests", {}) for each in spec["containers"]]
            for amounts in (*asked, spec.get("overhead", {}), {"pods": 1}):
                used.update({(node, key): parse_quantity(n) for key, n in amounts.items()})
    return used


def _pods(objects, bindings):
    for each in objects:
        name = each["metadata"]["name"]
        if each["kind"] == "Pod":
            yield name, each["spec"]
        elif each["kind"] == "Job":
            yield from ((pod, each["spec"]["template"]["spec"]) for pod in _named(name, bindings))
