"""No two pods on a node may claim the same host port."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from gangline.plugin import Cluster, Demand, HostPort, Plugin, Pod, Shape, Tally, hook, rules

# A port has this many shares. A claim on every address takes them all, and one on a single address
# takes one, so the two kinds exclude each other while different addresses do not.
_SHARES = 1024


class HostPorts(Plugin):
    evaluates = (rules.HOST_PORTS,)

    def __init__(self, args: object) -> None:
        super().__init__(args)
        self._taken: dict[HostPort, Tally] = {}

    @hook
    def pods_moved(self, pods: Sequence[Pod], rows: Sequence[int], sign: int) -> None:
        for pod, row in zip(pods, rows, strict=True):
            for port, shares in _shares(pod.shape).items() if pod.shape.host_ports else ():
                tally = self._taken.setdefault(port, Tally())
                tally.add(row, sign * shares)
                if not tally:
                    del self._taken[port]

    @hook
    def filter_additive(self, shape: Shape, cluster: Cluster) -> Iterator[Demand]:
        for port, shares in _shares(shape).items() if shape.host_ports else ():
            taken, size = self._taken.get(port), cluster.nodes.size
            free = _SHARES - taken.array(size) if taken else np.broadcast_to(_SHARES, size)
            yield Demand(port, shares, free, f"have host port {port.port}/{port.protocol} in use")


def _shares(shape: Shape) -> Counter[HostPort]:
    shares: Counter[HostPort] = Counter()
    for port in shape.host_ports:
        if port.address:
            shares[HostPort(port.protocol, port.port, "")] += 1
    for port in shape.host_ports:
        shares[port] = _SHARES
    return shares
