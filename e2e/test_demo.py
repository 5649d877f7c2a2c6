"""The demo is a newcomer's first command, so both of its forms must keep working."""

import os
import subprocess
import sys

import pytest


@pytest.fixture
def demo(pytestconfig):
    def run(**env):
        command = [sys.executable, "-m", "e2e.demo"]
        env = {**os.environ, "COLUMNS": "200", **env}
        return subprocess.check_output(command, cwd=pytestconfig.rootpath, env=env, text=True)

    return run


def assert_gangs_take_turns(output):
    assert output.count("started, 4 of 4 pods bound") == 2
    assert "waiting, 0 of 4 pods bound" in output
    assert "nvidia.com/gpu" in output


def test_on_a_control_plane(demo, server_binaries):
    output = demo()

    assert_gangs_take_turns(output)
    assert "Cleaned up" in output


def test_without_servers_it_simulates(demo, tmp_path):
    output = demo(GANGLINE_TOOLS=str(tmp_path), PATH=str(tmp_path))

    assert_gangs_take_turns(output)
    assert "gangline simulate" in output
