"""An entry's digest line, as renderer 1 wrote it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from contemplator.replay.first_renderer.text import clip, one_line, plural, shorten
from contemplator_events.types.conversation import EntryRecorded
from contemplator_events.types.records import ToolCall

READING_TOOLS = frozenset({"read"})
WRITING_TOOLS = frozenset({"edit", "write"})
USER_CHARACTERS = 400_000
SCANNED_CHARACTERS = 100_000
BASIS = {
    "user": "user",
    "tool": "tool",
    "shell": "tool",
    "assistant": "agent",
    "context": "agent",
}

_TROUBLE = re.compile(
    r"(?:Error|Exception)(?::|$)|\b(?:error|fatal|panic)(?:\[\w+\])?:|\berror [A-Z]+\d+|\b(?:ERROR|FAIL|FAILED)\b"
    r"|ERR!|\b[1-9]\d* (?:failed|failing|errors?)\b|not found|No such file|[Pp]ermission denied|timed out"
)


def path_of(call: ToolCall) -> str:
    path = call.arguments.get("path") or call.arguments.get("file_path")
    return path if isinstance(path, str) else ""


def text_of(entry: EntryRecorded, call: ToolCall | None) -> str:
    if entry.role == "user":
        return one_line(clip(entry.text, USER_CHARACTERS))
    if entry.role == "context":
        return one_line(clip(entry.text, 600))
    if entry.role == "assistant":
        if entry.text:
            return shorten(entry.text, 160) if entry.calls else one_line(clip(entry.text, 420))
        if entry.thinking:
            return f"(thinking) {shorten(entry.thinking, 160)}"
        return (
            shorten("; ".join(f"asked for {_brief_call(call)}" for call in entry.calls), 300) or "(nothing)"
        )
    if entry.role == "shell":
        command, _, output = entry.text.partition("\n")
        return f"the user ran {shorten(command, 160)} → {_outcome(output, entry.is_error)}"
    action = _brief_call(call) if call else shorten(entry.tool, 60) or "a tool"
    if call and path_of(call) and not entry.is_error:
        if call.name in READING_TOOLS:
            return f"{action} ({_size(entry.text)})"
        if call.name in WRITING_TOOLS:
            return f"{action} ({_change_size(call)})"
    return f"{action} → {_outcome(entry.text, entry.is_error)}"


def _brief_call(call: ToolCall) -> str:
    name = shorten(call.name, 60)
    if isinstance(command := call.arguments.get("command"), str):
        return f"{'$' if name == 'bash' else name} {shorten(command, 160)}"
    if call.name in READING_TOOLS | WRITING_TOOLS and path_of(call):
        return f"{name} {shorten(path_of(call), 200)}"
    return f"{name} {shorten(_arguments(call, 80), 160)}".rstrip()


def _arguments(call: ToolCall, limit: int) -> str:
    texts = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in call.arguments.items()
    }
    return " ".join(f"{name}={clip(text, limit)}" for name, text in texts.items())


def _changes(call: ToolCall) -> Iterator[tuple[str, str]]:
    """The old and the new text of each part of an edit or a write."""
    parts: Any = call.arguments.get("edits")
    for part in parts if isinstance(parts, list) else [call.arguments]:
        if isinstance(part, dict):
            yield str(part.get("oldText", "")), str(part.get("newText", part.get("content", "")))


def _changed_lines(old: str, new: str) -> str:
    before = set(old.split("\n"))
    return "\n".join(line for line in new.split("\n") if line not in before)


def _change_size(call: ToolCall) -> str:
    changes = list(_changes(call))
    removed = sum(len(_changed_lines(new, old).splitlines()) for old, new in changes)
    added = sum(len(_changed_lines(old, new).splitlines()) for old, new in changes)
    return f"+{added} -{removed} lines" if call.name == "edit" else plural(added, "line")


def _size(text: str) -> str:
    return plural(text.count("\n") + (not text.endswith("\n")), "line")


def _trouble(text: str, most: int) -> list[str]:
    """The lines of an output that report a failure: the first ones, and the last."""
    lines = clip(text, 2 * SCANNED_CHARACTERS).split("\n")
    found = list(dict.fromkeys(shorten(line, 200) for line in lines if _TROUBLE.search(line[:400].rstrip())))
    return found if len(found) <= most else found[: most - 1] + found[-1:]


def _outcome(output: str, failed: bool) -> str:
    output = output.strip()
    verdict = "failed: " if failed else ""
    if len(output) <= (300 if failed else 100):
        return verdict + (one_line(output) or "no output")
    last = [shorten(line, 120) for line in output[-2000:].split("\n") if line.strip()][-3:]
    trouble = _trouble(output, 3 if failed else 2)
    shown = dict.fromkeys([*trouble, last[-1]] if trouble else last if failed else last[-1:])
    return f"{verdict or _size(output) + ': … '}{' … '.join(shown)}"
