"""Erases a leaked text from everything that we store, and keeps it from coming back."""

import mmap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from contemplator.formats import known
from contemplator.operations import persistence, variants
from contemplator.operations.rewrite import count_changes, rewrite
from contemplator.storage import embeddings
from contemplator.storage.backend import Backend
from contemplator.workspace.repository import locate
from contemplator_events import codec
from contemplator_events.erasure import Eraser, Fingerprint
from contemplator_events.errors import ArchiveMissing, UnreadableEvent
from contemplator_events.redis.log import Log
from contemplator_events.types.conversation import SessionOpened


@dataclass
class Redaction:
    """`streams` counts the changed events of each. `remaining` says where a copy of ours may be left."""

    streams: dict[str, int] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    pi_files: list[str] = field(default_factory=list)
    remaining: list[str] = field(default_factory=list)


def redact(backend: Backend, text: str, *, dry_run: bool = False) -> Redaction:
    """It is safe to repeat, and a repeat finishes one that was interrupted."""
    log, texts = backend.log, variants.of(text)
    pi_files = set(known.session_files())
    pi_files.update(_pi_files(SessionOpened(at=0, cwd=".")))
    report = _survey(log, texts, pi_files)  # any refusal comes before the first change
    needles = variants.in_files(texts)
    if not dry_run:
        log.eraser(*map(str.encode, texts))
        report = _survey(log, texts, pi_files)  # nothing can bring the text in after this one
        log.eraser(*map(str.encode, texts))
        eraser, needles = _eraser(texts), variants.in_files(texts)
        for stream in report.streams:
            rewrite(log, stream, eraser.event)
        report.remaining += persistence.purge(backend.store)
        report.remaining += drop_embeddings(backend.settings.home) + backend.projections.purge()
        _clear_files(backend, needles, report)
    report.pi_files = sorted(map(str, _holding(pi_files, needles)))
    return report


def opening(events: list[bytes]) -> SessionOpened:
    """A blank one for a project, or if it cannot be read."""
    with suppress(UnreadableEvent):
        if events and isinstance(opened := codec.decode(events[0]), SessionOpened):
            return opened
    return SessionOpened(at=0)


def drop_embeddings(home: Path) -> list[str]:
    """They are a cache, and nothing says which of them came from which text."""
    try:
        for path in home.glob(f"{embeddings.CACHE}*"):
            path.unlink(missing_ok=True)
    except OSError as error:
        return [f"cannot delete {error.filename}: {error.strerror}"]
    return []


def damaged_copies(home: Path) -> list[Path]:
    """The copies of the append-only file that were kept when it was mended."""
    return list(home.glob("redis/damaged/*"))


def out_of_reach(log: Log, stream: str) -> list[str]:
    advice = f"{stream} has a file in an archive that this machine cannot see: repeat this on one that can"
    return [advice] if log.archive.is_out_of_reach(stream) else []


def _eraser(texts: list[str]) -> Eraser:
    return Eraser([Fingerprint.of(text.encode()) for text in texts])


def _survey(log: Log, texts: list[str], pi_files: set[Path]) -> Redaction:
    """Finds the streams that hold the texts. It adds the pieces and the Pi files that it comes across."""
    report, eraser = Redaction(), _eraser(texts)
    for stream in log.names():
        try:
            events = log.whole(stream).events
        except ArchiveMissing as error:
            report.remaining.append(str(error))
            continue
        pi_files.update(_pi_files(opening(events)))
        if pieces := variants.pieces(texts, events) - set(texts):
            texts += pieces
            eraser = _eraser(texts)
        if count := count_changes(stream, events, eraser.event):
            report.streams[stream] = count
            report.remaining += out_of_reach(log, stream)
    return report


def _clear_files(backend: Backend, needles: set[bytes], report: Redaction) -> None:
    """Delete stale copies and blank out logs, then search the bytes of all that is left."""
    home, archive = backend.settings.home, backend.log.archive
    current = {
        archive.path(stream, filed.epoch, filed.length)
        for stream in backend.log.names()
        if (filed := archive.filed(stream)) and filed.archived
    }
    stale = {*archive.folder.glob("*"), *(home / "redis").glob("**/temp-*"), *damaged_copies(home)} - current
    logs = set((home / "logs").glob("*"))
    for path in _holding(stale | logs, needles):
        with suppress(OSError):  # the search below reports it
            _blank(path, needles) if path in logs else path.unlink()
            report.files.append(str(path))
    for path in _holding({*home.rglob("*"), *archive.folder.glob("*")}, needles):
        report.remaining.append(
            f"{path} still holds it: as an id, under another key prefix, or as your own file"
        )


def _holding(paths: Iterable[Path], needles: set[bytes]) -> Iterator[Path]:
    for path in sorted(paths):
        with suppress(OSError, ValueError):  # gone, not ours to read, or empty
            if path.is_file():
                with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                    if any(data.find(needle, 0) >= 0 for needle in needles):
                        yield path


def _blank(path: Path, needles: set[bytes]) -> None:
    """In place and at the same length, since a process may be appending to the file."""
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        for needle in needles:
            start = 0
            while (start := data.find(needle, start)) >= 0:
                data[start : start + len(needle)] = b"*" * len(needle)
                start += len(needle)
        data.flush()


def _pi_files(opened: SessionOpened) -> Iterator[Path]:
    """A session's own file, and those that its project's memory is written to."""
    if opened.file:
        yield Path(opened.file)
    for folder in ("memory", "skills") if opened.cwd else ():
        with suppress(OSError, ValueError):
            yield from (locate(opened.cwd).root / ".pi" / folder).rglob("*.md")
