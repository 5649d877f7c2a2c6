import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from gangline.cli.replay import _with_holds
from gangline.config import Config, HoldConfig
from gangline.errors import InputError
from gangline.testing import node

HISTORY = """name,submit_seconds,duration_seconds,pods,gpus_per_pod
007,0,100,1,8
gang,10,100,2,8
[red]\x1b[2J,20,100,3,8
"""
TWO_NODES = ("--nodes", "2", "--gpus-per-node", "8")


def gangline(*arguments, python=(), stderr=subprocess.PIPE, history=HISTORY):
    return subprocess.run(
        [sys.executable, *python, "-m", "gangline", "replay", "-", *arguments],
        input=history,
        stdout=subprocess.PIPE,
        stderr=stderr,
        env=os.environ | {"TERM": "xterm"},
        text=True,
        timeout=60,
    )


def test_json_from_a_cluster_in_several_files(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.json").write_text(json.dumps(node(name)))
    result = gangline("--cluster", *tmp_path.iterdir(), "-o", "json")
    jobs = json.loads(result.stdout)["jobs"]
    assert [(job["name"], job["submit_seconds"], job["start_seconds"]) for job in jobs] == [
        ("007", 0, 0),
        ("gang", 10, 100),
        ("[red]\x1b[2J", 20, None),
    ]
    assert result.stderr == ""


def test_the_table_names_what_never_started_and_no_client_is_imported():
    result = gangline(*TWO_NODES, python=("-X", "importtime"))
    assert "50.0% up to the last submission, 75.0% overall" in result.stdout
    assert "1 job never started" in result.stdout
    assert r"[red]\x1b[2J" in result.stdout
    assert "kubernetes_asyncio" not in result.stderr


def test_a_terminal_gets_a_progress_bar():
    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(terminal, "wb") as stderr:
        result = gangline(*TWO_NODES, "-o", "json", stderr=stderr)
        os.set_blocking(screen, False)
        assert b"Jobs done" in shown.read(65536)
    assert json.loads(result.stdout)["gpus"] == 16


@pytest.mark.parametrize("arguments", [(), ("--nodes", "2"), (*TWO_NODES, "more.csv")])
def test_bad_arguments(arguments):
    result = gangline(*arguments)
    assert (result.returncode, result.stderr[:6]) == (2, "error:")


@pytest.mark.parametrize(
    ("text", "seconds"), [("60s", 60), ("5m", 300), ("1h30m", 5400), ("90", 90), ("0", 0)]
)
def test_hold_after(text, seconds):
    config = Config(holds=HoldConfig(enabled=False, max_share=0.5))
    assert _with_holds(config, text).holds == HoldConfig(after_seconds=seconds, max_share=0.5)


def test_hold_after_never():
    assert not _with_holds(Config(), "never").holds.enabled


@pytest.mark.parametrize("text", ["", "-5", "soon", "5ms", "1h30", "nan", "99999d"])
def test_bad_hold_after(text):
    with pytest.raises(InputError, match="--hold-after"):
        _with_holds(Config(), text)


def test_from_sacct_to_guarantees():
    samples = Path(__file__).parents[2] / "config" / "samples"
    history = (samples / "replay" / "sacct.txt").read_text()
    nodes = ("--nodes", "3", "--gpus-per-node", "8")
    table = " ".join(gangline(*nodes, history=history).stdout.split())
    assert "speech 2 10800s 18000s 18000s 10800s 0 0.0" in table
    assert "speech 48.8 27.0% - 5.4 17 17 14.4 17 17" in table
    assert "Left out 3 rows" in table
    queues = ("--cluster", samples / "teams" / "queues.yaml", "--nodes-only")
    result = json.loads(gangline(*nodes, *queues, "-o", "json", history=history).stdout)
    assert [(x["guarantee"], x["worst_wait_seconds"]) for x in result["queues"]] == [
        (16, 0),
        (8, 0),
    ]
    assert result["left_out"] == {"steps": 1, "never_ran": 1, "no_gpus": 1}
