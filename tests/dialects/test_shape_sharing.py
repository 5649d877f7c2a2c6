import msgspec
from cachetools import LRUCache

from gangline.dialects import pods
from gangline.testing import pod


def shape_of(cpu):
    return pods.PODS.read(msgspec.json.encode(pod("a", cpu=cpu))).value.shape


def test_a_shape_in_use_stays_shared_while_unused_ones_are_dropped(monkeypatch):
    monkeypatch.setattr(pods, "_shapes", LRUCache(4))
    common, rare = shape_of("7001m"), shape_of("7002m")
    for millicores in range(7003, 7030):
        shape_of(f"{millicores}m")
        assert shape_of("7001m") is common
    assert shape_of("7002m") == rare
    assert shape_of("7002m") is not rare
