import pytest

from e2e.browser.chromium import chromium


@pytest.fixture(scope="module")
def tab():
    try:
        with chromium() as tab:
            yield tab
    except SystemExit as missing:
        pytest.exit(str(missing), returncode=1)
