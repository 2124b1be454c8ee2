"""Keeps, in a session's projection, how far its host's file has been read and published."""

import logging
import sqlite3
from collections.abc import Iterable
from itertools import islice, takewhile
from pathlib import Path

from contemplator.core.ledger.jobs import Run
from contemplator.core.ledger.ledger import Ledger
from contemplator.engine.session import SessionStream
from contemplator.formats.pi import bookmark, converter, gaps, legacy, mirror, outline, reader
from contemplator.formats.pi.bookmark import Bookmark, IrregularFile
from contemplator.formats.pi.converter import Converter
from contemplator.formats.pi.reader import Raw
from contemplator.formats.transcript import Warn
from contemplator.storage.projection.heap import classes_of
from contemplator.storage.projection.snapshot import STEP_EVENTS, Snapshot
from contemplator_events.types.records import Event

logger = logging.getLogger("contemplator")

_CLASSES = classes_of([bookmark, converter, gaps, legacy, outline])


def resume(session: SessionStream, path: Path, warn: Warn) -> tuple[Bookmark, list[Raw], str | None] | None:
    """The session's bookmark, the entries after it and the file's last id. None if all must be read."""
    with session.read():
        snapshot = session.projector.snapshot
    try:
        mark: Bookmark | None = snapshot.host_heap(_CLASSES, {"warn": warn}).root() if snapshot else None
        return (mark, *mark.tail(path)) if mark and mark.fits(path) else None
    except sqlite3.DatabaseError:
        session.projector.distrust()
    except (IrregularFile, OSError):
        pass
    return None


def advance(snapshot: Snapshot, session_id: str, path: Path) -> None:
    """Move the bookmark past what the snapshot's ledger has. Raises BadInput and OSError."""
    header, has_more = reader.read_header(path), True
    while has_more and header["id"] == session_id and (saved := snapshot.load()):
        with snapshot.transaction():
            heap = snapshot.host_heap(_CLASSES, {"warn": logger.debug})
            mark: Bookmark | None = heap.root()
            if not mark or not mark.fits(path):
                mark = Bookmark(Converter(header, logger.debug))
            try:
                has_more = mark.advance(path, saved.ledger.nodes, STEP_EVENTS)
            except IrregularFile:
                return
            _count_held(mark, saved.ledger)
            heap.save(mark)


def _count_held(mark: Bookmark, ledger: Ledger) -> None:
    stored, results, runs = mark.converter.stored, ledger.results, ledger.work.runs

    def is_mirrored(event: Event) -> bool:
        return not isinstance(event, mirror.MIRRORED) or event.key() in stored

    def is_reported(run: Run) -> bool:
        paid = (call for call in run.calls if call.finished and call.usage.tokens)
        return bool(run.ended) and all(call.started.call in stored for call in paid)

    events: Iterable[Event] = (results[index].event for index in range(mark.mirrored_results, len(results)))
    mark.mirrored_results += len(list(takewhile(is_mirrored, events)))
    later = list(islice(reversed(runs.values()), len(runs) - mark.reported_runs))[::-1]
    mark.reported_runs += len(list(takewhile(is_reported, later)))
