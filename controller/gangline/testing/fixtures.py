"""The test bed as pytest fixtures: `pytest_plugins = ["gangline.testing.fixtures"]`.

There is one control plane for the session (so one per xdist worker), wiped after every test.
Without the server programs, tests are skipped with a hint on how to get them. With $CI they fail.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack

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


def require_servers() -> None:
    if missing := missing_tools():
        message = f"The test bed lacks {', '.join(missing)}. {_HOW_TO_GET_THEM}"
        if os.environ.get("CI"):
            pytest.fail(message, pytrace=False)
        pytest.skip(message)


# A suite's own fixture replaces ours of the same name, so the private ones have a prefix.
@pytest.fixture(scope="session")
def _gangline_cluster() -> Iterator[ControlPlane]:
    require_servers()
    with ControlPlane() as control_plane:
        control_plane.install_crds()
        yield control_plane


@pytest.fixture(scope="session")
def _gangline_baseline(_gangline_cluster: ControlPlane) -> Baseline:
    return Baseline(_gangline_cluster.api)


@pytest.fixture
def control_plane(
    _gangline_cluster: ControlPlane, _gangline_baseline: Baseline
) -> Iterator[ControlPlane]:
    """An empty cluster with Gangline's CRDs."""
    yield _gangline_cluster
    _gangline_baseline.restore()


@pytest.fixture
def api(control_plane: ControlPlane) -> Api:
    return control_plane.api


@pytest.fixture
def _gangline_supervise(control_plane: ControlPlane) -> Iterator[Supervise]:
    """Ends a process before the wipe, and shows its log if the test failed."""
    with ExitStack() as stack:

        def add(process: Process) -> Process:
            stack.callback(lambda: print(process.log_tail(100)))
            stack.callback(process.kill)
            return process

        yield add


@pytest.fixture
def start_scheduler(control_plane: ControlPlane, _gangline_supervise: Supervise) -> Start:
    """Starts `gangline run` when called, with the arguments of `ControlPlane.start_gangline`."""
    start = control_plane.start_gangline
    return lambda *flags, **options: _gangline_supervise(start(*flags, **options))


@pytest.fixture
def scheduler(start_scheduler: Start) -> Iterator[Process]:
    """`gangline run` with its defaults. It must still be running when the test ends."""
    process = start_scheduler()
    yield process
    process.check_running()


@pytest.fixture
def kube_scheduler(control_plane: ControlPlane, _gangline_supervise: Supervise) -> Process:
    return _gangline_supervise(control_plane.start_kube_scheduler())


@pytest.fixture
def controller_manager(control_plane: ControlPlane, _gangline_supervise: Supervise) -> Process:
    return _gangline_supervise(control_plane.start_controller_manager())


@pytest.fixture
def kubelet(api: Api) -> Iterator[Kubelet]:
    with Kubelet(api) as kubelet:
        yield kubelet
