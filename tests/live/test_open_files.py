import resource

import pytest

from gangline.live.runtime import raise_open_file_limit


@pytest.mark.parametrize(
    ("soft", "hard", "after"),
    [
        (1024, 524_288, 8192),
        (256, resource.RLIM_INFINITY, 8192),
        (1024, 4096, 4096),
        (65_536, 65_536, 65_536),
    ],
)
def test_the_soft_limit_only_rises_and_stays_within_the_hard_one(monkeypatch, soft, hard, after):
    limits = {resource.RLIMIT_NOFILE: (soft, hard)}
    monkeypatch.setattr(resource, "getrlimit", limits.__getitem__)
    monkeypatch.setattr(resource, "setrlimit", limits.__setitem__)
    raise_open_file_limit()
    assert limits[resource.RLIMIT_NOFILE] == (after, hard)
