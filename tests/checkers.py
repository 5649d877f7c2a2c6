"""helm, promtool and actionlint, which `./task unit` and `./task e2e` install."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
CHART = ROOT / "config" / "chart"


def find_checker(name):
    path = shutil.which(name, path=ROOT / ".tools" / "checkers" / "bin") or shutil.which(name)
    if not path:
        # promtool comes from apt, which not every machine has.
        required = os.environ.get("CI") and name != "promtool"
        (pytest.fail if required else pytest.skip)(f"{name} is missing. Try `./task checkers`.")
    return path


def run_checker(name, *arguments):
    """What it prints. It must succeed."""
    done = subprocess.run([find_checker(name), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
