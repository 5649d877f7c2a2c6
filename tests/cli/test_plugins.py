import json
import sys
from pathlib import Path

import pytest

HEADER = "apiVersion: gangline.dev/v1\nkind: SchedulerConfiguration\n"
MODULE = """
from gangline.plugin import Plugin, hook

class Fine(Plugin):
    weight = 3
    @hook
    def score_static(self, nodes): ...

class Misspelt(Plugin):
    @hook
    def filter_statik(self): ...

class Async(Plugin):
    @hook
    async def filter(self): ...

class WrongArgument(Plugin):
    @hook
    def filter_static(self, node): ...

class Defaulted(Plugin):
    @hook
    def filter_static(self, nodes=None): ...

class PlainArgs(Plugin):
    class Args: ...
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Leaves on the path what pip would, for a package with this one entry point."""

    def install(name, target):
        info = tmp_path / "site" / "extras-1.2.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Name: extras\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text(f"[gangline]\n{name} = {target}\n")
        (info.parent / "extras.py").write_text(MODULE)
        monkeypatch.syspath_prepend(info.parent)

    yield install
    sys.modules.pop("extras", None)


def listing(gangline, entries="[]", status=0):
    Path("c.yaml").write_text(f"{HEADER}plugins: {entries}")
    result = gangline("plugins", "--config=c.yaml", "-o", "json")
    assert result.status == status
    return {each["name"]: each for each in json.loads(result.out)["plugins"]}


def test_the_table_ends_with_what_is_installed_but_disabled(gangline, install):
    install("fine", "extras:Fine")
    rows = [line.split() for line in gangline("plugins").out.splitlines()]
    assert rows[1][:4] == ["1", "queue-order", "Enabled", "1"]
    assert rows[-1] == ["-", "fine", "Disabled", "3", "extras", "1.2", "score_static"]


def test_the_configuration_sets_order_and_weight(gangline, install):
    install("fine", "extras:Fine")
    plugins = listing(gangline, "[{name: packing, enabled: false}, {name: fine, weight: 7}]")
    assert plugins["fine"] == {
        "name": "fine",
        "enabled": True,
        "order": 1,
        "weight": 7,
        "hooks": ["score_static"],
        "origin": "extras 1.2",
        "target": "extras:Fine",
        "error": "",
    }
    assert (plugins["queue-order"]["order"], plugins["packing"]["order"]) == (2, None)


@pytest.mark.parametrize(
    ("target", "complaint"),
    [
        ("absent_module:Fine", "ModuleNotFoundError"),
        ("extras:hook", "not a subclass"),
        ("extras:Misspelt", "Did you mean 'filter_static'?"),
        ("extras:Async", "filter is async"),
        ("extras:WrongArgument", "Did you mean 'nodes'?"),
        ("extras:Defaulted", "with no default"),
        ("extras:PlainArgs", "msgspec.Struct"),
    ],
)
def test_a_broken_plugin_is_listed_and_fails_only_if_enabled(gangline, install, target, complaint):
    install("odd", target)
    assert complaint in listing(gangline)["odd"]["error"]
    assert complaint in listing(gangline, "[{name: odd}]", status=2)["odd"]["error"]


def test_a_package_cannot_take_a_name_in_silence(gangline, install):
    install("packing", "extras:Fine")
    assert "both extras 1.2 and gangline" in listing(gangline, status=2)["packing"]["error"]


def test_mistakes_in_the_configuration_are_shown(gangline):
    plugins = listing(gangline, "[{name: pakcing}, {name: packing, args: {a: 1}}]", status=2)
    assert "Did you mean 'packing'?" in plugins["pakcing"]["error"]
    assert "args" in plugins["packing"]["error"]
    listing(gangline, "[{name: resources, enabled: false}]", status=2)
