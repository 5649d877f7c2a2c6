"""Gangline and the real kube-scheduler agree on which claims can be allocated.

GANGLINE_SEEDS sets how many random cases of each family are tried.
"""

import asyncio
import os
import time

import pytest
import yaml

from e2e.device_driver import GATES, WHOLE_DEVICE_GATES
from e2e.differential.allocations import Allocations, results_of
from e2e.differential.case import Case
from e2e.differential.device_rules import FAMILIES, GATED_FAMILIES, SHARING_FAMILIES, Devices
from e2e.differential.verdicts import GANGLINE, KUBE_SCHEDULER, ask, create, verdict_on
from e2e.proxy import FaultProxy
from gangline.model.kinds import POD
from gangline.testing import gang, wait_for

SEEDS = range(int(os.environ.get("GANGLINE_SEEDS", "8")))
SEEDS_PER_CLUSTER = 16
LAG_SECONDS = 1


def build(family, seed, scheduler):
    case = Case(family, seed, scheduler)
    (FAMILIES | GATED_FAMILIES | SHARING_FAMILIES)[family](case)
    return case


@pytest.mark.parametrize(
    ("families", "gates"),
    [(FAMILIES, ()), (GATED_FAMILIES, WHOLE_DEVICE_GATES), (SHARING_FAMILIES, GATES)],
    ids=["stable", "gated", "sharing"],
)
def test_every_verdict_is_the_same_and_every_allocation_is_valid(server_binaries, families, gates):
    verdicts, claims, problems = {}, {}, []

    def inspect(api):
        # kube-scheduler's allocations are judged too, which tests the judge.
        allocations = Allocations(api)
        problems.extend(allocations.faults())
        claims.update(allocations.claims)

    def outcome(case):
        # Only the first request's alternative is sure not to depend on the order of devices.
        first = claims.get((case.name, "claim-0"), {"status": {}})
        chosen = (result["request"] for result in results_of(first))
        return verdicts[case.name].placed, min(chosen, default=None)

    for start in SEEDS[::SEEDS_PER_CLUSTER]:
        cases = [
            build(family, seed, scheduler)
            for seed in SEEDS[start : start + SEEDS_PER_CLUSTER]
            for family in families
            for scheduler in (GANGLINE, KUBE_SCHEDULER)
        ]
        verdicts |= ask(cases, inspect, gates)

    for family in families:
        pairs = [(build(family, s, GANGLINE), build(family, s, KUBE_SCHEDULER)) for s in SEEDS]
        for ours, theirs in pairs:
            verdict = verdicts[ours.name]
            # A failure of Gangline's own is no verdict, even where the pod should wait.
            if outcome(ours) != outcome(theirs) or verdict.reason not in ("", "Unschedulable"):
                print(f"# {ours.name}\n{yaml.safe_dump([vars(step) for step in ours.steps])}")
                problems.append(
                    f"{ours.name}: Gangline {outcome(ours)} {verdict.message}, "
                    f"kube-scheduler {outcome(theirs)} {verdicts[theirs.name].message}"
                )
        placed = sum(verdicts[theirs.name].placed for _, theirs in pairs)
        print(f"{family}: kube-scheduler placed {placed} of {len(SEEDS)}")
        if placed in (0, len(SEEDS)):
            problems.append(f"{family} tests nothing: every case has the same verdict")
    assert not problems, "\n".join(problems)


class LaggingClaims(FaultProxy):
    """Every event about a claim arrives late."""

    def _outbound(self, request, reply):
        chunks = reply.content.iter_any()
        is_claim_watch = request.path.endswith("/resourceclaims") and "watch" in request.query
        return lagging(chunks) if is_claim_watch else chunks


async def lagging(chunks):
    arrived = asyncio.Queue()

    async def read():
        async for chunk in chunks:
            arrived.put_nowait((time.monotonic() + LAG_SECONDS, chunk))

    reader = asyncio.create_task(read())
    reader.add_done_callback(lambda _: arrived.put_nowait(None))
    try:
        while entry := await arrived.get():
            due, chunk = entry
            await asyncio.sleep(due - time.monotonic())
            yield chunk
    finally:
        reader.cancel()


def test_no_device_is_allocated_twice_while_the_claim_watch_lags(
    control_plane, api, start_scheduler
):
    case = Case("lagging", len(SEEDS), GANGLINE)
    devices = Devices(case, networked=1, selector=0.2, alternatives=0.3, constraint=0.2, taken=0.1)
    devices.add_cluster(nodes=16)
    gangs = [gang(f"gang-{n}", case.pick(1, 2, 3), namespace=case.name) for n in range(30)]
    for _, *members in gangs:
        for member in members:
            member["spec"]["resourceClaims"] = devices.add_claims(member["metadata"]["name"])
    create(api, case)

    with LaggingClaims(control_plane) as proxy:
        scheduler = start_scheduler(kubeconfig=proxy.kubeconfig)
        # Each gang is decided after the last one's writes, and before their events.
        for manifests in gangs:
            api.create_all(manifests)
            wait_for(
                lambda: all(map(verdict_on, api.list(POD))),
                check=scheduler.check_running,
                explain=scheduler.log_tail,
            )
        assert proxy.seen("GET .*/resourceclaims.*watch")
        assert list(Allocations(api).faults()) == []

    verdicts = [verdict_on(pod) for pod in api.list(POD)]
    assert {verdict.reason for verdict in verdicts} == {"", "Unschedulable"}
    assert sum(verdict.placed for verdict in verdicts) >= 10
