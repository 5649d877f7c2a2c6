"""Structured logs on stderr, as JSON or text, carrying the ids of the current span."""

import json
import logging
import math
import re
import sys
from collections.abc import Mapping
from datetime import UTC, datetime
from numbers import Integral, Real
from typing import Literal

from gangline.errors import InputError
from gangline.telemetry.spans import current_span
from gangline.text import printable, suggestion

_LEVELS = ("debug", "info", "warning", "error")
_CHATTY_LIBRARIES = ("aiohttp", "asyncio", "grpc", "kubernetes_asyncio", "opentelemetry", "urllib3")
_OWN_KEYS = frozenset({"time", "level", "logger", "message", "trace_id", "span_id", "exception"})
_BARE_WORD = re.compile(r'[^\s"=\\]+')


class Logger:
    """Writes a fixed message, with whatever varies in fields."""

    def __init__(self, name: str) -> None:
        self._logger = logging.getLogger(name)

    def debug(self, message: str, /, **fields: object) -> None:
        self._logger.debug(message, extra={"fields": fields})

    def info(self, message: str, /, **fields: object) -> None:
        self._logger.info(message, extra={"fields": fields})

    def warning(self, message: str, /, **fields: object) -> None:
        self._logger.warning(message, extra={"fields": fields})

    def error(self, message: str, /, **fields: object) -> None:
        self._logger.error(message, extra={"fields": fields})

    def exception(self, message: str, /, **fields: object) -> None:
        """An error, with the traceback of the exception being handled."""
        self._logger.exception(message, extra={"fields": fields})


def get_logger(name: str) -> Logger:
    return Logger(name)


def configure_logging(level: str, format: Literal["json", "text"]) -> None:
    """Send every logger's lines to stderr, libraries' included."""
    if level.lower() not in _LEVELS:
        raise InputError(f"Unknown log level {level!r}. {suggestion(level.lower(), _LEVELS)}")
    threshold = logging.getLevelNamesMapping()[level.upper()]
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter() if format == "json" else _TextFormatter())
    logging.basicConfig(level=threshold, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for library in _CHATTY_LIBRARIES:
        logging.getLogger(library).setLevel(max(threshold, logging.WARNING))


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **_fields(record),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        # Escaping to ASCII covers C1 controls and bidi overrides, which JSON itself allows.
        return json.dumps(line, ensure_ascii=True, separators=(",", ":"))


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        words = [_time(record), f"{record.levelname:<7}", record.getMessage()]
        words += [f"{key}={_word(value)}" for key, value in _fields(record).items()]
        lines = [" ".join(words)]
        if record.exc_info:
            # The margin keeps a line of an exception's message from passing for a record.
            lines += [f"  | {line}" for line in self.formatException(record.exc_info).split("\n")]
        return "\n".join(printable(line) for line in lines)


def _time(record: logging.LogRecord) -> str:
    moment = datetime.fromtimestamp(record.created, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _fields(record: logging.LogRecord) -> dict[str, object]:
    given: Mapping[str, object] = getattr(record, "fields", {})
    fields = {f"{key}_" if key in _OWN_KEYS else key: plain(value) for key, value in given.items()}
    if span := current_span.get():
        fields |= {"trace_id": f"{span.trace_id:032x}", "span_id": f"{span.span_id:016x}"}
    return fields


def plain(value: object) -> object:
    """The nearest thing that JSON can hold."""
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real) and math.isfinite(value):
        return float(value)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    return str(value)


def _word(value: object) -> str:
    if isinstance(value, str) and _BARE_WORD.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
