"""Makes the README's picture from the samples."""

import subprocess
import sys
import tempfile
from pathlib import Path

from e2e.browser.chromium import chromium

ROOT = Path(__file__).parents[2]
SAMPLES = [ROOT / "config" / "samples" / f"{name}.yaml" for name in ("cluster", "busy-cluster")]
PICTURE = ROOT / "docs" / "report.png"
MAX_BYTES = 150_000


def main():
    with tempfile.TemporaryDirectory() as folder, chromium() as tab:
        report = Path(folder, "report.html")
        command = [sys.executable, "-m", "gangline", "simulate", *SAMPLES, "--report", report]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        tab.open(report, width=1100)
        tab.open(report, width=1100, height=tab.evaluate("document.body.offsetHeight"))
        picture = tab.screenshot()
    if len(picture) > MAX_BYTES:
        sys.exit(f"The picture has {len(picture):,} bytes, and may have {MAX_BYTES:,}.")
    PICTURE.write_bytes(picture)


if __name__ == "__main__":
    main()
