"""The file that a report goes to."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gangline.errors import InputError


def check_destination(path: Path) -> None:
    """Fail now if writing would fail later. An earlier report stays until there is a new one."""
    if str(path) == "-":
        raise InputError("--report: name a file, such as report.html")
    with _explained(path):
        # In `--report cluster.yaml job.yaml`, the report's name was forgotten.
        if path.is_file() and path.stat().st_size and not _is_html(path):
            raise InputError(f"--report: {path} exists and is not HTML, so it is not overwritten")
        existed = os.path.lexists(path)
        path.open("ab").close()
        if not existed:
            path.unlink()


def write_report(path: Path, page: str) -> None:
    with _explained(path):
        path.write_bytes(page.encode())


def _is_html(path: Path) -> bool:
    if path.suffix.lower() in (".html", ".htm"):
        return True
    with path.open("rb") as file:
        return file.read(14).lower() == b"<!doctype html"


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"--report: cannot write {path}: its folder does not exist") from None
    except OSError as error:
        raise InputError(f"--report: cannot write {path}: {error.strerror}") from None
