"""What the demo prints."""

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from e2e.demo import scenario

console = Console(highlight=False, markup=False)

COLOURS = dict(zip(scenario.GANGS, ["cyan", "magenta"], strict=True))


def step(title, detail=""):
    console.print(f"\n{title}", style="bold")
    if detail:
        console.print(Padding.indent(detail, 2), style="dim")


def show_nodes(bindings):
    """One row per node: its GPUs, and the pods that hold them."""
    rows = Table.grid(padding=(0, 2))
    for node in scenario.NODES:
        pods = sorted(pod for pod, host in bindings.items() if host == node)
        free = scenario.GPUS_PER_NODE - len(pods) * scenario.GPUS_PER_POD
        used = [_coloured("#" * scenario.GPUS_PER_POD, pod) for pod in pods]
        gpus = Text.assemble("[", *used, ("." * free, "dim"), "]")
        rows.add_row(node, gpus, Text(" ").join(_coloured(pod, pod) for pod in pods))
    console.print(Padding(rows, (1, 2), expand=False))


def show_gang(name, bindings, why=""):
    bound = sum(scenario.gang_of(pod) == name for pod in bindings)
    state = ("started", "green") if bound == scenario.GANG_SIZE else ("waiting", "yellow")
    count = f", {bound} of {scenario.GANG_SIZE} pods bound"
    console.print(Text.assemble("  ", (name, COLOURS[name]), " ", state, count))
    if why:
        console.print(Padding.indent(why, 4))


def _coloured(text, pod):
    return Text(text, style=COLOURS[scenario.gang_of(pod)])
