"""The listing of the public surface: sections of lines, each of which is promised on its own."""

from pathlib import Path

from tests.surface import cluster, commands, python_api, settings

PATH = Path(__file__).parents[2] / "docs" / "public-surface.txt"

_PREFACE = """\
# Gangline's public surface. Each line holds in every later release: see compatibility.md.
# `python -m tests.surface` adds what is new in the code.
#
# f(a, b) gives the required arguments. f(#3 c = 0) is an optional third, and f(*, d = 0) a keyword.
# A class without such lines is not yours to construct.
"""

_SECTIONS = {
    "gangline.plugin": python_api.plugin_api,
    "Hooks, which take any of their arguments by name": python_api.hooks,
    "gangline.testing": python_api.testing_kit,
    "Fixtures of gangline.testing.fixtures": python_api.fixtures,
    "Commands": commands.flags,
    "Exit statuses": commands.exit_statuses,
    "Output of -o json": commands.json_output,
    "Columns of a job history": commands.history_columns,
    "Fields of sacct that are read": commands.sacct_fields,
    "Configuration": settings.configuration,
    "Built-in plugins": settings.built_in_plugins,
    "Chart values": settings.chart_values,
    "Custom resources": cluster.custom_resources,
    "Conditions and reasons": cluster.conditions,
    "Labels, annotations and finalizers": cluster.metadata_keys,
    "Kinds that are read from a cluster or a snapshot": cluster.kinds,
    "Routes": cluster.routes,
    "Metrics": cluster.metrics,
}


def offered():
    return {title: list(lines()) for title, lines in _SECTIONS.items()}


def listed():
    sections = {}
    for line in PATH.read_text().splitlines() if PATH.exists() else ():
        if line.startswith("["):
            lines = sections[line[1:-1]] = []
        elif line and not line.startswith("#"):
            lines.append(line)
    return sections


def lacking(sections, wanted):
    return [
        f"[{title}] {line}"
        for title, lines in wanted.items()
        for line in lines
        if line not in sections.get(title, ())
    ]


def merged(old, new):
    return {
        title: list(dict.fromkeys([*new.get(title, ()), *old.get(title, ())]))
        for title in new | old
    }


def write(sections):
    blocks = ("\n".join([f"[{title}]", *lines, ""]) for title, lines in sections.items())
    PATH.write_text("\n".join([_PREFACE, *blocks]))
