"""Deletes a session, with the copies of it that other streams hold."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from contemplator.operations import persistence
from contemplator.operations.project_notes import erase_notes
from contemplator.operations.redaction import drop_embeddings, opening, out_of_reach
from contemplator.operations.rewrite import rewrite
from contemplator.storage.backend import Backend
from contemplator_events import codec
from contemplator_events.erasure import REDACTED, reword
from contemplator_events.errors import ArchiveMissing, UnreadableEvent
from contemplator_events.redis.log import Log
from contemplator_events.types.conversation import CompactionRecorded, EntryRecorded, SessionOpened
from contemplator_events.types.records import Event
from contemplator_events.types.results import Anchored, SettingsChanged


@dataclass
class Deletion:
    """`remaining` says where a copy of ours may be left."""

    session: str
    forks: list[str] = field(default_factory=list)
    pi_files: list[str] = field(default_factory=list)
    remaining: list[str] = field(default_factory=list)


def delete(backend: Backend, session_id: str, *, keep_forks: bool = False) -> Deletion:
    """The stream goes after the copies of it, so that a repeat finishes a deletion that was interrupted."""
    log, stream, report = backend.log, f"session:{session_id}", Deletion(session_id)
    try:
        events = log.whole(stream).events
    except ArchiveMissing:
        events = []
    report.remaining += out_of_reach(log, stream)
    report.pi_files = [file for file in [opening(events).file] if os.path.isfile(file)]
    if not keep_forks:
        _erase_from_forks(log, events, report)
    _erase_from_projects(log, session_id, report)
    log.delete(stream)
    _remove_files(log, stream, report)
    report.remaining += persistence.purge(backend.store) + drop_embeddings(backend.settings.home)
    return report


def forks(log: Log, session_id: str) -> list[str]:
    """The ids of a session's forks, and of theirs. One whose archive is out of reach is asked for."""
    children = defaultdict(list)
    for name in log.streams("session"):
        with suppress(UnreadableEvent):
            try:
                first = log.peek(f"session:{name}", 1).events
            except ArchiveMissing:
                first = log.read(f"session:{name}", count=1).events
            if first and isinstance(opened := codec.decode(first[0]), SessionOpened):
                children[opened.parent].append(name)
    family = [session_id]
    for name in family:
        family += [child for child in children[name] if child not in family]
    return family[1:]


def _erase_from_projects(log: Log, session_id: str, report: Deletion) -> None:
    for stream in (f"project:{name}" for name in log.streams("project")):
        with suppress(UnreadableEvent):
            if erase_notes(log, stream, session_id):
                _remove_files(log, stream, report)


def _erase_from_forks(log: Log, events: list[bytes], report: Deletion) -> None:
    """A fork keeps its shape and its own entries. Those that it copied, and their memory, lose their words."""
    originals = {_identity(event) for event in _readable(events) if isinstance(event, EntryRecorded)}
    for name in forks(log, report.session):
        stream = f"session:{name}"
        entries = (event for event in _readable(log.whole(stream).events) if isinstance(event, EntryRecorded))
        if copied := {entry.id for entry in entries if _identity(entry) in originals}:
            report.remaining += out_of_reach(log, stream)
            rewrite(log, stream, partial(_blanked, copied))
            _remove_files(log, stream, report)
            report.forks.append(name)


def _blanked(copied: set[str], data: bytes) -> bytes:
    match next(_readable([data]), None):
        case EntryRecorded() as entry if entry.id in copied:
            calls = tuple(call.model_copy(update={"arguments": {}, "paths": ()}) for call in entry.calls)
            blank = {
                "text": REDACTED,
                "thinking": "",
                "calls": calls,
                "attached": "",
                "nested": (),
                "tokens": 0,
            }
            return codec.encode(entry.model_copy(update=blank))
        case CompactionRecorded() as compaction if compaction.text:  # it repeats the copied entries' words
            return codec.encode(compaction.model_copy(update={"text": REDACTED}))
        case Anchored() as result if result.anchor in copied and not isinstance(result, SettingsChanged):
            return reword(data, lambda _: REDACTED)
    return data


def _remove_files(log: Log, stream: str, report: Deletion) -> None:
    """All of a stream's archive files from before its current epoch."""
    epoch = log.peek(stream, 1).epoch
    for path in set(log.archive.files(stream)) - set(log.archive.files(stream, epoch) if epoch else ()):
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            report.remaining.append(f"cannot delete {path}: {error.strerror}")


def _identity(entry: EntryRecorded) -> str:
    """The same in a fork's copy, also where another release recorded that."""
    return json.dumps(
        [entry.id, entry.parent, entry.role, entry.text, [call.arguments for call in entry.calls]]
    )


def _readable(events: list[bytes]) -> Iterator[Event]:
    for data in events:
        with suppress(UnreadableEvent):
            yield codec.decode(data)
