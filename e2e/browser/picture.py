"""Makes the pictures in the docs: a report of the samples, and the sandbox's dashboard."""

import subprocess
import sys
import tempfile
from pathlib import Path

from e2e.browser.chromium import chromium
from e2e.dashboard import Dashboard
from e2e.demo.cluster import sandbox_cluster
from gangline.testing import wait_for

ROOT = Path(__file__).parents[2]
SAMPLES = [ROOT / "config" / "samples" / f"{name}.yaml" for name in ("cluster", "busy-cluster")]
MAX_BYTES = 150_000


def report(tab):
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        command = [sys.executable, "-m", "gangline", "simulate", *SAMPLES, "--report", page]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        tab.open(page, width=1100)
        tab.open(page, width=1100, height=tab.evaluate("document.body.offsetHeight"))
        return tab.screenshot()


def dashboard(tab):
    """It waits for the sandbox's traffic to cause a hold."""
    with sandbox_cluster() as sandbox:
        tab.open(Dashboard(sandbox.control_plane).url, width=1340, height=612)
        wait_for(lambda: tab.texts(".map i.held"), timeout=300)
        return tab.screenshot()


def main(names):
    for draw in (each for each in (report, dashboard) if not names or each.__name__ in names):
        with chromium() as tab:
            picture = draw(tab)
        if len(picture) > MAX_BYTES:
            sys.exit(f"The picture has {len(picture):,} bytes, and may have {MAX_BYTES:,}.")
        (ROOT / "docs" / f"{draw.__name__}.png").write_bytes(picture)


if __name__ == "__main__":
    main(sys.argv[1:])
