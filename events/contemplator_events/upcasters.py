"""Each function gives a stored event in its next version. They say what old logs mean, so they never change.

A version that only adds fields, whose defaults are right for old events, needs none.
"""

from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]

_FIRST_KINDS = {"read": "read", "edit": "write", "write": "write", "bash": "run"} | dict.fromkeys(
    ("recall", "search_memories", "memory_search", "conversation_search", "compact_context"), "own"
)


def _entry_with_kinds(entry: Fields) -> Fields:
    """Version 1 knew Pi's tools by their names."""
    return entry | {"calls": list(map(_with_kind, entry["calls"]))} if "calls" in entry else entry


def _with_kind(call: Fields) -> Fields:
    arguments, kind = call.get("arguments", {}), _FIRST_KINDS.get(call["name"], "other")
    path = arguments.get("path") or arguments.get("file_path")
    meaning: Fields = {"kind": kind}
    if isinstance(arguments.get("command"), str):
        meaning["command_at"] = "command"
    if kind in ("read", "write") and path and isinstance(path, str):
        meaning["paths"] = [path]
    if call["name"] == "write":
        meaning["edits_at"] = [("", "content")]
    elif call["name"] == "edit":
        edits = arguments.get("edits")
        parts = [f"edits.{number}." for number in range(len(edits))] if isinstance(edits, list) else [""]
        meaning["edits_at"] = [(f"{part}oldText", f"{part}newText") for part in parts]
    return call | meaning


def _opened_with_host(opened: Fields) -> Fields:
    """Only Pi's sessions had a file."""
    return opened | {"host": "pi"} if opened.get("file") else opened


def _dream_of_the_first_release(dream: Fields) -> Fields:
    """Version 1 left it to the fold to refuse a note that is like a forgotten one."""
    return dream | {"first_release": True}


UPCASTERS: dict[tuple[str, int], Callable[[Fields], Fields]] = {
    ("dream_recorded", 1): _dream_of_the_first_release,
    ("entry_recorded", 1): _entry_with_kinds,
    ("session_opened", 1): _opened_with_host,
}
