"""Gangline and the real kube-scheduler agree on whether a pod may go to a node.

GANGLINE_SEEDS sets how many random cases of each family are tried.
"""

import os

import yaml

from e2e.differential import node_rules, peer_rules, volume_rules
from e2e.differential.case import Case
from e2e.differential.verdicts import GANGLINE, KUBE_SCHEDULER, ask

SEEDS = range(int(os.environ.get("GANGLINE_SEEDS", "16")))
SEEDS_PER_CLUSTER = 16
FAMILIES = {
    fill.__name__.replace("_", "-"): fill
    for fill in (
        node_rules.resources,
        node_rules.taints,
        node_rules.cordons,
        node_rules.node_affinity,
        node_rules.host_ports,
        peer_rules.pod_affinity,
        peer_rules.pod_anti_affinity,
        peer_rules.running_anti_affinity,
        peer_rules.topology_spread,
        volume_rules.bound_volumes,
        volume_rules.claim_states,
        volume_rules.static_volumes,
        volume_rules.provisioning,
        volume_rules.storage_capacity,
        volume_rules.ephemeral_volumes,
        volume_rules.single_pod_volumes,
        volume_rules.attach_limits,
    )
}


def build(family, seed, scheduler):
    case = Case(family, seed, scheduler)
    FAMILIES[family](case)
    return case


def disagreements(family, verdicts):
    for seed in SEEDS:
        case = build(family, seed, GANGLINE)
        ours, theirs = verdicts[case.name], verdicts[build(family, seed, KUBE_SCHEDULER).name]
        # A failure of Gangline's own is no verdict, even where the pod should wait.
        if ours.placed != theirs.placed or not (ours.placed or ours.reason == "Unschedulable"):
            print(f"# {case.name}\n{yaml.safe_dump([vars(step) for step in case.steps])}")
            yield f"{family}, seed {seed}: Gangline {ours}, kube-scheduler {theirs}"


def test_every_verdict_is_the_same(server_binaries):
    verdicts = {}
    for start in SEEDS[::SEEDS_PER_CLUSTER]:
        verdicts |= ask(
            [
                build(family, seed, scheduler)
                for seed in SEEDS[start : start + SEEDS_PER_CLUSTER]
                for family in FAMILIES
                for scheduler in (GANGLINE, KUBE_SCHEDULER)
            ]
        )
    problems = [problem for family in FAMILIES for problem in disagreements(family, verdicts)]
    for family in FAMILIES:
        placed = sum(verdicts[build(family, seed, KUBE_SCHEDULER).name].placed for seed in SEEDS)
        print(f"{family}: kube-scheduler placed {placed} of {len(SEEDS)}")
        if placed in (0, len(SEEDS)):
            problems.append(f"{family} tests nothing: every case has the same verdict")
    assert not problems, "\n".join(problems)


def test_gangline_honours_a_negative_namespace_selector_where_kube_scheduler_does_not(
    server_binaries,
):
    ours, theirs = (Case("excluded", 0, scheduler) for scheduler in (GANGLINE, KUBE_SCHEDULER))
    for case in (ours, theirs):
        peer_rules.excluded_namespace(case)
    verdicts = ask([ours, theirs])
    assert verdicts[ours.name].placed
    assert "didn't match pod anti-affinity rules" in verdicts[theirs.name].message
