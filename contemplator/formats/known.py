"""The formats that `ingest` reads."""

from pathlib import Path

from contemplator.formats.pi.format import PiFormat
from contemplator.formats.transcript import Format, Transcript, Warn
from contemplator_events.errors import NotFound

FORMATS: list[Format] = [PiFormat()]


def read(path: Path, warn: Warn) -> Transcript:
    """The last format takes what no other claims, and says what is wrong with it. So a pipe is read only once."""
    claimed = (known for known in FORMATS[:-1] if path.is_file() and known.detect(path))
    return next(claimed, FORMATS[-1]).read(path, warn)


def session_files() -> list[Path]:
    return [path for known in FORMATS for path in known.files()]


def latest_session_file() -> Path:
    if not (files := session_files()):
        places = ", and ".join(f"no {known.host} session under {known.folder()}" for known in FORMATS)
        raise NotFound(f"there is {places}: name a session file")
    return max(files, key=lambda path: path.stat().st_mtime)
