"""The bind rates as an SVG: a bar for each median, and a line for the range."""

from html import escape
from statistics import median

from e2e.bench.contenders import CEILING, GANGLINE, KUBE_SCHEDULER
from e2e.bench.run import RATE

COLOURS = {GANGLINE: "#1f6feb", KUBE_SCHEDULER: "#d9730d", CEILING: "#a8b0ba"}
WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 720, 140, 60, 62, 16, 14


def draw(results):
    """Of the workloads in which Gangline met one of the other two."""
    groups = {}
    for workload, entrants in results.items():
        rates = {
            name: [run[RATE] for run in entrants[name]]
            for name in COLOURS
            if name in entrants and RATE in entrants[name][0]
        }
        if len(rates) > 1:
            groups[workload] = rates
    highest = max((max(each) for rates in groups.values() for each in rates.values()), default=1)
    scale = (WIDTH - LEFT - RIGHT) / highest

    parts, y = list(_heading()), TOP
    for workload, rates in groups.items():
        parts.append(_text(LEFT - 10, y + BAR * len(rates) / 2 + 4, workload, 'text-anchor="end"'))
        for name, values in rates.items():
            parts += _bar(y, values, scale, COLOURS[name])
            y += BAR
        y += GAP
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" '
            'font-family="sans-serif" font-size="13" fill="#1f2328">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            *parts,
            "</svg>\n",
        ]
    )


def _heading():
    yield _text(LEFT, 22, "Pods bound per second: median and range", 'font-weight="bold"')
    for index, (name, colour) in enumerate(COLOURS.items()):
        x = LEFT + 140 * index
        yield f'<rect x="{x}" y="34" width="12" height="12" fill="{colour}"/>'
        yield _text(x + 18, 45, name)


def _bar(y, values, scale, colour):
    low, middle, high = (round(pick(values) * scale) for pick in (min, median, max))
    yield f'<rect x="{LEFT}" y="{y}" width="{middle}" height="{BAR - 2}" fill="{colour}"/>'
    yield f'<path d="M{LEFT + low} {y + BAR // 2 - 1}H{LEFT + high}" stroke="#1f2328"/>'
    yield _text(LEFT + high + 6, y + BAR - 4, f"{median(values):,.0f}")


def _text(x, y, text, attributes=""):
    return f'<text x="{x}" y="{y:g}" {attributes}>{escape(text)}</text>'
