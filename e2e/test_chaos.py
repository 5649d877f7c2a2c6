"""A short chaos run. `./task chaos` is the long one."""

from e2e.chaos.run import run

FAULTS = [
    "refuse_bind_past_deadline",
    "drop_replies",
    "kill_mid_bind",
    "kubelet_rejects",
    "server_errors",
    "pause_past_lease",
    "delay_request",
    "restart_api_server",
]


def test_the_guarantee_holds_through_a_short_run_of_faults(server_binaries):
    result = run(FAULTS, gangs=30, seed=1, lease=4)
    assert result.verdict.violations == []
    assert result.faults.total() == len(FAULTS)
    assert result.verdict.counts["half-started"] > 0
