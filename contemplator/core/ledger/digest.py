"""The digest: an entry as a short line, with no model.

`memory` is the brief form, which stands in for observations. `source` is the fuller form that the
observer reads. A change to the brief form changes renders, so it needs a new `render.VERSION`.
"""

import re
from collections.abc import Iterator

from contemplator.core.ledger.tree import Node, argument_text
from contemplator.core.text import tokens
from contemplator.core.text.lines import clip, clip_tokens, one_line, plural, printable, shorten
from contemplator_events.types.conversation import EntryRecorded
from contemplator_events.types.records import Basis, MemoryRecord, RecordedCall, SaidBy

USER_CHARACTERS = 400_000  # more than any cap holds
SHORT_FILE = 800  # characters; the observer reads such a file whole
SCANNED_CHARACTERS = 100_000  # at each end of an output, for its error lines
BASIS: dict[SaidBy, Basis] = {
    "user": "user",
    "delegator": "user",  # within its own session, a subagent's task has the user's authority
    "tool": "tool",
    "skill": "tool",
    "extension": "tool",
    "agent": "agent",
    "host": "agent",
    "us": "agent",
}

_TROUBLE = re.compile(
    r"(?:Error|Exception)(?::|$)|\b(?:error|fatal|panic)(?:\[\w+\])?:|\berror [A-Z]+\d+|\b(?:ERROR|FAIL|FAILED)\b"
    r"|ERR!|\b[1-9]\d* (?:failed|failing|errors?)\b|not found|No such file|[Pp]ermission denied|timed out"
)


def memory(node: Node) -> MemoryRecord:
    entry = node.entry
    answered = node.call()
    text = _brief(entry, answered[1] if answered else None)
    return MemoryRecord(
        id=entry.digest_id,
        text=text,
        at=entry.at,
        tokens=tokens.estimate(text),
        sources=(answered[0].id, entry.id) if answered else (entry.id,),
        basis=BASIS[entry.author],
        relevance="high" if entry.author == "user" else "medium",
    )


def source(node: Node, limit: int) -> tuple[str, bool]:
    """An entry on one line of at most `limit` tokens, and whether that limit cut it."""
    entry = node.entry
    if entry.author == "user":
        text = clip(entry.text, USER_CHARACTERS)
    elif entry.role == "assistant":
        parts = [f"(thinking) {clip(entry.thinking, 400)}" if entry.thinking else "", clip(entry.text, 2400)]
        text = "\n".join(filter(None, (*parts, *(f"→ {_full_call(call)}" for call in entry.calls))))
    elif entry.role == "context":
        text = clip(entry.text, 4000)
    elif (
        (answered := node.call())
        and answered[1].kind == "read"
        and not entry.is_error
        and len(entry.text) > SHORT_FILE
    ):
        text = f"({_size(entry.text)}, starting) {entry.text[:150]}…"
    else:
        text = _full_output(entry.text, 1500 if entry.is_error else SHORT_FILE)
    line = " ⏎ ".join(filter(None, (" ".join(part.split()) for part in printable(text).split("\n"))))
    clipped = clip_tokens(line, limit)
    return f"{speaker(entry)}: {clipped}", clipped != line


def speaker(entry: EntryRecorded) -> str:
    name = f"tool {shorten(entry.tool, 60)}" if entry.role == "tool" and entry.tool else entry.role
    return f"{name} (failed)" if entry.is_error else name


def _brief(entry: EntryRecorded, call: RecordedCall | None) -> str:
    if entry.author == "user":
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
    if call and call.paths and not entry.is_error:
        if call.kind == "read":
            return f"{action} ({_size(entry.text)})"
        if call.kind == "write":
            return f"{action} ({_change_size(call)})"
    return f"{action} → {_outcome(entry.text, entry.is_error)}"


def _brief_call(call: RecordedCall) -> str:
    name = shorten(call.name, 60)
    if command := call.command:
        return f"{'$' if call.kind == 'run' else name} {shorten(command, 160)}"
    if call.kind in ("read", "write") and call.paths:
        return f"{name} {shorten(', '.join(call.paths), 200)}"
    return f"{name} {shorten(_arguments(call, 80), 160)}".rstrip()


def _full_call(call: RecordedCall) -> str:
    if command := call.command:
        return f"{shorten(call.name, 60)}: {clip(command, 500)}"
    if call.kind == "write" and call.paths:
        new = " … ".join(_changed_lines(old, new) for old, new in _changes(call))
        old = shorten(" … ".join(_changed_lines(new, old) for old, new in _changes(call)), 80)
        was = f" (in place of: {old})" if old.strip("… ") else ""
        return f"{_brief_call(call)} ({_change_size(call)}): {shorten(new, 200)}{was}"
    return f"{shorten(call.name, 60)} {clip(_arguments(call, 300), 800)}"


def _arguments(call: RecordedCall, limit: int) -> str:
    return " ".join(f"{name}={clip(argument_text(value), limit)}" for name, value in call.arguments.items())


def _changes(call: RecordedCall) -> Iterator[tuple[str, str]]:
    """The old and the new text of each part of an edit or a write."""
    return ((old or "", new) for old, new in call.edits)


def _changed_lines(old: str, new: str) -> str:
    before = set(old.split("\n"))
    return "\n".join(line for line in new.split("\n") if line not in before)


def _change_size(call: RecordedCall) -> str:
    changes = list(_changes(call))
    removed = sum(len(_changed_lines(new, old).splitlines()) for old, new in changes)
    added = sum(len(_changed_lines(old, new).splitlines()) for old, new in changes)
    return f"+{added} -{removed} lines" if any(old for old, _ in changes) else plural(added, "line")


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


def _full_output(output: str, limit: int) -> str:
    shown = clip(output.strip(), limit)
    if len(shown) < len(output.strip()):
        seen = one_line(shown)
        if missed := [line for line in _trouble(output, 6) if line not in seen]:
            return "\n".join([shown, "(error lines in what was left out)", *missed])
    return shown or "(no output)"
