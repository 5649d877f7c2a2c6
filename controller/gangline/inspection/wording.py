"""An explanation as titled lines of text, for the terminal and for the dashboard."""

from collections.abc import Iterator
from typing import NamedTuple

from gangline.engine.queries.holders import Holder, Team
from gangline.engine.queries.obstacles import ShapeReport
from gangline.inspection.explanation import Explanation, Place
from gangline.text import counted, of_nodes

_MAX_TEAMS = 5
_MAX_NODES = 5


class Section(NamedTuple):
    title: str
    lines: list[str]
    """A line that belongs to the one before it starts with two spaces."""


def sections(explanation: Explanation) -> list[Section]:
    found = [
        Section(f"{explanation.subject}: {explanation.reason}", list(_summary(explanation))),
        *map(_shape, explanation.shapes),
        Section("Nodes out of service", _nodes(explanation)),
        Section("What happens next", explanation.outlook),
        Section("Room is kept for others", [each.message for each in explanation.kept]),
        Section("The room is held by", list(_teams(explanation.teams))),
        Section("Preemption does not help", _sentences(explanation.preemption)),
        _suggestions(explanation),
        Section("Notes", _sentences(*explanation.notes)),
    ]
    return [each for each in found if each.lines]


def _summary(explanation: Explanation) -> Iterator[str]:
    yield explanation.message
    if explanation.published:
        yield f"The scheduler last said: {explanation.published}"
    yield from _sentences(
        explanation.queue,
        _place(explanation.place) if explanation.place else "",
        explanation.start.message if explanation.start else "",
    )


def _place(place: Place) -> str:
    if place.of == 1:
        return f"Nothing else waits {place.among}"
    behind = f", right behind {place.ahead[-1]}" if place.ahead else ""
    return f"It is number {place.position} of {place.of} that wait {place.among}{behind}"


def _shape(shape: ShapeReport) -> Section:
    asks = ", ".join(f"{name} {amount}" for name, amount in shape.requests.items())
    return Section(
        f"{counted(shape.pods, 'pod')} like {shape.example} ({asks or 'no requests'})",
        [
            *filter(None, [shape.refusal]),
            *(of_nodes(count, rule) for rule, count in shape.removed.items()),
            f"There is room for {shape.room_for} on {counted(shape.nodes, 'node')}.",
        ],
    )


def _nodes(explanation: Explanation) -> list[str]:
    rest = len(explanation.nodes[_MAX_NODES:])
    lines = [each.message for each in explanation.nodes[:_MAX_NODES]]
    return [*lines, f"and {counted(rest, 'other node')}"] if rest else lines


def _teams(teams: list[Team]) -> Iterator[str]:
    for team in teams[:_MAX_TEAMS]:
        line = f"{team.name}: {_amounts(team.holds)}"
        line += f" in {counted(team.workloads, 'workload')}" if team.workloads else ""
        yield line + (f", {team.borrowed} borrowed" if team.borrowed else "")
        yield from (f"  {_holder(each)}" for each in team.largest)
    if rest := teams[_MAX_TEAMS:]:
        yield f"and {counted(len(rest), 'smaller team')}"


def _holder(holder: Holder) -> str:
    line = f"{holder.name}: {_amounts(holder.holds)} in {counted(holder.pods, 'pod')}"
    standing = (", borrowing" if holder.borrowing else ", covered") if holder.queue else ""
    return f"{line}, priority {holder.priority}{standing}"


def _amounts(holds: dict[str, str]) -> str:
    return ", ".join(f"{amount} {name}" for name, amount in holds.items())


def _suggestions(explanation: Explanation) -> Section:
    if explanation.suggestions:
        title = "Each of these would let it run, as the engine has confirmed"
        return Section(title, [f"- {each}" for each in explanation.suggestions])
    none = ["No single change that was tried would let it run."]
    return Section("What would help", none if explanation.shapes else [])


def _sentences(*texts: str) -> list[str]:
    return [f"{text[0].upper()}{text[1:]}." for text in texts if text]
