import os
import pty
import sys
import time
from pathlib import Path

import pytest

from gangline.cli.progress import progress
from gangline.errors import InputError
from gangline.reports.destination import write_report
from tests.cli.conftest import gangline  # noqa: F401
from tests.reports.inputs import data_of

SAMPLES = Path(__file__).parents[2] / "config" / "samples"
COMMANDS = {
    "simulate": [str(SAMPLES / f"{name}.yaml") for name in ("cluster", "busy-cluster")],
    "replay": ["-", "--nodes", "1", "--gpus-per-node", "8"],
}
HISTORY = b"name,submit_seconds,duration_seconds,pods,gpus_per_pod\na,0,10,1,8\n"


@pytest.fixture(params=COMMANDS)
def command(request):
    run = request.getfixturevalue("gangline")
    return lambda *more: run(request.param, *COMMANDS[request.param], *more, stdin=HISTORY)


def test_the_report_changes_no_other_output(command):
    result = command("-o", "json", "--report", "out.html")
    assert (result.status, result.err) == (0, "")
    assert result == command("-o", "json")
    assert data_of(Path("out.html").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("missing/out.html", "its folder does not exist"),
        (".", "Is a directory"),
        ("-", "name a file"),
        ("cluster.yaml", "is not HTML"),
        ("cluster.yaml/out.html", "Not a directory"),
    ],
)
def test_a_bad_path_is_refused_before_anything_is_read(command, path, why):
    Path("cluster.yaml").write_text("kind: List")
    result = command("--report", path, "--config", "missing.yaml")
    assert (result.status, result.out) == (2, "")
    assert result.err.startswith("error: --report: ")
    assert why in result.err


def test_a_failed_run_leaves_no_report_and_keeps_an_earlier_one(command):
    Path("old.html").write_text("earlier")
    for name in ("old.html", "new.html"):
        assert command("--report", name, "--config", "missing.yaml").status == 2
    assert {file.name: file.read_text() for file in Path().iterdir()} == {"old.html": "earlier"}


def test_a_write_that_fails_late_is_explained(tmp_path):
    with pytest.raises(InputError, match="cannot write"):
        write_report(tmp_path / "removed" / "out.html", "")


@pytest.mark.parametrize(("after_seconds", "shown"), [(0.01, True), (600, False)])
def test_a_terminal_sees_the_progress_of_long_work_only(monkeypatch, after_seconds, shown):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb", buffering=0) as output, os.fdopen(terminal, "w") as stderr:
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stderr", stderr)
            with progress(after_seconds) as stages:
                stages.begin("Reading manifests")
                stages.begin("Placing pods", 2000, lambda: 1500)
                time.sleep(0.02)
        print("end", file=stderr, flush=True)
        text = b""
        while b"end" not in text:
            text += output.read(65536)
    assert (b"Placing pods" in text and b"1,500/2,000" in text) == shown
