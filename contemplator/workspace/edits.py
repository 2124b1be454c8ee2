"""Turns the differences between the topic files and what they last held into events."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from contemplator.core.project import guards, marks, notes
from contemplator.core.project.ledger import ProjectLedger
from contemplator.core.project.notes import Note, key_of, likeness
from contemplator.workspace import topics
from contemplator.workspace.folder import File
from contemplator.workspace.history import History
from contemplator.workspace.seen import Seen, SeenLine
from contemplator.workspace.topics import Item
from contemplator_events.ids import fingerprint
from contemplator_events.types import project as ev
from contemplator_events.types.records import Event

LIKE_AN_EDIT = 0.4  # the share of their words that a line and its rewording have in common
MAX_LINES_COMPARED = 20  # with each new line, so that the time stays linear

_UNMARKED = SeenLine("", False, False, "")


def seen_line(item: Item) -> SeenLine:
    trigger = fingerprint(marks.spelled(item.marks.trigger)) if item.marks.trigger else ""
    return SeenLine(fingerprint(item.category, item.text), item.marks.pinned, item.marks.enforced, trigger)


@dataclass(frozen=True)
class Line:
    """An item, with its file and what it was at the last sync. It is `typed` if this checkout's user wrote it."""

    item: Item
    file: File
    before: SeenLine | None
    typed: bool


class TopicEdits:
    """What has happened to the topic files. Append `to_notes`, and then `to_marks`."""

    def __init__(
        self, ledger: ProjectLedger, files: list[File], seen: Seen, history: History, same_branch: bool
    ) -> None:
        self._ledger, self._files, self._seen, self._history = ledger, files, seen, history
        self._same_branch = same_branch
        self._known = {
            key_of(note.record.text): note for note in (*ledger.notes.values(), *ledger.active.values())
        }
        self._before = {file.name: self._last_lines(file) for file in files}
        before = {key: line for lines in self._before.values() for key, line in lines.items()}
        self.lines: dict[str, Line] = {}
        """By key. A line that only a merge has kept is left out."""
        for file in files:
            self._read(file, before)
        self.stale = {file.name for file in files if self._is_stale(file)}
        """The files that an editor saved from a copy which is older than the last dream."""

    def to_notes(self, now: int) -> Iterator[Event]:
        """Notes that were added, reworded, deleted or brought back."""
        deleted = {note.id: note for note in self._deleted()}
        gone = set(deleted)
        for key, line in self.lines.items():
            note, item = self._known.get(key), line.item
            if note and note.state == "active":
                if line.typed and (note.record.category, note.record.text) != (item.category, item.text):
                    yield _stored(line, now, note)
            elif key in self._ledger.forgotten or (note and not self._is_brought_back(line, note, gone)):
                continue  # it was erased with a deleted session, or this is an old copy
            elif line.typed and (reworded := _most_alike(item, deleted)):
                yield _stored(line, now, deleted.pop(reworded.id))
            elif note:
                yield ev.NoteRestored(id=note.id)
            else:
                yield _stored(line, now, None)
        yield from (ev.NoteForgotten(id=note_id) for note_id in deleted)

    def to_marks(self) -> Iterator[Event]:
        """Pins and triggers that were added, changed or removed."""
        for line in self.lines.values():
            now = seen_line(line.item)
            if now != line.before and (note := self._ledger.active.get(notes.wording(line.item.text))):
                yield from self._marked(note, line, now)

    def _marked(self, note: Note, line: Line, now: SeenLine) -> Iterator[Event]:
        # What another branch lacks has not been removed.
        before = line.before if line.typed or self._same_branch else None
        was, given, ours = before or _UNMARKED, line.item.marks, guards.marks_of(self._ledger, note)
        pinned = given.pinned if given.pinned != was.pinned else note.pinned
        enforced = given.enforced if given.enforced != was.enforced else note.enforced
        if (pinned, enforced) != (note.pinned, note.enforced):
            yield ev.NoteMarked(id=note.id, pinned=pinned, enforced=enforced)
        has_changed = now.trigger != was.trigger or (was.enforced and not now.enforced)
        is_usable = not (given.trigger and marks.fault(given.trigger))
        if (
            has_changed
            and is_usable
            and given.trigger != ours.trigger
            and (before or line.typed or not ours.trigger)
        ):
            yield ev.NoteGuarded(id=note.id, trigger=given.trigger, by="user" if line.typed else "repository")

    def _last_lines(self, file: File) -> dict[str, SeenLine]:
        """From the last sync, or else from the stamp that the first release left in the file."""
        if self._seen.signature:
            return self._seen.lines.get(file.name, {})
        stamped = ((self._ledger.notes.get(mark[:12]), mark[12:]) for mark in file.stamp)
        return {
            key_of(note.record.text): SeenLine(
                fingerprint(note.record.category, note.record.text), "p" in flags, "e" in flags, ""
            )
            for note, flags in stamped
            if note
        }

    def _read(self, file: File, before: dict[str, SeenLine]) -> None:
        if not (items := topics.parse(file)[0]):
            return
        history = self._history
        staged = history.staged(file.name)
        in_git = {seen_line(item) for item in topics.parse(staged)[0]} if staged else set()
        # Files that were there before we first looked may have come in an archive.
        is_watched = bool(self._seen.signature or self._before[file.name] or history.head) and history.answers
        for item in items:
            line, change = seen_line(item), history.changes.get(item.key)
            is_changed = line != before.get(item.key)
            if line in in_git and change and change.removed and (change.is_new or is_changed):
                continue
            is_ours = bool(change and change.made_here and change.is_new) if line in in_git else is_watched
            if is_changed or item.key not in self.lines:  # a merge can leave the old form beside the new one
                self.lines[item.key] = Line(item, file, before.get(item.key), is_changed and is_ours)

    def _is_stale(self, file: File) -> bool:
        """It lacks all that dreams have added, and has a new line that rewords none of that."""
        dreamt = self._seen.dreamt.get(file.name, [])
        if not dreamt or any(key in self.lines for key in dreamt):
            return False
        missing = {key: self._known[key] for key in dreamt if key in self._known}
        typed = (line for line in self.lines.values() if line.typed and line.file is file and not line.before)
        return any(not _most_alike(line.item, missing) for line in typed)

    def _deleted(self) -> Iterator[Note]:
        """The active notes whose lines were removed by hand or by a commit, in the files' order."""
        absent = {
            key: note for key, note in self._known.items() if note.state == "active" and key not in self.lines
        }
        for file in self._files:
            spared = self._seen.dreamt[file.name] if file.name in self.stale else ()
            missing = [key for key in self._before[file.name] if key in absent and key not in spared]
            if missing and file.data is not None and self._was_edited_here(file.name):
                yield from map(absent.pop, missing)
        was_here = {key for lines in self._before.values() for key in lines}
        for key, note in absent.items():
            change = self._history.changes.get(key)
            if (
                change
                and change.removed
                and change.is_new
                and (key in was_here or change.at > note.record.at)
            ):
                yield note

    def _was_edited_here(self, name: str) -> bool:
        history = self._history
        return history.was_saved_by_hand(name) or (self._same_branch and history.was_committed_here(name))

    def _is_brought_back(self, line: Line, note: Note, deleted: set[str]) -> bool:
        """Whether the line of a note that is gone was put back on purpose: typed, restored or reverted."""
        if line.before or line.file.name in self.stale or not self._seen.signature:
            return False
        has_heir = any(heir.id not in deleted for heir in self._ledger.heirs(note.id))
        return (line.typed or self._same_branch) and not has_heir


def _most_alike(item: Item, candidates: dict[str, Note]) -> Note | None:
    scored = [
        (likeness(note.record.text, item.text), note)
        for note in islice(candidates.values(), MAX_LINES_COMPARED)
    ]
    score, note = max(scored, key=lambda pair: pair[0], default=(0.0, None))
    return note if score >= LIKE_AN_EDIT else None


def _stored(line: Line, now: int, old: Note | None) -> ev.NoteStored:
    item = line.item
    fields: dict[str, Any] = {"replaces": (old.id,), "trigger": old.record.trigger} if old else {}
    # The first release marked no basis, so a line of its files may hold a tool's words.
    may_be_dreamt = line.file.stamp and not line.typed and item.category not in notes.ONLY_FROM_THE_USER
    fields["basis"] = item.marks.basis or ("agent" if may_be_dreamt else "user")
    by: ev.Author = "file" if line.typed else "repository"
    return ev.NoteStored(note=notes.record(item.category, item.text, now, by, **fields))
