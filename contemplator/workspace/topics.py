"""Topic files: a title, then `- [category] text` lines. Everything else in them is kept as it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from markdown_it import MarkdownIt

from contemplator.core.project import notes
from contemplator.core.project.ledger import ProjectLedger
from contemplator.core.project.notes import Note, likeness, wording
from contemplator.core.project.promotions import applied
from contemplator.core.text.clean import clean
from contemplator.core.text.lines import one_line
from contemplator.workspace.folder import File
from contemplator_events.ids import fingerprint
from contemplator_events.types import project as ev
from contemplator_events.types.records import Event

FOLDER = "memory/topics"
STEMS: dict[ev.Category, str] = {
    "preference": "preferences", "lesson": "lessons", "pattern": "patterns", "decision": "decisions",
    "done": "completions", "mistake": "mistakes", "fact": "facts",
    "persona": "persona", "episode": "episodes", "instruction": "instructions",
}  # fmt: skip
CATEGORIES = {
    name: category for category, stem in STEMS.items() for name in (category, stem, stem.rstrip("s"))
}
LIKE_AN_EDIT = 0.4

_MARKDOWN = MarkdownIt().disable("inline")
_BULLET = re.compile(r"(\s*(?:[-*+•–]|\d{1,4}[.)])(?:\s+|(?=\[)))(.*)")  # noqa: RUF001
_CATEGORY = re.compile(r"[*_`]{0,2}\[\s*(\w[\w -]{0,30}?)\s*\](?!\()[*_`]{0,2}:?\s*")


@dataclass(frozen=True)
class Item:
    """One entry of a topic file. It takes the lines from `start` up to `stop`."""

    start: int
    stop: int
    bullet: str
    category: ev.Category
    text: str
    pinned: bool
    enforced: bool
    anchor: str


def parse(file: File) -> tuple[list[Item], list[str]]:
    """The entries, and a report of each line that looks like one but cannot be read."""
    lines, items, problems = file.text.split("\n"), [], []
    default = CATEGORIES.get(PurePosixPath(file.name).stem.lower())
    hidden = _hidden(lines)
    for number, line in enumerate(lines):
        if number in hidden:
            continue
        stripped = line.strip()
        bullet = _BULLET.fullmatch(line)
        named = _CATEGORY.match(bullet[2] if bullet else stripped)
        category = CATEGORIES.get(named[1].lower()) if named else default
        if not bullet and not (named and category):
            continue
        stop = number + 1
        while (
            stop < len(lines)
            and re.match(r"\s{2,}[^\s<\[`]", lines[stop])
            and not _BULLET.fullmatch(lines[stop])
        ):
            stop += 1  # a wrapped line
        body = " ".join([bullet[2] if bullet else stripped, *lines[number + 1 : stop]])
        text, marks = notes.unmarked(one_line(clean(body[named.end() if named else 0 :])))
        if category and 0 < len(text) <= notes.MAX_CHARACTERS and (named or text.strip("-* ")):
            anchor = next((mark for mark in marks if mark[0] == "{"), "")
            flags = "pinned" in marks, "enforced" in marks
            items.append(Item(number, stop, bullet[1] if bullet else "", category, text, *flags, anchor))
        elif not category or text.strip("-* "):
            cause = "it is too long" if category else "it has no category that is known"
            problems.append(f".pi/{file.name}, line {number + 1}, is kept but not used: {cause}")
    return items, problems


def edits(ledger: ProjectLedger, files: list[File], now: int) -> Iterator[Event]:
    """What people have done to the files since we wrote them. The caller applies each event before the next."""
    stamped = {mark[:12]: mark[12:] for file in files for mark in file.stamp if mark[:12] in ledger.notes}
    written = {wording(ledger.notes[note_id].record.text): ledger.notes[note_id] for note_id in stamped}
    items = {wording(item.text): item for file in files for item in parse(file)[0]}
    unknown = (file for file in files if any(mark[:12] not in ledger.notes for mark in file.stamp))
    foreign = {item for file in unknown for item in parse(file)[0]}
    missing = [note for words, note in written.items() if words not in items and note.state != "forgotten"]
    gone = {wording(note.record.text) for note in ledger.notes.values() if note.state != "active"}
    for words, item in items.items():
        before = written.get(words)
        if fingerprint(words) in ledger.forgotten and words not in ledger.active:
            continue  # its note was erased with a deleted session
        if before and before.state != "active":
            if _flags(item) in ("", stamped[before.id]) or before.state == "forgotten":
                continue  # an old copy
            before = None  # it was pinned while the dreamer was rewording it
        elif not before and words in gone and words not in ledger.active and not _was_typed(files, item):
            continue
        if before and (before.record.category, before.record.text) != (item.category, item.text):
            yield _stored(item, now, before)
        elif not before and words not in ledger.active:
            edited = max(missing, key=lambda note: likeness(note.record.text, item.text), default=None)
            if edited and likeness(edited.record.text, item.text) >= LIKE_AN_EDIT:
                missing.remove(edited)
            else:
                edited = None
            yield _stored(item, now, edited, dreamt_elsewhere=item in foreign)
        note = ledger.active[words]
        was = stamped.get(note.id, "")
        pinned = item.pinned if item.pinned != ("p" in was) else note.pinned
        enforced = item.enforced if item.enforced != ("e" in was) else note.enforced
        if "e" in was and not item.enforced and note in applied(ledger, "enforcement"):
            yield ev.PromotionDecided(note=note.id, destination="enforcement", status="rejected")
        if (pinned, enforced) != (note.pinned, note.enforced):
            yield ev.NoteMarked(id=note.id, pinned=pinned, enforced=enforced)
    for note in missing:
        yield ev.NoteForgotten(id=note.id)


def rewritten(ledger: ProjectLedger, files: list[File]) -> Iterator[tuple[File, str, list[str]]]:
    """Each file's text and stamp, with the least change. `files` has one for every category, be it missing."""
    enforcing = {note.id for note in applied(ledger, "enforcement")}
    parsed = {file.name: parse(file)[0] for file in files}
    placed = {wording(item.text) for items in parsed.values() for item in items}
    for file in files:
        category = CATEGORIES.get(stem := PurePosixPath(file.name).stem.lower())
        lines = (file.text.rstrip() or f"# {stem.capitalize()}").split("\n")
        items = parsed[file.name]
        stamp: list[str] = []
        new = [
            note
            for words, note in ledger.active.items()
            if note.record.category == category and words not in placed
        ]
        placed.update(wording(note.record.text) for note in new)
        end = items[-1].stop if items else len(lines)
        added = [_line(note, "- ", "", note.id in enforcing) for note in new]
        lines[end:end] = ["", *added] if new and not items else added
        for item in reversed(items):
            note = ledger.active.get(wording(item.text))
            if not note:
                del lines[item.start : item.stop]
                continue
            if _flags(item) != (flags := _letters(note.pinned, note.enforced or note.id in enforcing)):
                lines[item.start : item.stop] = [_line(note, item.bullet, item.anchor, note.id in enforcing)]
            stamp.insert(0, note.id + flags)
        stamp += [note.id + _letters(note.pinned, note.enforced or note.id in enforcing) for note in new]
        if stamp or file.stamp or items:
            yield file, "\n".join(lines), stamp


def _hidden(lines: list[str]) -> set[int]:
    """The lines of code blocks and comments. One that is never closed hides nothing, or it would hide our lines."""
    hidden: set[int] = set()
    for token in _MARKDOWN.parse("\n".join(lines).replace("\r", " ")):
        is_block = token.type == "fence" or token.content.lstrip().startswith("<!--")
        if is_block and token.map and (token.markup or "-->") in lines[token.map[1] - 1]:
            hidden.update(range(*token.map))
    return hidden


def _was_typed(files: list[File], item: Item) -> bool:
    """A line that is new in a file of ours was typed by a person. In an unstamped file it may just be old."""
    return any(file.data and b"contemplator:" in file.data and item in parse(file)[0] for file in files)


def _stored(item: Item, now: int, old: Note | None, dreamt_elsewhere: bool = False) -> ev.NoteStored:
    """A file that another log's dreamer wrote to may hold a tool's words, so its lines are not the user's."""
    fields: dict[str, Any] = {"replaces": (old.id,), "trigger": old.record.trigger} if old else {}
    if dreamt_elsewhere and item.category not in notes.ONLY_FROM_THE_USER:
        fields["basis"] = "agent"
    return ev.NoteStored(note=notes.record(item.category, item.text, now, "file", **fields))


def _flags(item: Item) -> str:
    return _letters(item.pinned, item.enforced)


def _letters(pinned: bool, enforced: bool) -> str:
    return ("p" if pinned else "") + ("e" if enforced else "")


def _line(note: Note, bullet: str, anchor: str, enforcing: bool) -> str:
    marks = [
        "*(pinned)*" if note.pinned else "",
        "*(enforced)*" if note.enforced or enforcing else "",
        anchor,
    ]
    return " ".join([f"{bullet}[{note.record.category}] {note.record.text}", *filter(None, marks)])
