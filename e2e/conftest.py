"""One control plane for the session (so one per xdist worker), wiped after every test.

With GANGLINE_E2E_KUBECONFIG, the tests marked `any_cluster` run on that cluster instead.
"""

import pytest

from e2e.given_cluster import GIVEN_KUBECONFIG, GivenCluster

# pytest allows `pytest_plugins` only in a top-level conftest.
from gangline.testing.fixtures import *  # noqa: F403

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
