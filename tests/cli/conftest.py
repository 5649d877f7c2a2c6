import io
import logging
import sys
from typing import NamedTuple

import pytest

from gangline.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def gangline(monkeypatch, capsys, tmp_path):
    """Runs the command in this process and in an empty folder."""
    monkeypatch.chdir(tmp_path)
    # The command sets up logging, which must not outlast the test.
    monkeypatch.setattr(logging.root, "handlers", [])
    level = logging.root.level

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["gangline", *arguments])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as ended:
            main()
        return Result(ended.value.code, *capsys.readouterr())

    yield run
    logging.root.setLevel(level)
    logging.captureWarnings(False)
