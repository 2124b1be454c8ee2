"""A worker's log: one JSON object a line, or plain text on a terminal."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from contemplator.core.settings import Settings
from contemplator.core.text.clean import clean

_subject: ContextVar[dict[str, str] | None] = ContextVar("subject", default=None)


@contextmanager
def about(**fields: str) -> Iterator[None]:
    """Add these fields to whatever this thread logs."""
    token = _subject.set(fields)
    try:
        yield
    finally:
        _subject.reset(token)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": clean(record.getMessage()),
            **(_subject.get() or {}),
        }
        if record.exc_info:
            line["exception"] = clean(self.formatException(record.exc_info))
        return json.dumps(line, ensure_ascii=False)


def configure(settings: Settings) -> None:
    handler = logging.StreamHandler()
    plain = settings.log_format == "text" if settings.log_format else sys.stderr.isatty()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s") if plain else _Json())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("contemplator").setLevel(settings.log_level.upper())
