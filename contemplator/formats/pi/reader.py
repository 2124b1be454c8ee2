"""Reads a Pi session file into its header and its raw entries, each with an id and after its parent."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contemplator.core.intake.entries import check_id
from contemplator.formats.transcript import Warn
from contemplator_events import jsonl
from contemplator_events.errors import BadInput
from contemplator_events.ids import fingerprint

MAX_HEADER_CHARACTERS = 1 << 20
NEWEST_VERSION = 3
ROLES = (
    "user", "assistant", "toolResult", "bashExecution", "custom", "hookMessage", "branchSummary",
    "compactionSummary", "system",
)  # fmt: skip

Raw = dict[str, Any]


@dataclass(frozen=True)
class PiFile:
    header: Raw
    entries: list[Raw]
    last: str | None
    """The id of the file's last entry, which Pi takes for the leaf."""


def read_header(path: Path) -> Raw:
    """The file may be of any size, since a live session's is read from its bookmark on."""
    return _header(path, next(_lines(path, lambda _: None, only_the_start=True), (0, ""))[1])


def read(path: Path, warn: Warn) -> PiFile:
    lines = _lines(path, warn)
    header = _header(path, next(lines, (0, ""))[1])
    entries: list[Raw] = []
    damaged: list[int] = []
    number = 0
    for number, line in lines:
        raw = parse(line)
        if raw is None:
            damaged.append(number)
        elif raw.get("type") != "session":
            entries.append(raw)
        elif raw.get("id") != header["id"]:
            raise BadInput(f"{path} holds a second session from line {number} on: split it into two files")
    if header.get("version", 1) == 1:
        _chain(entries)
    ordered = _parents_first(path, entries, warn)
    _check_roles(path, entries, warn)
    if damaged == [number]:
        warn(f"{path}: skipped the last line ({number}), which is torn")
    elif damaged:
        warn(
            f"{path}: skipped damaged lines: {', '.join(map(str, damaged[:10]))}{' …' * (len(damaged) > 10)}"
        )
    return PiFile(header, ordered, entries[-1]["id"] if entries else None)


def _lines(path: Path, warn: Warn, only_the_start: bool = False) -> Iterator[tuple[int, str]]:
    try:
        with path.open("rb") as file:
            numbered = enumerate(jsonl.lines(file, str(path), warn, MAX_HEADER_CHARACTERS, only_the_start), 1)
            yield from ((number, line) for number, line in numbered if line.strip())
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def parse(line: str) -> Raw | None:
    """None for a line that is not a JSON object."""
    try:
        raw = json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return None
    return raw if isinstance(raw, dict) else None


def _header(path: Path, line: str) -> Raw:
    header = parse(line)
    if not header or header.get("type") != "session" or not isinstance(header.get("id"), str):
        cause = "its first line is not a session header with an id" if line else "it is empty"
        raise BadInput(f"{path} is not a Pi session file, nor one of Claude Code or Codex: {cause}")
    if header.get("version", 1) not in range(1, NEWEST_VERSION + 1):
        raise BadInput(
            f"{path} has session format version {ascii(header['version'])[:20]}, and this release reads "
            f"1 to {NEWEST_VERSION}: upgrade contemplator"
        )
    check_id("a session", header["id"])
    return header


def _check_roles(path: Path, entries: list[Raw], warn: Warn) -> None:
    messages = (raw.get("message") for raw in entries if raw.get("type") == "message")
    roles = (message.get("role") if isinstance(message, dict) else None for message in messages)
    if unknown := [ascii(role)[:30] for role in roles if role not in ROLES]:
        names = ", ".join(list(dict.fromkeys(unknown))[:5])
        warn(f"{path}: messages with an unknown role were skipped ({len(unknown)}): {names}")


def _chain(entries: list[Raw]) -> None:
    """Version 1 is a plain list. Its ids are derived from what does not change when the file grows."""
    taken: set[str] = set()
    parent = None
    for index, raw in enumerate(entries):
        entry_id = fingerprint(str(index), ascii(raw.get("timestamp")), length=8)
        while entry_id in taken:
            entry_id = fingerprint(entry_id, length=8)
        taken.add(entry_id)
        raw["id"], raw["parentId"], parent = entry_id, parent, entry_id


def _parents_first(path: Path, entries: list[Raw], warn: Warn) -> list[Raw]:
    ids = {raw["id"] for raw in entries if isinstance(raw.get("id"), str)}
    by_id: dict[str, Raw] = {}
    previous, mended, repeated = None, 0, 0
    for index, raw in enumerate(entries):
        if not isinstance(raw.get("id"), str):
            raw["id"] = fingerprint("no id", str(index), length=8)
            raw.setdefault("parentId", previous)
        parent = raw.setdefault("parentId", None)
        if parent is not None and (
            not isinstance(parent, str) or (parent not in ids and parent not in by_id)
        ):
            raw["parentId"] = previous
            mended += 1
        repeated += by_id.setdefault(raw["id"], raw) != raw
        previous = raw["id"]

    ordered: dict[str, Raw] = {}
    for entry_id in by_id:
        waiting: dict[str, Raw] = {}
        while entry_id is not None and entry_id not in ordered:
            if entry_id in waiting:
                raise BadInput(f"{path} has a parent cycle: entry {entry_id[:60]!r} is its own ancestor")
            waiting[entry_id] = by_id[entry_id]
            entry_id = by_id[entry_id]["parentId"]
        ordered.update(reversed(waiting.items()))
    if mended:
        warn(f"{path}: entries whose parent is missing were joined to the entry before them ({mended})")
    if repeated:
        warn(f"{path}: entries that reuse an earlier entry's id were skipped ({repeated})")
    return list(ordered.values())
