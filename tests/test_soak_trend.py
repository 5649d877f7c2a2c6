"""The soak's verdict, on made-up samples."""

from e2e.soak.trend import Sample, trend

PODS = range(250, 100_001, 250)


def test_caches_that_fill_at_the_start_are_flat():
    assert trend([Sample(pods, 10**8 + 1000 * min(pods, 20_000)) for pods in PODS]).flat


def test_a_hundred_bytes_kept_for_every_pod_are_not():
    assert not trend([Sample(pods, 10**8 + 100 * pods) for pods in PODS]).flat
