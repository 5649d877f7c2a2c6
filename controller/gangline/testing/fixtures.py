"""The test bed as pytest fixtures: `pytest_plugins = ["gangline.testing.fixtures"]`.

There is one control plane for the session (so one per xdist worker), wiped after every test.
Without the server programs, tests are skipped with a hint on how to get them. With $CI they fail.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import pytest

from gangline.testing.api import Api
from gangline.testing.control_plane import ControlPlane
from gangline.testing.kubelet import Kubelet
from gangline.testing.process import Process
from gangline.testing.tools import missing_tools
from gangline.testing.wipe import Baseline

Supervise = Callable[[Process], Process]
Start = Callable[..., Process]

_HOW_TO_GET_THEM = (
    "Run `micromamba create -p ./.tools -c conda-forge kubernetes-server=1.34.3 etcd` and set "
    "GANGLINE_TOOLS=$PWD/.tools/bin. In a checkout of Gangline, `./task e2e` does that."
)


@pytest.fixture(scope="session")
def server_binaries() -> None:
    if missing := missing_tools():
        message = f"The test bed lacks {', '.join(missing)}. {_HOW_TO_GET_THEM}"
        if os.environ.get("CI"):
            pytest.fail(message, pytrace=False)
        pytest.skip(message)


@pytest.fixture(scope="session")
def shared_control_plane(server_binaries: None) -> Iterator[ControlPlane]:
    with ControlPlane() as control_plane:
        control_plane.install_crds()
        yield control_plane


@pytest.fixture(scope="session")
def baseline(shared_control_plane: ControlPlane) -> Baseline:
    return Baseline(shared_control_plane.api)


@pytest.fixture
def control_plane(shared_control_plane: ControlPlane, baseline: Baseline) -> Iterator[ControlPlane]:
    """An empty cluster with Gangline's CRDs."""
    yield shared_control_plane
    baseline.restore()


@pytest.fixture
def bare_control_plane(server_binaries: None) -> Iterator[ControlPlane]:
    """A new cluster for this test alone, with nothing installed. It takes a few seconds."""
    with ControlPlane(with_rbac=False) as control_plane:
        yield control_plane


@pytest.fixture
def api(control_plane: ControlPlane) -> Api:
    return control_plane.api


@pytest.fixture
def supervise(control_plane: ControlPlane) -> Iterator[Supervise]:
    """Ends a process before the wipe, and shows its log if the test failed."""
    with ExitStack() as stack:

        def add(process: Process) -> Process:
            stack.callback(lambda: print(process.log_tail(100)))
            stack.callback(process.kill)
            return process

        yield add


@pytest.fixture
def start_scheduler(control_plane: ControlPlane, supervise: Supervise) -> Start:
    """Starts `gangline run` when called, with the arguments of `ControlPlane.start_gangline`."""
    return lambda *flags, **options: supervise(control_plane.start_gangline(*flags, **options))


@pytest.fixture
def scheduler(start_scheduler: Start) -> Iterator[Process]:
    """`gangline run` with its defaults. It must still be running when the test ends."""
    process = start_scheduler()
    yield process
    process.check_running()


@pytest.fixture(scope="module")
def start_shared_scheduler(
    shared_control_plane: ControlPlane, baseline: Baseline
) -> Iterator[Start]:
    """Like `start_scheduler`, but it serves a whole module, since a start takes seconds."""
    with ExitStack() as stack:
        stack.callback(baseline.restore)

        def start(*flags: str, **options: Any) -> Process:
            process = shared_control_plane.start_gangline(*flags, **options)
            stack.callback(process.kill)
            process.wait_for_log('"Scheduling"')
            return process

        yield start


@pytest.fixture
def kube_scheduler(control_plane: ControlPlane, supervise: Supervise) -> Process:
    return supervise(control_plane.start_kube_scheduler())


@pytest.fixture
def controller_manager(control_plane: ControlPlane, supervise: Supervise) -> Process:
    return supervise(control_plane.start_controller_manager())


@pytest.fixture
def kubelet(api: Api) -> Iterator[Kubelet]:
    with Kubelet(api) as kubelet:
        yield kubelet
