import json
import logging
from pathlib import PurePosixPath

import numpy as np
import pytest

from gangline.errors import InputError
from gangline.telemetry.logs import configure_logging, get_logger
from gangline.telemetry.spans import SpanRef, current_span

log = get_logger("gangline.test")
UNRULY = 'a\nERROR forged\r\x1b[2J\x9b\x7f\u202e\ud800" b=%s'


@pytest.fixture(autouse=True)
def restore_logging(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    level = logging.root.level
    yield
    logging.root.setLevel(level)
    logging.captureWarnings(False)


def test_json_lines_hold_any_field(capsys):
    configure_logging("INFO", "json")
    log.debug("Hidden")
    log.info("Bound", name="a", pods=np.int64(2), at=[PurePosixPath("x")], level=float("nan"))
    line = json.loads(capsys.readouterr().err)
    assert line.pop("time").endswith("Z")
    assert line == {
        "level": "info",
        "logger": "gangline.test",
        "message": "Bound",
        "name": "a",
        "pods": 2,
        "at": ["x"],
        "level_": "nan",
    }


def test_text_lines_quote_only_where_needed(capsys):
    configure_logging("info", "text")
    log.warning("Waiting", group="ns/a", why="no room", pods=2)
    assert capsys.readouterr().err.endswith(' WARNING Waiting group=ns/a why="no room" pods=2\n')


def test_lines_carry_the_current_span(capsys):
    configure_logging("info", "json")
    outer = current_span.set(SpanRef(0xAB, 0xCD, True))
    log.info("Inside")
    current_span.reset(outer)
    line = json.loads(capsys.readouterr().err)
    assert (line["trace_id"], line["span_id"]) == ("ab".zfill(32), "cd".zfill(16))


@pytest.mark.parametrize("format", ["json", "text"])
def test_a_users_text_cannot_forge_a_line(capsys, format):
    configure_logging("info", format)
    try:
        raise ValueError(UNRULY)
    except ValueError:
        log.exception(UNRULY, value=UNRULY, **{UNRULY: 1})
    output = capsys.readouterr().err
    first, *rest = output.removesuffix("\n").split("\n")
    assert all(line.isprintable() for line in [first, *rest])
    assert all(line.startswith("  | ") for line in rest)
    assert "ValueError" in output


def test_libraries_are_heard_only_from_warnings_up(capsys):
    configure_logging("debug", "json")
    logging.getLogger("aiohttp.client").debug("Chatter")
    logging.getLogger("aiohttp.client").warning("Lost %d", 3)
    assert json.loads(capsys.readouterr().err)["message"] == "Lost 3"


def test_an_unknown_level_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'warning'"):
        configure_logging("warn", "text")
