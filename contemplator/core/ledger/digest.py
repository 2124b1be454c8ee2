"""The digest: an entry as one line, with no model.

What the user, the agent and its subagents said is kept whole, and the render shortens it only if room is short.
A tool's work becomes its outcome. A change here changes renders, so it needs a new `render.VERSION`.
"""

import re
from collections.abc import Iterator
from typing import Any

from contemplator.core.ledger.tree import Node, argument_text
from contemplator.core.text import cues, outline, outputs, tokens
from contemplator.core.text.lines import clip, one_line, plural, shorten
from contemplator_events.types.conversation import EntryRecorded
from contemplator_events.types.records import Basis, MemoryRecord, RecordedCall, SaidBy

MAX_WORDS_CHARACTERS = 400_000  # more than any cap holds
MAX_DETAIL_CHARACTERS = 40_000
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

_DOCUMENT = re.compile(r"\.(?:md|mdx|txt|rst|adoc)$", re.IGNORECASE)
_LONG_PATH = re.compile(
    r"(?<![\w/.:])(?:/[\w.@-]+){2,}((?:/[\w.@-]+){3})|(?<=\bcd )(?:/[\w.@-]+){2,}(/[\w.@-]+)"
)
_IMPORT = re.compile(r"^(?:import |from \S+ import |use \S+;|#include ).*", re.MULTILINE)
_UNDERLINE = re.compile(r"^[ \t]*[~^]+$", re.MULTILINE)  # it points at nothing once the lines are joined
_INSTRUCTIONS = re.compile(r"(?:^|/)(?:AGENTS|CLAUDE|GEMINI|CONTRIBUTING|CONVENTIONS|SKILL)\.md$")


def memory(node: Node) -> MemoryRecord:
    entry, answered = node.entry, node.call()
    text = one_line(clip(_text(entry, answered[1] if answered else None), MAX_WORDS_CHARACTERS))
    basis = BASIS[entry.author]
    return MemoryRecord(
        id=entry.digest_id,
        text=text,
        at=entry.at,
        tokens=tokens.estimate(text),
        sources=(answered[0].id, entry.id) if answered else (entry.id,),
        basis=basis,
        relevance="high" if basis == "user" else "medium",
    )


def detail(node: Node, max_tokens: int) -> str:
    """What a render with room to spare adds to an entry's line. Of an edit that is too long, that is its outline."""
    entry, answered = node.entry, node.call()
    call = answered[1] if answered else None
    more = entry.attached
    if call and call.kind == "write" and not entry.is_error:
        more = "\n".join(changed_lines(old, new) for old, new in call.edits)
        if not is_document(call):
            more = _IMPORT.sub("", more).strip() or more
        if len(more) > 8 * max_tokens or tokens.count(more) > max_tokens:
            more = (outline.of_document if is_document(call) else outline.of_code)(more)
    elif call and call.kind in ("run", "other"):
        parts = (call.command if len(call.command) > 160 else "", entry.text if len(entry.text) > 300 else "")
        more = _UNDERLINE.sub("", " → ".join(filter(None, parts)))
    return one_line(clip(more, MAX_DETAIL_CHARACTERS))


def speaker(entry: EntryRecorded) -> str:
    """Who an entry is from, as recall and the observer are told."""
    name: str = entry.role
    if entry.role == "tool" and entry.author == "user":
        name = "user (answering a question)"
    elif entry.role == "tool" and entry.tool:
        name = f"tool {shorten(entry.tool, 60)}"
    elif entry.author in ("extension", "skill", "delegator"):
        name = f"context from {author_label(entry)}"
    return f"{name} (failed)" if entry.is_error else name


def author_label(entry: EntryRecorded) -> str:
    """How a render says where a line comes from."""
    if entry.author in ("extension", "skill"):
        return f"{entry.author} {re.sub(r'[^A-Za-z0-9_.-]+', '-', entry.sender[:40])}".rstrip()
    return "delegating agent" if entry.author == "delegator" else BASIS[entry.author]


def is_document(call: RecordedCall) -> bool:
    return any(map(_DOCUMENT.search, call.paths))


def reads_instructions(call: RecordedCall) -> bool:
    """Whether a call reads a file in which a project sets its conventions."""
    return call.kind == "read" and any(map(_INSTRUCTIONS.search, call.paths))


def short_paths(text: str) -> str:
    """Long absolute paths by their ends. The lists of files have them whole."""
    return _LONG_PATH.sub(lambda match: "…" + (match[1] or match[2]), text[:2000])


def only_calls(entry: EntryRecorded) -> bool:
    """Such an entry needs no line of its own: the lines of the results tell of its calls, and cite it."""
    return bool(entry.calls) and cues.is_narration(entry.text) and cues.is_narration(entry.thinking)


def changed_lines(old: str | None, new: str) -> str:
    """The lines of `new` that `old` lacks."""
    before = set(old.split("\n")) if old else set()
    return "\n".join(line for line in new.split("\n") if line not in before)


def change_size(calls: list[RecordedCall]) -> str:
    edits = [edit for call in calls for edit in call.edits]
    added = sum(len(changed_lines(old, new).splitlines()) for old, new in edits)
    removed = sum(len(changed_lines(new, old or "").splitlines()) for old, new in edits)
    return f"+{added} -{removed} lines" if any(old for old, _ in edits) else plural(added, "line")


def argument_values(value: Any) -> Iterator[str]:
    """The texts and numbers in a call's arguments, without the JSON around them."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from argument_values(item)
    elif value is not None and value != "":
        yield str(value)


def _text(entry: EntryRecorded, call: RecordedCall | None) -> str:
    if entry.role == "assistant":
        return _reply(entry)
    if entry.role == "shell":
        command, _, output = entry.text.partition("\n")
        outcome = outputs.outcome(output, failed=entry.is_error, is_command=True)
        return f"the user ran {shorten(command, 160)} → {outcome}"
    if entry.role != "tool":
        return entry.text
    action = _action(call) if call else shorten(entry.tool, 60) or "a tool"
    if call and not entry.is_error:
        if call.kind == "ask":
            unquoted = " | ".join(part for part in argument_values(call.arguments) if part not in entry.text)
            return f"{entry.text} (was offered: {unquoted})" if unquoted else entry.text
        if call.kind == "plan":
            steps = " | ".join(argument_values(call.arguments))
            return f"{shorten(call.name, 60)}: {steps} → {shorten(entry.text, 300)}"
        if call.kind == "delegate":
            return f"{action} → reported: {entry.text}"
        if call.kind == "read" and call.paths:
            return (
                f"{action}: {entry.text}"
                if reads_instructions(call)
                else f"{action} ({outputs.line_count(entry.text)})"
            )
        if call.kind == "write" and call.paths:
            return f"{action} ({change_size([call])})" if call.edits else action
    if entry.author == "user":
        return entry.text
    outcome = outputs.outcome(
        entry.text, failed=entry.is_error, is_command=not call or call.kind in ("run", "wait")
    )
    return f"{action} → {outcome}"


def _reply(entry: EntryRecorded) -> str:
    if entry.text.strip() and not entry.calls:
        return entry.text
    if remark := cues.without_narration(entry.text[:MAX_DETAIL_CHARACTERS]):
        return remark
    if thought := cues.without_narration(entry.thinking[:MAX_DETAIL_CHARACTERS]):
        return f"(thinking) {thought}"
    asked = "; ".join(f"asked for {_action(call)}" for call in entry.calls if call.kind != "own")
    return shorten(asked, 300) or "(nothing)"


def _action(call: RecordedCall) -> str:
    name = shorten(call.name, 60)
    if call.command:
        return f"{'$' if call.kind == 'run' else name} {shorten(short_paths(call.command), 160)}"
    if call.paths:
        return f"{name} {shorten(short_paths(', '.join(call.paths)), 200)}"
    arguments = " ".join(
        f"{key}={shorten(argument_text(value), 80)}" for key, value in call.arguments.items()
    )
    return f"{name} {shorten(arguments, 160)}".rstrip()
