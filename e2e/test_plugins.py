"""Third-party plugins, installed with pip into a scratch folder and enabled by configuration."""

import json
import os
import subprocess
import sys
from pathlib import Path

from e2e.otlp import OtlpReceiver
from gangline.testing import gang, node, pod
from tests.guide import write_guide_files

EXAMPLE = Path(__file__).parent.parent / "plugins" / "example"
HEADER = {"apiVersion": "gangline.dev/v1", "kind": "SchedulerConfiguration"}
# Names that a plugin's suite could well choose. They must not replace a part of the test bed.
OWN_FIXTURES = """
import pytest

@pytest.fixture
def baseline(): ...

@pytest.fixture
def supervise(): ...
"""


def pip_install(package, target):
    """Returns the environment in which a process sees the package."""
    options = ["--quiet", "--no-deps", "--disable-pip-version-check", f"--target={target}"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, package], check=True)
    return {"PYTHONPATH": str(target)}


def test_the_example_follows_node_health_and_is_traced(api, start_scheduler, tmp_path):
    installed = pip_install(EXAMPLE, tmp_path / "site")
    report = tmp_path / "health.json"
    report.write_text('{"a": 10}')
    entry = {"name": "node-health", "args": {"file": str(report), "everySeconds": 0.1}}
    # Without the plugin, ties go by name, and the gang would take a and b.
    api.create_all([node("a"), node("b"), node("c"), *gang("g", 2, gpus=8)])

    with OtlpReceiver() as receiver:
        scheduler = start_scheduler(
            config=HEADER | {"plugins": [entry]}, env=installed | receiver.environment
        )
        scheduler.wait_for_log('"Scheduling"', timeout=90)
        scheduler.wait_for(lambda: len(api.bindings("g")) == 2)
        assert set(api.bindings("g").values()) == {"b", "c"}

        api.create(pod("late", gpus=8))
        scheduler.wait_for(lambda: "health below 50" in str(api.events("late")))
        report.write_text('{"a": 90}')
        scheduler.wait_for(lambda: api.bindings().get("late") == "a")

        span = scheduler.wait_for(lambda: receiver.named("node-health.filter_static"))[0]
        assert span.attributes["plugin"] == "node-health"
        scheduler.wait_for(lambda: span.trace_id in {x.trace_id for x in receiver.named("cycle")})


def test_the_guide_works_from_an_empty_folder(server_binaries, tmp_path):
    (folder := tmp_path / "guide").mkdir()
    write_guide_files(folder)
    (folder / "conftest.py").write_text(OWN_FIXTURES)
    environment = os.environ | pip_install(folder, tmp_path / "site")

    def run(*arguments):
        command = [sys.executable, "-m", *arguments]
        ended = subprocess.run(command, cwd=folder, env=environment, text=True, capture_output=True)
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout

    listing = json.loads(run("gangline", "plugins", "--config=scheduler.yaml", "-o", "json"))
    assert listing["plugins"][0]["origin"] == "maintenance 0.1.0"
    assert "2 passed" in run("pytest")
