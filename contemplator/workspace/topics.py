"""Topic files: a title, then `- [category] text` lines. Everything else in them is kept as it is."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import PurePosixPath

from markdown_it import MarkdownIt

from contemplator.core.project import guards, marks, notes
from contemplator.core.project.ledger import ProjectLedger
from contemplator.core.project.marks import Marks
from contemplator.core.project.notes import Note, wording
from contemplator.core.text.clean import clean
from contemplator.core.text.lines import one_line
from contemplator.workspace.folder import File
from contemplator_events.types import project as ev

FOLDER = "memory/topics"
STEMS: dict[ev.Category, str] = {
    "preference": "preferences", "lesson": "lessons", "pattern": "patterns", "decision": "decisions",
    "done": "completions", "mistake": "mistakes", "fact": "facts",
    "persona": "persona", "episode": "episodes", "instruction": "instructions",
}  # fmt: skip
CATEGORIES = {
    name: category for category, stem in STEMS.items() for name in (category, stem, stem.rstrip("s"))
}
NO_TRIGGER = (
    "is marked as enforced but has no trigger, so nothing fires: add one, such as *(warn command `pip`)*"
)
STALE = (
    "was saved without the notes of the last dream, so they were put back: delete them again to remove them"
)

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
    marks: Marks
    key: str


def parse(file: File) -> tuple[list[Item], list[str]]:
    """The entries, and a report of each line that looks like one but cannot be read."""
    return _parse(file.name, file.text)


def keys_in(text: str) -> list[str]:
    """The keys of the entries in a part of some topic file."""
    return [item.key for item in _parse.__wrapped__("facts.md", text)[0]] if text else []


@lru_cache(32)
def _parse(name: str, content: str) -> tuple[list[Item], list[str]]:
    lines, items, problems = content.split("\n"), [], []
    default = CATEGORIES.get(PurePosixPath(name).stem.lower())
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
            and not _BULLET.fullmatch(lines[stop] + " ")  # an empty one may have lost its space
        ):
            stop += 1  # a wrapped line
        body = " ".join([bullet[2] if bullet else stripped, *lines[number + 1 : stop]])
        text, given = marks.split(clean(body[named.end() if named else 0 :]))
        text, place = marks.split(one_line(text))[0], f".pi/{name}, line {number + 1},"
        if category and 0 < len(text) <= notes.MAX_CHARACTERS and (named or text.strip("-* ")):
            items.append(
                Item(number, stop, bullet[1] if bullet else "", category, text, given, notes.key_of(text))
            )
            if cause := marks.fault(given.trigger) if given.trigger else _misspelt_trigger(text):
                problems.append(f"{place} has a trigger that does not fire: {cause}")
        elif not category or text.strip("-* "):
            cause = "it is too long" if category else "it has no category that is known"
            problems.append(f"{place} is kept but not used: {cause}")
    return items, problems


def rewritten(ledger: ProjectLedger, files: list[File]) -> Iterator[tuple[File, str]]:
    """The files that differ from the ledger, each with its new text. `files` has one for every category."""
    placed = {wording(item.text) for file in files for item in parse(file)[0]}
    unplaced: defaultdict[str, list[Note]] = defaultdict(list)
    for words, note in sorted(ledger.active.items()):
        if words not in placed and not note.is_shipped:
            unplaced[note.record.category].append(note)
    for file in files:
        stem = PurePosixPath(file.name).stem.lower()
        text = _rewritten(ledger, file, stem, unplaced.pop(CATEGORIES.get(stem, ""), []))
        if file.erased or text.strip() not in (file.text.strip(), "" if file.text.strip() else _title(stem)):
            yield file, text


def _rewritten(ledger: ProjectLedger, file: File, stem: str, new: list[Note]) -> str:
    """The text with the least change. Sorted entries stay sorted, so that the same notes give the same bytes."""
    items = parse(file)[0]
    lines = (file.text.rstrip() or _title(stem)).split("\n")
    order = [wording(item.text) for item in items]
    is_sorted = order == sorted(order)
    added: defaultdict[int, list[str]] = defaultdict(list)  # by the number of the item that they go before
    for note in new:
        number = bisect(order, wording(note.record.text)) if is_sorted else len(items)
        added[number].append(
            _line("- ", note.record.category, note.record.text, guards.marks_of(ledger, note))
        )
    if not items:
        return "\n".join([*lines, "", *added[0]]).rstrip()
    lines[items[-1].stop : items[-1].stop] = added[len(items)]
    for number, item in reversed(list(enumerate(items))):
        lines[item.start : item.stop] = [*added[number], *_kept(ledger, item, lines[item.start : item.stop])]
    return "\n".join(lines)


def _kept(ledger: ProjectLedger, item: Item, lines: list[str]) -> list[str]:
    """What becomes of an item's lines: they go with its note, and change only if its pin or its guard has."""
    if not (note := ledger.active.get(wording(item.text))):
        return []
    ours, given = guards.marks_of(ledger, note), item.marks
    is_faulty = given.trigger and marks.fault(given.trigger)  # it stays for its author to mend
    wanted = replace(
        ours, basis=given.basis, anchor=given.anchor, trigger=given.trigger if is_faulty else ours.trigger
    )
    return lines if wanted == given else [_line(item.bullet, item.category, item.text, wanted)]


def _misspelt_trigger(text: str) -> str:
    is_meant = re.search(r"\*\((warn|block)\b", text, re.IGNORECASE)
    return "end the line as in *(block command `push -f`)*" if is_meant else ""


def _title(stem: str) -> str:
    return f"# {stem.capitalize()}"


def _line(bullet: str, category: str, text: str, given: Marks) -> str:
    return f"{bullet}[{category}] {text} {given}".rstrip()


def _hidden(lines: list[str]) -> set[int]:
    """The lines of code blocks and comments. One that is never closed hides nothing, or it would hide our lines."""
    hidden: set[int] = set()
    text = "\n".join(lines).replace("\r", " ")
    for token in _MARKDOWN.parse(text) if re.search("```|~~~|<!--", text) else ():
        is_block = token.type == "fence" or token.content.lstrip().startswith("<!--")
        if not is_block or not token.map or (token.type == "fence" and token.map[1] - token.map[0] == 1):
            continue  # a fence's first line does not close it
        if (token.markup or "-->") in lines[token.map[1] - 1]:
            hidden.update(range(*token.map))
    return hidden
