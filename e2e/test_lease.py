import time
from contextlib import asynccontextmanager

import anyio
import pytest

from e2e.eventually import eventually
from gangline.errors import StartupError
from gangline.kube.client import connect
from gangline.kube.lease import LeadershipLost, Timings, leading
from gangline.model.kinds import LEASE

pytest_plugins = ["e2e.proxy"]

QUICK = Timings(duration=2, renew_deadline=1.5, retry=0.1)
# With these, a test that waited for the lease to lapse would time out.
PATIENT = Timings(duration=60, renew_deadline=40, retry=0.1)


@asynccontextmanager
async def candidate(kubeconfig, identity, timings=PATIENT, namespace="default"):
    with anyio.fail_after(15):
        async with (
            connect(kubeconfig) as client,
            leading(client, namespace, "gangline", identity, timings) as lease,
        ):
            yield lease


def spec(api):
    return api.get(LEASE, "gangline")["spec"]


async def test_the_lease_is_taken_renewed_and_released(api, control_plane):
    async with candidate(control_plane.kubeconfig, "a") as lease:
        api.patch(LEASE, "gangline", {"metadata": {"labels": {"owner": "platform"}}})
        first = spec(api)
        assert (first["holderIdentity"], first["leaseDurationSeconds"]) == ("a", 60)
        await eventually(lambda: spec(api)["renewTime"] > first["renewTime"])
        lease.check()
    assert spec(api)["holderIdentity"] == ""
    assert api.get(LEASE, "gangline")["metadata"]["labels"] == {"owner": "platform"}
    with pytest.raises(LeadershipLost):
        lease.check()


async def test_rivals_lead_one_at_a_time(api, control_plane):
    history = []

    async def lead(identity):
        async with candidate(control_plane.kubeconfig, identity):
            history.append(identity)
            taken = spec(api)["renewTime"]
            await eventually(lambda: spec(api)["renewTime"] > taken)
            history.append(identity)

    async with anyio.create_task_group() as tasks:
        for identity in "abc":
            tasks.start_soon(lead, identity)
    assert history[::2] == history[1::2]
    assert spec(api)["leaseTransitions"] == 2


async def test_a_leader_that_is_cut_off_stops_before_its_successor_starts(control_plane, proxy):
    history = []

    async def succeed():
        async with candidate(control_plane.kubeconfig, "b", QUICK):
            history.append("b leads")

    async with anyio.create_task_group() as tasks:
        with pytest.raises(LeadershipLost, match="not renewed within"):
            async with candidate(proxy.admin_kubeconfig, "a", QUICK):
                tasks.start_soon(succeed)
                proxy.delay("leases", 60)
                await anyio.sleep_forever()
        history.append("a stopped")
    assert history == ["a stopped", "b leads"]


async def test_a_leader_rides_out_lost_replies_and_errors(api, proxy):
    proxy.drop_reply("POST", times=1)
    async with candidate(proxy.admin_kubeconfig, "a") as lease:
        proxy.drop_reply("PUT", times=1)
        proxy.refuse("PUT", 500, times=1)
        await eventually(lambda: len(proxy.seen("PUT")) >= 5)
        lease.check()


async def test_a_leader_stops_on_seeing_another_holder(api, control_plane):
    with pytest.raises(LeadershipLost, match="b holds it now"):
        async with candidate(control_plane.kubeconfig, "a"):
            api.patch(LEASE, "gangline", {"spec": {"holderIdentity": "b"}})
            await anyio.sleep_forever()
    assert spec(api)["holderIdentity"] == "b"


async def test_check_notices_a_starved_loop(control_plane):
    with pytest.raises(LeadershipLost):
        async with (
            candidate(control_plane.kubeconfig, "a", QUICK) as lease,
            anyio.create_task_group(),
        ):
            time.sleep(QUICK.renew_deadline)
            lease.check()
            pytest.fail("a write got past the deadline")


async def test_an_error_comes_out_as_it_is_and_releases(api, control_plane):
    with pytest.raises(KeyError):
        async with candidate(control_plane.kubeconfig, "a"):
            raise KeyError
    assert spec(api)["holderIdentity"] == ""


async def test_cancellation_releases_even_after_a_conflict(api, proxy):
    with anyio.CancelScope() as scope:
        async with candidate(proxy.admin_kubeconfig, "a"):
            proxy.refuse("PUT", 409, times=1)
            scope.cancel()
            await anyio.sleep_forever()
    assert spec(api)["holderIdentity"] == ""


async def test_a_lease_that_cannot_be_had_stops_start_up(control_plane):
    with pytest.raises(StartupError, match="Forbidden"):
        async with candidate(control_plane.unprivileged_kubeconfig, "a"):
            pass
    with pytest.raises(StartupError, match='"nowhere" not found'):
        async with candidate(control_plane.kubeconfig, "a", namespace="nowhere"):
            pass
