from gangline.kube.backoff import Backoff


def test_delays_double_to_the_maximum_until_reset():
    backoff = Backoff(1, 5)
    for step in (1, 2, 4, 5, 5):
        assert step <= backoff.next_delay() <= 2 * step
    backoff.reset()
    assert backoff.next_delay() <= 2


def test_delays_are_jittered():
    assert len({Backoff(1, 1).next_delay() for _ in range(5)}) > 1
