"""One control plane for the session (so one per xdist worker), wiped after every test."""

import pytest

# pytest allows `pytest_plugins` only in a top-level conftest.
from gangline.testing.fixtures import *  # noqa: F403

# It is both a pytest plugin and a module that tests import.
pytest.register_assert_rewrite("e2e.proxy")
