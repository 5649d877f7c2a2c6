"""Counts devices by DeviceClass, for the quotas of team queues."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from gangline.plugin import Ints, Nodes
from gangline_plugins.devices import wire
from gangline_plugins.devices.catalogue import Catalogue, Reach
from gangline_plugins.devices.cel import SelectorError
from gangline_plugins.devices.claims import Claim


def devices_by_class(claim: Claim, chosen: Sequence[str] | None) -> dict[str, float]:
    """`chosen` names the request of each device that we have picked for it."""
    counts: Counter[str] = Counter()
    served = Counter(claim.served if chosen is None else chosen)
    for request in claim.spec.requests:
        asks = {f"{request.name}/{each.name}": each for each in request.first_available}
        asks |= {request.name: request.exactly} if request.exactly else {}
        asks = {name: each for name, each in asks.items() if not each.admin_access}
        if served.keys() & asks:
            for name, ask in asks.items():
                counts[ask.device_class_name] += served[name]
        elif len(classes := {each.device_class_name for each in asks.values()}) == 1:
            counts[classes.pop()] += min(map(_fewest, asks.values()))
    return dict(+counts)


def class_devices(name: str, catalogue: Catalogue, nodes: Nodes) -> Ints | None:
    if (spec := catalogue.classes.get(name)) is None:
        return None
    reaches: Counter[Reach] = Counter()
    for device in (device for pool in catalogue.pools() for device in pool.devices):
        with suppress(SelectorError):
            reaches[device.reach] += device.selected_by(spec.selectors)
    counts = np.zeros(nodes.size, np.int64)
    for reach, count in reaches.items():
        if reach.node:
            rows = [row] if (row := nodes.row(reach.node)) is not None else []
        else:
            reached = nodes.matching(reach.selector) if reach.selector else nodes.present
            rows = np.flatnonzero(reached)[:1].tolist()
        counts[rows] += count
    return counts


def _fewest(ask: wire.Ask) -> int:
    return ask.count if ask.allocation_mode == "ExactCount" else 1
