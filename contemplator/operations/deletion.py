"""Deletes a session, a project or everything, with the copies that other streams hold."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from contemplator.engine.identity import Identities
from contemplator.operations import persistence
from contemplator.operations.project_notes import erase_notes
from contemplator.operations.redaction import damaged_copies, drop_embeddings, opening, out_of_reach
from contemplator.operations.rewrite import rewrite
from contemplator.storage.backend import Backend
from contemplator.workspace.repository import locate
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


@dataclass
class Clearance:
    """The deletion of whole projects. `topic_folders` are files in the user's repositories, which stay."""

    sessions: list[str] = field(default_factory=list)
    projects: list[str] = field(default_factory=list)
    forks: list[str] = field(default_factory=list)
    pi_files: list[str] = field(default_factory=list)
    topic_folders: list[str] = field(default_factory=list)
    remaining: list[str] = field(default_factory=list)


def delete(backend: Backend, session_id: str, *, keep_forks: bool = False) -> Deletion:
    """The stream goes after the copies of it, so that a repeat finishes a deletion that was interrupted."""
    log, report = backend.log, Deletion(session_id)
    _erase_from_projects(log, session_id, report)
    _delete_session(log, [] if keep_forks else forks(log, session_id), report)
    report.remaining += _purge(backend)
    return report


def clear(
    backend: Backend,
    projects: Sequence[str],
    sessions: Sequence[str],
    *,
    roots: Sequence[Path] = (),
    keep_forks: bool = False,
) -> Clearance:
    """Delete projects, and the sessions that belong to them. A project may begin again; a session may not."""
    log, report = backend.log, Clearance(list(sessions), list(projects))
    doomed, openings = set(sessions), _openings(log)
    children = _children(openings)
    for name in sessions:
        one = Deletion(name)
        others = [] if keep_forks else [fork for fork in _descendants(children, name) if fork not in doomed]
        _delete_session(log, others, one)
        report.forks += [fork for fork in one.forks if fork not in report.forks]
        report.pi_files += one.pi_files
        report.remaining += one.remaining
    for stream in (f"project:{name}" for name in projects):
        report.remaining += out_of_reach(log, stream)
        log.delete(stream)
        _remove_files(log, stream, report)
        log.readmit(stream)
    places = {opened.cwd for name, opened in openings.items() if name in doomed and opened.cwd}
    folders = {root / ".pi" / "memory" for root in (*roots, *(locate(cwd).root for cwd in places))}
    report.topic_folders = sorted(str(folder) for folder in folders if os.path.isdir(folder))
    report.remaining += _purge(backend)
    return report


def sessions_of(backend: Backend, project_id: str) -> list[str]:
    """The sessions that began in a project, or in one that was linked into it. Private ones count."""
    identities = Identities(backend)
    return [
        name for name, opened in _openings(backend.log).items() if identities.of_session(opened) == project_id
    ]


def forks(log: Log, session_id: str) -> list[str]:
    """The ids of a session's forks, and of theirs."""
    return _descendants(_children(_openings(log)), session_id)


def _openings(log: Log) -> dict[str, SessionOpened]:
    """Each session's first event. One whose archive is out of reach is asked for."""
    found = {}
    for name in log.streams("session"):
        with suppress(UnreadableEvent):
            try:
                found[name] = opening(log.peek(f"session:{name}", 1).events)
            except ArchiveMissing:
                found[name] = opening(log.read(f"session:{name}", count=1).events)
    return found


def _children(openings: Mapping[str, SessionOpened]) -> dict[str, list[str]]:
    children = defaultdict(list)
    for name, opened in openings.items():
        children[opened.parent].append(name)
    return children


def _descendants(children: Mapping[str, list[str]], session_id: str) -> list[str]:
    family = [session_id]
    for name in family:
        family += [child for child in children.get(name, ()) if child not in family]
    return family[1:]


def _delete_session(log: Log, its_forks: list[str], report: Deletion) -> None:
    stream = f"session:{report.session}"
    try:
        events = log.whole(stream).events
    except ArchiveMissing:
        events = []
    report.remaining += out_of_reach(log, stream)
    report.pi_files = [file for file in [opening(events).file] if os.path.isfile(file)]
    if its_forks:
        _erase_from_forks(log, events, its_forks, report)
    log.delete(stream)
    _remove_files(log, stream, report)


def _purge(backend: Backend) -> list[str]:
    """Clear the files that keep what was once stored. Returns where a copy may be left."""
    home = backend.settings.home
    remaining = persistence.purge(backend.store) + drop_embeddings(home) + backend.projections.purge()
    for path in damaged_copies(home):
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            remaining.append(f"cannot delete {path}: {error.strerror}")
    return remaining


def _erase_from_projects(log: Log, session_id: str, report: Deletion) -> None:
    for stream in (f"project:{name}" for name in log.streams("project")):
        with suppress(UnreadableEvent):
            if erase_notes(log, stream, session_id):
                _remove_files(log, stream, report)


def _erase_from_forks(log: Log, events: list[bytes], names: list[str], report: Deletion) -> None:
    """A fork keeps its shape and its own entries. Those that it copied, and their memory, lose their words."""
    originals = {_identity(event) for event in _readable(events) if isinstance(event, EntryRecorded)}
    for name in names:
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


def _remove_files(log: Log, stream: str, report: Deletion | Clearance) -> None:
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
