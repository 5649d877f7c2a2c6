"""Installs Gangline as a user would, and runs it. Slow, so it is `./task check:install`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from e2e.dashboard import Dashboard, hosts
from gangline.install import crds
from gangline.testing import gang, node
from tests.checkers import find_checker
from tests.test_chart import VERSION

ROOT = Path(__file__).parent.parent


def wheel(run, folder):
    run("pip", "wheel", "--no-deps", f"--wheel-dir={folder}", ROOT)
    return next(folder.glob("gangline-*.whl"))


def git_url(*_):
    """What is committed, and not the working tree."""
    return f"git+{ROOT.as_uri()}"


def check_data_files(package):
    """Every file of `config` and of the pages' assets is there, and is whole."""
    places = {"config": "_config"}
    places |= {f"controller/gangline/{x}/assets": f"{x}/assets" for x in ("dashboard", "reports")}
    for original, installed in places.items():
        files = [each for each in (ROOT / original).rglob("*") if each.is_file()]
        assert files
        for each in files:
            copy = package / installed / each.relative_to(ROOT / original)
            assert copy.read_bytes() == each.read_bytes(), copy
    chart = package / "_config" / "chart"
    subprocess.check_call([find_checker("helm"), "lint", "--strict", chart])


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_schedules(source, api, control_plane, supervise, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)
    programs = tmp_path / "venv" / "bin"

    def run(program, *arguments):
        return subprocess.check_output([programs / program, *arguments], text=True)

    subprocess.check_call([sys.executable, "-m", "venv", programs.parent])
    pins = f"--constraint={ROOT / 'requirements.lock'}"
    run("pip", "install", "--no-compile", pins, source(run, tmp_path))

    assert run("gangline", "--version") == f"gangline {VERSION}\n"
    assert f'image: "gangline:{VERSION}"' in run("gangline", "manifests")
    check_data_files(next(programs.parent.glob("lib/*/site-packages/gangline")))
    assert run("gangline", "manifests", "--crds-only").count("\nkind:") == crds().count("\nkind:")
    # Away from the checkout, mypy reads the installed types only if `py.typed` came with them.
    mypy = [sys.executable, "-m", "mypy", "--strict", f"--python-executable={programs / 'python'}"]
    subprocess.check_call([*mypy, ROOT / "plugins" / "example" / "src"])
    cluster = [node("n"), *gang("g", 2)]
    file = control_plane.write_yaml("list", {"apiVersion": "v1", "kind": "List", "items": cluster})
    assert len(json.loads(run("gangline", "simulate", file, "-o", "json"))["bindings"]) == 2
    api.create_all(cluster)
    command = [str(programs / "gangline"), "run", f"--kubeconfig={control_plane.kubeconfig}"]
    supervise(control_plane.spawn(command)).wait_for(lambda: len(api.bindings()) == 2)

    monkeypatch.setattr("e2e.dashboard.gangline_command", lambda: str(programs / "gangline"))
    dashboard = Dashboard(control_plane)
    supervise(dashboard.process)
    dashboard.wait_for(lambda frame: "n" in hosts(frame))
    page = dashboard.get("/")
    assert page.status == 200
    assert (ROOT / "controller/gangline/dashboard/assets/view.js").read_text() in page.text
