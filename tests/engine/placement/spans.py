"""The fewest domains that identical members can span, by dynamic programming."""

import random

from gangline.testing import node
from tests.engine.placement.racks import labels_of


def fewest_spans(room, members):
    """`room` is nested lists, with the members that each rack takes as leaves."""
    return min(spans[1:] for spans, held in _options(room, members).items() if held >= members)


def _options(room, members):
    """The most members by the domains used at each level, this one's included."""
    if isinstance(room, int):
        return {(1,): room}
    best = {}
    for child in room:
        earlier = list(best.items())
        for spans, held in _options(child, members).items():
            joined = [
                (tuple(map(sum, zip(spans, others, strict=True))), held + more)
                for others, more in earlier
                if more < members
            ]
            for key, total in [(spans, held), *joined]:
                best[key] = max(best.get(key, 0), total)
    return {(1, *spans): held for spans, held in best.items()}


def random_room(seed, widths):
    rng = random.Random(seed)

    def build(widths, most):
        if not widths:
            return rng.randint(0, most)
        most = rng.choice([2, 4, 8, 16])
        return [build(widths[1:], most) for _ in range(rng.randint(1 + widths[0] // 3, widths[0]))]

    return build(widths, 0)


def nodes_of(room, path=()):
    if isinstance(room, list):
        return [each for i, child in enumerate(room) for each in nodes_of(child, (*path, str(i)))]
    place = ".".join(path)
    return [node(f"{place}-{number}", labels=labels_of(place)) for number in range(room)]


def spans_of(nodes):
    """By level, from the nodes' names."""
    paths = [tuple(name.rpartition("-")[0].split(".")) for name in nodes]
    return tuple(len({path[: depth + 1] for path in paths}) for depth in range(len(paths[0])))
