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
from contemplator_events.ids import fingerprint
from contemplator_events.types.project import NoteForgotten, PageEdited, PageRecord
from contemplator_events.types.records import Event

SCENES = "memory/scenes"
DOCTRINE = "memory/doctrine.md"
MAX_CHARACTERS = 16_000


def slug(name: str) -> str:
    """A name that a model wrote, as one harmless part of a path."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:48].strip("-") or fingerprint(name, length=8)


def record(kind: Any, name: str, title: str, text: str, at: int, by: Any, **fields: Any) -> PageRecord:
    title, text = (
        " ".join(printable(clean(title)).split())[:300],
        printable(clean(text)).strip()[:MAX_CHARACTERS],
    )
    text = text.replace("<!--", "&lt;!--")  # or it could pass for a stamp
    page_id = fingerprint(kind, name, title, text, *fields.get("cites", ()))
    return PageRecord(id=page_id, kind=kind, name=name, title=title, text=text, at=at, by=by, **fields)


def edits(ledger: ProjectLedger, files: list[File], now: int) -> Iterator[Event]:
    for file in files:
        known = bool(file.stamp) and file.stamp[0] in ledger.all_pages
        if file.data is None or (known and _is_untouched(file)):
            continue
        kind, name = (
            ("doctrine", "doctrine") if file.name == DOCTRINE else ("scene", PurePosixPath(file.name).stem)
        )
        heading = re.match(r"\s*#+ *(.*)", file.text)
        body = file.text[heading.end() if heading else 0 :]
        before = ledger.all_pages[file.stamp[0]] if known else None
        if body.strip():
            title = heading[1] if heading and kind == "scene" else ""
            cites = before.cites if before else ()
            # An untouched file that this log does not know was written by a dreamer elsewhere.
            basis = "agent" if _is_untouched(file) else "user"
            page = record(kind, clean(name), title, body, now, "file", basis=basis, cites=cites)
            current = ledger.pages.get((kind, page.name))
            if page.id not in ledger.forgotten and (not current or current.id != page.id):
                yield PageEdited(page=page)
        elif before and before.id not in ledger.forgotten:
            yield NoteForgotten(id=before.id)


def write(ledger: ProjectLedger, folder: Folder, files: list[File]) -> None:
    """`files` are those that `edits` has seen. A person's own words stay exactly as they wrote them."""
    standing = {
        _name(page): page for page in ledger.pages.values() if page.kind != "skill" and ledger.stands(page)
    }
    seen = {file.name: file for file in files}
    for name in seen.keys() | standing.keys():
        file, page = seen.get(name) or folder.read(name), standing.get(name)
        if file.data is not None and name not in seen:
            continue  # it has only just appeared
        if page:
            is_current = file.data is not None and (file.stamp[:1] == (page.id,) or not _is_untouched(file))
            heading = f"# {page.title or page.name.capitalize()}\n\n"
            _write(folder, file, page, file.text if is_current and page.by == "file" else heading + page.text)
        elif file.stamp and (_is_untouched(file) or not file.text.strip()):
            folder.remove(file)


def write_skills(ledger: ProjectLedger, folder: Folder) -> None:
    """Write the approved skills to `.pi/skills/`. Leave alone any that a person has edited or deleted."""
    approved = {note.id for note in applied(ledger, "skill")}
    wanted = {
        _name(page): page
        for page in ledger.pages.values()
        if page.kind == "skill" and page.cites[0] in approved
    }
    for name in wanted.keys() | {
        name for name in folder.written if re.fullmatch(r"skills/[a-z0-9-]+/SKILL\.md", name)
    }:
        file, page = folder.read(name), wanted.get(name)
        if not (name not in folder.written if file.data is None else _is_untouched(file)):
            continue
        if page:
            _write(
                folder,
                file,
                page,
                f"---\nname: {page.name}\ndescription: {json.dumps(page.title)}\n---\n\n{page.text}",
            )
        else:
            folder.remove(file)


def _name(page: PageRecord) -> str:
    name = (
        page.name if page.by == "file" and re.fullmatch(r"[^/\\.\0][^/\\\0]*", page.name) else slug(page.name)
    )
    return {"doctrine": DOCTRINE, "scene": f"{SCENES}/{name}.md", "skill": f"skills/{name}/SKILL.md"}[
        page.kind
    ]


def _write(folder: Folder, file: File, page: PageRecord, text: str) -> None:
    folder.write(file, text, [page.id, fingerprint(text.strip())])


def _is_untouched(file: File) -> bool:
    return file.stamp[1:] == (fingerprint(file.text.strip()),)
