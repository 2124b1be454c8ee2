"""The files of scenes, of the doctrine and of skills."""

import json
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from contemplator.core.project.ledger import ProjectLedger
from contemplator.core.project.promotions import applied
from contemplator.core.text.clean import clean
from contemplator.core.text.lines import printable
from contemplator.workspace.folder import File, Folder
from contemplator.workspace.history import History
from contemplator.workspace.seen import Seen
from contemplator_events.ids import fingerprint
from contemplator_events.types.project import Author, NoteForgotten, NoteRestored, PageEdited, PageRecord
from contemplator_events.types.records import Event

SCENES = "memory/scenes"
DOCTRINE = "memory/doctrine.md"
MAX_CHARACTERS = 16_000

_BYLINE = re.compile(r"^<!-- Written by the dreamer\. Basis: (user|tool|agent)\. -->$", re.MULTILINE)


def slug(name: str) -> str:
    """A name that a model wrote, as one harmless part of a path."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:48].strip("-") or fingerprint(name, length=8)


def record(kind: Any, name: str, title: str, text: str, at: int, by: Any, **fields: Any) -> PageRecord:
    title, text = (
        " ".join(printable(clean(title)).split())[:300],
        printable(clean(text)).strip()[:MAX_CHARACTERS],
    )
    text = text.replace("<!--", "&lt;!--")  # or it could pass for a comment of ours
    page_id = fingerprint(kind, name, title, text, *fields.get("cites", ()))
    return PageRecord(id=page_id, kind=kind, name=name, title=title, text=text, at=at, by=by, **fields)


def edits(
    ledger: ProjectLedger, files: list[File], seen: Seen, history: History, same_branch: bool, now: int
) -> Iterator[Event]:
    """Pages that were written, changed, emptied or put back, and those that came with the repository."""
    known = _by_content(ledger)
    for file in (file for file in files if file.data is not None):
        read = _read(file, now, "file")
        current, page = ledger.pages.get((read.kind, read.name)), known.get(_content(read))
        is_changed = seen.pages.get(file.name) != fingerprint(file.text)
        is_stamped_by_us = bool(file.stamp) and file.stamp[0] in ledger.all_pages
        is_watched = bool(seen.signature) or is_stamped_by_us
        if page:
            is_put_back = is_changed and same_branch and bool(seen.signature) and page is not current
            if is_put_back and (page.id in ledger.forgotten or (page.is_user_written and page.by == "file")):
                yield NoteRestored(id=page.id)
        elif not read.text:
            if current and is_changed and is_watched:
                yield NoteForgotten(id=current.id)
        elif _is_erased(ledger, file, seen, is_changed):
            continue
        elif is_changed and (is_watched or history.head) and _was_typed(file, history):
            yield PageEdited(
                page=_read(file, now, "file", basis="user", cites=current.cites if current else ())
            )
        else:
            yield PageEdited(page=_read(file, now, "repository", basis=_basis(file)))


def shipped(ledger: ProjectLedger, files: list[File]) -> list[str]:
    """The ids of the repository's pages that these files hold."""
    known = _by_content(ledger)
    pages = (known.get(_content(_read(file, 0, "file"))) for file in files)
    return [page.id for page in pages if page and page.by == "repository"]


def write(ledger: ProjectLedger, folder: Folder, files: list[File], seen: Seen) -> None:
    """Write the standing pages, and remove the others. `files` are those that `edits` has seen."""
    standing = {
        _name(page): page for page in ledger.pages.values() if page.kind != "skill" and ledger.stands(page)
    }
    known, given = _by_content(ledger), {file.name: file for file in files}
    for name in given.keys() | standing.keys():
        if name not in given and folder.hash(name):
            continue  # it cannot be read, or has only just appeared
        file, page = given.get(name) or File(name, None), standing.get(name)
        held = known.get(_content(_read(file, 0, "file")))
        if held and held.by == "repository" and ledger.stands(held):
            # Only a new dream takes its place, and never the place of what a person wrote.
            is_kept = (
                not page or seen.written.get(name) == page.id or not (_BYLINE.search(file.text) or file.stamp)
            )
            if is_kept:
                continue
        if not page:
            folder.remove(file)
            seen.pages.pop(name, None)
            continue
        text = _text(page)
        if held and _content(held) == _content(page):  # a person's own layout stays
            text = file.text if page.by == "dreamer" else _BYLINE.sub("", file.text)
        if file.erased or text != file.text:
            folder.write(file, text)
            seen.pages[name] = fingerprint(f"{text.rstrip()}\n")
        seen.written[name] = page.id


def write_skills(ledger: ProjectLedger, folder: Folder, seen: Seen) -> None:
    """Write the approved skills to `.pi/skills/`. Leave alone any that a person has edited or deleted."""
    approved = {note.id for note in applied(ledger, "skill")}
    wanted = {
        _name(page): page
        for page in ledger.pages.values()
        if page.kind == "skill" and page.cites[0] in approved
    }
    ours = {(_name(page), _text(page).strip()) for page in ledger.all_pages.values() if page.kind == "skill"}
    written = {name for name in seen.written if name.startswith("skills/")}
    for name in {name for name, _ in ours} | written:
        file, page = folder.read(name), wanted.get(name)
        is_untouched = (name, file.text.strip()) in ours or seen.pages.get(name) == fingerprint(file.text)
        if page and (name not in written if file.data is None else is_untouched):
            if file.erased or file.text.strip() != _text(page).strip():
                folder.write(file, _text(page))
            seen.written[name], seen.pages[name] = page.id, fingerprint(f"{_text(page).rstrip()}\n")
        elif not page and is_untouched:
            folder.remove(file)
            seen.written.pop(name, None)


def _read(file: File, now: int, by: Author, **fields: Any) -> PageRecord:
    text = _BYLINE.sub("", file.text)
    heading = re.match(r"\s*#+ *(.*)", text)
    body = text[heading.end() :] if heading else text
    if file.name == DOCTRINE:
        return record("doctrine", "doctrine", "", body, now, by, **fields)
    name = clean(PurePosixPath(file.name).stem)
    return record("scene", name, heading[1] if heading else "", body, now, by, **fields)


def _basis(file: File) -> str:
    if byline := _BYLINE.search(file.text):
        return byline[1]
    return "agent" if _is_as_first_stamped(file) else "user"


def _is_as_first_stamped(file: File) -> bool:
    """Whether it is a file of the first release's that nobody has edited."""
    return file.stamp[1:] == (fingerprint(file.text.strip()),)


def _is_erased(ledger: ProjectLedger, file: File, seen: Seen, is_changed: bool) -> bool:
    """Whether an unknown text is just a page of ours, whose words have since been erased from the log."""
    if _is_as_first_stamped(file) and file.stamp[0] in ledger.all_pages:
        return True
    return not is_changed and seen.written.get(file.name) in ledger.all_pages


def _was_typed(file: File, history: History) -> bool:
    staged = history.staged(file.name)
    if staged and staged.text == file.text:
        return history.was_committed_here(file.name) and not _BYLINE.search(file.text)
    return history.answers


def _by_content(ledger: ProjectLedger) -> dict[tuple[str, ...], PageRecord]:
    return {_content(page): page for page in (*ledger.all_pages.values(), *ledger.pages.values())}


def _content(page: PageRecord) -> tuple[str, ...]:
    return page.kind, page.name, page.title or page.name.capitalize(), page.text


def _name(page: PageRecord) -> str:
    is_a_files = page.by != "dreamer" and re.fullmatch(r"[^/\\.\0][^/\\\0]*", page.name)
    name = page.name if is_a_files else slug(page.name)
    return {"doctrine": DOCTRINE, "scene": f"{SCENES}/{name}.md", "skill": f"skills/{name}/SKILL.md"}[
        page.kind
    ]


def _text(page: PageRecord) -> str:
    if page.kind == "skill":
        return f"---\nname: {page.name}\ndescription: {json.dumps(page.title)}\n---\n\n{page.text}"
    byline = "" if page.is_user_written else f"\n\n<!-- Written by the dreamer. Basis: {page.basis}. -->"
    return f"# {page.title or page.name.capitalize()}\n\n{page.text}{byline}"
