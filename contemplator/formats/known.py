"""The formats that `ingest` reads."""

from contextlib import suppress
from pathlib import Path

from contemplator.formats.claude_code.format import ClaudeCodeFormat
from contemplator.formats.codex.format import CodexFormat
from contemplator.formats.pi.format import PiFormat
from contemplator.formats.transcript import Format, Transcript, Warn
from contemplator_events.errors import BadInput, NotFound

FORMATS: list[Format] = [CodexFormat(), ClaudeCodeFormat(), PiFormat()]


def format_of(path: Path) -> Format:
    """The last format takes what no other claims, and says what is wrong with it. So a pipe is read only once."""
    if not path.is_file() or FORMATS[-1].detect(path):
        return FORMATS[-1]
    return next((known for known in FORMATS[:-1] if known.detect(path)), FORMATS[-1])


def read(path: Path, warn: Warn) -> Transcript:
    return format_of(path).read(path, warn)


def session_files() -> list[Path]:
    return [path for known in FORMATS for path in known.files()]


def latest_session_file() -> Path:
    """The latest of any host. Claude Code and Codex also leave files of subagents, and ones where nothing was said."""
    found = [(path, known) for known in FORMATS for path in known.files()]
    for path, known in sorted(found, key=lambda pair: pair[0].stat().st_mtime, reverse=True):
        if isinstance(known, PiFormat) or _is_a_conversation(known, path):
            return path
    places = ", and ".join(f"no {known.host} session under {known.folder()}" for known in reversed(FORMATS))
    raise NotFound(f"there is {places}: name a session file")


def _is_a_conversation(known: Format, path: Path) -> bool:
    with suppress(BadInput):
        transcript = known.read(path, lambda _: None)
        return not transcript.opened.private and any(entry.role == "user" for entry in transcript.entries)
    return False
