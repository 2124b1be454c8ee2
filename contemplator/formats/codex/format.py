"""Codex's rollout files as a `Format`."""

import glob
import os
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from contemplator import clock
from contemplator.core.intake.entries import check_id
from contemplator.core.text.clean import clean
from contemplator.formats import rows
from contemplator.formats.codex.converter import Converter, is_delegated
from contemplator.formats.rows import Row, mapping, string
from contemplator.formats.transcript import Transcript, Warn
from contemplator_events.errors import BadInput
from contemplator_events.types.conversation import SessionOpened

HOST = "codex"
FOLDERS = ("sessions", "archived_sessions")


class CodexFormat:
    host = "Codex"

    def folder(self) -> Path:
        return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser() / "sessions"

    def files(self) -> list[Path]:
        return [path for path in self.folder().glob("**/rollout-*.jsonl") if path.is_file()]

    def detect(self, path: Path) -> bool:
        return bool(meta_of(path))

    def read(self, path: Path, warn: Warn) -> Transcript:
        if not (meta := meta_of(path)):
            raise BadInput(f"{path} is not a Codex session file: its first line is not a header with an id")
        check_id("a session", meta["id"])
        own_rows = rows.read(path, warn)
        converter = Converter(meta)
        items = [*converter.convert([*history(path, warn), *own_rows]), *converter.flush()]
        opened = opening(meta | {"cwd": meta.get("cwd") or _folder_in(own_rows)}, path)
        parent_and_root = string(meta.get("parent_thread_id")), string(meta.get("session_id"))
        delegators = tuple(filter(None, parent_and_root)) if is_delegated(meta) else ()
        return Transcript(meta["id"], opened, items, converter.leaf, tuple(converter.compactions), delegators)


def meta_of(path: Path) -> Row:
    """What a file's first row says of its thread. Empty if it is not one of Codex's."""
    row = next(rows.first(path, 1), {})
    is_first_layout = "type" not in row and {"timestamp", "instructions"} <= row.keys()
    meta = (
        mapping(row.get("payload")) if row.get("type") == "session_meta" else row if is_first_layout else {}
    )
    return meta if string(meta.get("id")) else {}


def opening(meta: Row, path: Path) -> SessionOpened:
    return SessionOpened(
        at=clock.now(),
        cwd=rows.folder(meta.get("cwd")),
        parent=clean(string(meta.get("forked_from_id"))),
        file=clean(str(path.absolute())),
        host=HOST,
        private=is_delegated(meta),
    )


def history(path: Path, warn: Warn) -> list[Row]:
    """The rows that come before a file's own. That of a fork or a rewind only points back to them."""
    earlier: list[Row] = []
    seen = {path.absolute()}
    while base := mapping(meta_of(path).get("history_base")):
        thread, end = string(base.get("thread_id")), base.get("end_ordinal_exclusive")
        candidates = sorted(_files_of(thread, path.absolute()) - seen) if thread else []
        if not candidates or not isinstance(end, int):
            warn(f"{path} goes on from thread {thread[:60]!r}, whose file is missing: that part is left out")
            break
        # A thread that was rewound has several files. The one meant has a line that ends at the offset.
        fitting = (file for file in candidates if _has_line_end(file, base.get("end_byte_offset")))
        path = next(fitting, candidates[0])
        seen.add(path)
        earlier = _before(rows.read(path, warn), end) + earlier
    return earlier


def _before(given: list[Row], end: int) -> list[Row]:
    return list(takewhile(lambda row: not isinstance(row.get("ordinal"), int) or row["ordinal"] < end, given))


def _files_of(thread: str, near: Path) -> set[Path]:
    pattern = f"rollout-*{glob.escape(Path(thread).name)}*.jsonl"
    homes = [folder.parent for folder in near.parents[:4] if folder.name in FOLDERS]
    further = (file for home in homes for name in FOLDERS for file in (home / name).rglob(pattern))
    return {*near.parent.glob(pattern), *further}


def _has_line_end(path: Path, offset: object) -> bool:
    with suppress(OSError, OverflowError, ValueError), path.open("rb") as file:
        if isinstance(offset, int):
            file.seek(offset - 1)
            return file.read(1) == b"\n"
    return False


def _folder_in(given: list[Row]) -> str:
    """The first layout names its folder only in the host's first message."""
    texts = (rows.text_of(row.get("content")) for row in given[:10])
    context = next((text for text in texts if text.startswith("<environment_context>")), "")
    return context.partition("<cwd>")[2].partition("</cwd>")[0]
