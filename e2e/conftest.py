"""One control plane for the session (so one per xdist worker), wiped after every test."""

import os
from contextlib import ExitStack

import pytest

from gangline.testing import Baseline, ControlPlane, Kubelet, missing_tools

# It is both a pytest plugin and a module that tests import.
pytest.register_assert_rewrite("e2e.proxy")


@pytest.fixture(scope="session")
def server_binaries():
    if missing := missing_tools():
        message = f"The test bed lacks {', '.join(missing)}. `./task e2e` installs and finds them."
        if os.environ.get("CI"):
            pytest.fail(message, pytrace=False)
        pytest.skip(message)


@pytest.fixture(scope="session")
def shared_control_plane(server_binaries):
    with ControlPlane() as control_plane:
        control_plane.install_crds()
        yield control_plane


@pytest.fixture(scope="session")
def baseline(shared_control_plane):
    return Baseline(shared_control_plane.api)


@pytest.fixture
def control_plane(shared_control_plane, baseline):
    """An empty cluster with Gangline's CRDs."""
    yield shared_control_plane
    baseline.restore()


@pytest.fixture
def bare_control_plane(server_binaries):
    """A new cluster for this test alone, with nothing installed. It takes a few seconds."""
    with ControlPlane(with_rbac=False) as control_plane:
        yield control_plane


@pytest.fixture
def api(control_plane):
    return control_plane.api


@pytest.fixture
def supervise(control_plane):
    """Ends a process before the wipe, and shows its log if the test failed."""
    with ExitStack() as stack:

        def add(process):
            stack.callback(lambda: print(process.log_tail(100)))
            stack.callback(process.kill)
            return process

        yield add


@pytest.fixture
def start_scheduler(control_plane, supervise):
    """Starts `gangline run` when called, with the arguments of `ControlPlane.start_gangline`."""
    return lambda *flags, **options: supervise(control_plane.start_gangline(*flags, **options))


@pytest.fixture
def scheduler(start_scheduler):
    """`gangline run` with its defaults. It must still be running when the test ends."""
    process = start_scheduler()
    yield process
    process.check_running()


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
def kube_scheduler(control_plane, supervise):
    return supervise(control_plane.start_kube_scheduler())


@pytest.fixture
def controller_manager(control_plane, supervise):
    return supervise(control_plane.start_controller_manager())


@pytest.fixture
def kubelet(api):
    with Kubelet(api) as kubelet:
        yield kubelet
