"""One control plane for the session (so one per xdist worker), wiped after every test.

With GANGLINE_E2E_KUBECONFIG, the tests marked `any_cluster` run on that cluster instead.
"""

import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from e2e.given_cluster import GIVEN_KUBECONFIG, GivenCluster
from gangline.testing import ControlPlane

# pytest allows `pytest_plugins` only in a top-level conftest.
from gangline.testing.fixtures import *  # noqa: F403
from gangline.testing.fixtures import (  # noqa: F401
    _gangline_baseline,
    _gangline_cluster,
    _gangline_supervise,
    require_servers,
)
from gangline.testing.tools import find_tool, gangline_command

# It is both a pytest plugin and a module that tests import.
pytest.register_assert_rewrite("e2e.proxy")

# On the test bed, test_given_cluster.py runs it.
collect_ignore = [] if GIVEN_KUBECONFIG else ["test_installed.py"]


def pytest_runtest_setup(item):
    if GIVEN_KUBECONFIG and not item.get_closest_marker("any_cluster"):
        pytest.skip("needs the test bed's control of the cluster")


@pytest.fixture
def control_plane(request):
    """An empty cluster with Gangline's CRDs, or else the given one."""
    if GIVEN_KUBECONFIG:
        with GivenCluster(GIVEN_KUBECONFIG) as cluster:
            yield cluster
        return
    baseline = request.getfixturevalue("baseline")
    yield request.getfixturevalue("shared_control_plane")
    baseline.restore()


@pytest.fixture(scope="session")
def server_binaries():
    require_servers()


@pytest.fixture(scope="session")
def shared_control_plane(request):
    return request.getfixturevalue("_gangline_cluster")


@pytest.fixture(scope="session")
def baseline(request):
    return request.getfixturevalue("_gangline_baseline")


@pytest.fixture
def supervise(request):
    return request.getfixturevalue("_gangline_supervise")


@pytest.fixture
def bare_control_plane(server_binaries):
    """A new cluster for this test alone, with nothing installed. It takes a few seconds."""
    with ControlPlane(with_rbac=False) as control_plane:
        yield control_plane


@pytest.fixture(scope="module")
def start_shared_scheduler(shared_control_plane, baseline):
    """Like `start_scheduler`, but it serves a whole module, since a start takes seconds."""
    with ExitStack() as stack:
        stack.callback(baseline.restore)

        def start(*flags, **options):
            process = shared_control_plane.start_gangline(*flags, **options)
            stack.callback(process.kill)
            process.wait_for_log('"Scheduling"')
            return process

        yield start


@pytest.fixture
def kubectl(control_plane, tmp_path):
    def run(*arguments):
        flags = [f"--kubeconfig={control_plane.kubeconfig}", f"--cache-dir={tmp_path}"]
        command = [find_tool("kubectl"), *flags, *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

    return run


@pytest.fixture
def gangline(control_plane):
    def run(*arguments, kubeconfig=control_plane.kubeconfig, command=()):
        path = f"{Path(gangline_command()).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"KUBECONFIG": str(kubeconfig), "PATH": path}
        done = subprocess.run(
            [*(command or [gangline_command()]), *arguments],
            capture_output=True,
            text=True,
            env=environment,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
