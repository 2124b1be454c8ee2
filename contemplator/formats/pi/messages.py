"""The conversation in one raw Pi entry. A value of the wrong type reads as absent."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from contemplator.core.text.clean import image_marker
from contemplator.core.text.times import to_datetime, to_milliseconds
from contemplator.formats.pi.reader import Raw
from contemplator_events.ids import fingerprint
from contemplator_events.types.records import ToolCall

OWN_PREFIXES = ("contemplator", "om.")
_SKILL = re.compile(
    r'<skill name="(?P<name>[^"]+)" location="[^"]+">\n(?P<body>.*?)\n</skill>(?:\n\n(?P<request>.+))?',
    re.DOTALL,
)


def conversation(raw: Raw) -> dict[str, Any] | None:
    """The fields of an `Entry`, less its place and time; None if the entry carries no conversation."""
    match raw.get("type"):
        case "message":
            fields = _message(mapping(raw.get("message")))
        case "custom_message":
            fields = _custom(raw)
        case "branch_summary":
            text = string(raw.get("summary"))
            fields = {"role": "context", "text": text, "own": is_ours(raw), "nested": _files_changed(text)}
        case _:
            return None
    said = fields and (fields["role"] == "tool" or any(map(fields.get, ("text", "thinking", "calls"))))
    return fields if said else None


def is_ours(summary: Raw) -> bool:
    """Whether a compaction or a branch summary was written by us, or by a tool that we replace."""
    return string(mapping(summary.get("details")).get("type")).startswith(OWN_PREFIXES)


def replacement(edit: Raw) -> str:
    """The words that a `context_edit` puts in its target's place."""
    return _text(mapping(edit.get("replacement")).get("content"))


def time_of(raw: Raw) -> datetime | None:
    for value in (raw.get("timestamp"), mapping(raw.get("message")).get("timestamp")):
        with suppress(ValueError, OverflowError):
            if isinstance(value, str):
                return to_datetime(to_milliseconds(datetime.fromisoformat(value)))
            if isinstance(value, int | float):
                return to_datetime(int(value))
    return None


def mapping(value: Any) -> Raw:
    return value if isinstance(value, dict) else {}


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _message(message: Raw) -> dict[str, Any] | None:
    content = message.get("content")
    match message.get("role"):
        case "user":
            return _prompt(_text(content))
        case "assistant":
            thinking = "\n".join(filter(None, (string(block.get("thinking")) for block in _blocks(content))))
            calls = tuple(_call(block) for block in _blocks(content) if block.get("type") == "toolCall")
            return {"role": "assistant", "text": _text(content), "thinking": thinking, "calls": calls}
        case "toolResult":
            nested = map(mapping, items(mapping(message.get("nestedCalls")).get("calls")))
            return {
                "role": "tool",
                "text": _text(content),
                "tool": string(message.get("toolName")),
                "call_id": string(message.get("toolCallId")),
                "is_error": message.get("isError") is True,
                "nested": tuple(_call(call) for call in nested if call.get("status") in (None, "ok")),
                "images": _images(content),
            }
        case "bashExecution":
            if message.get("excludeFromContext"):
                return None  # the user hid it from the model
            text = f"{string(message.get('command'))}\n{string(message.get('output'))}"
            return {
                "role": "shell",
                "text": text,
                "is_error": bool(message.get("exitCode") or message.get("cancelled")),
            }
        case "custom" | "hookMessage":
            return _custom(message)
        case "branchSummary":
            return {"role": "context", "text": string(message.get("summary"))}
    return None


def _custom(message: Raw) -> dict[str, Any]:
    kind, text = string(message.get("customType")), _text(message.get("content"))
    if kind.startswith(OWN_PREFIXES):
        return {"role": "context", "text": text, "own": True}
    return {"role": "context", "text": text, "said_by": "extension", "sender": kind}


def _prompt(text: str) -> dict[str, Any]:
    """Pi puts a skill's whole text into the user's message. The user typed only the command."""
    if not (skill := _SKILL.fullmatch(text)):
        return {"role": "user", "text": text}
    typed = f"/skill:{skill['name']} {skill['request'] or ''}".strip()
    return {"role": "user", "text": typed, "sender": skill["name"], "attached": skill["body"]}


def _files_changed(branch_summary: str) -> tuple[ToolCall, ...]:
    """The changes that were made on a branch that was left are still on disk."""
    listed = branch_summary.rpartition("\n<modified-files>\n")
    paths = listed[2].partition("\n</modified-files>")[0].split("\n") if listed[1] else []
    return tuple(ToolCall(id="", name="write", arguments={"path": path}) for path in paths if path[:1] != "(")


def _images(content: Any) -> str:
    pictures = [ascii(block.get("data")) for block in _blocks(content) if block.get("type") == "image"]
    return fingerprint(*pictures, length=8) if pictures else ""


def _call(block: Raw) -> ToolCall:
    arguments = block.get("arguments")
    if not isinstance(arguments, dict):
        arguments = {} if arguments is None else {"input": arguments}
    return ToolCall(id=string(block.get("id")), name=string(block.get("name")), arguments=arguments)


def _blocks(content: Any) -> list[Raw]:
    return [{"text": block} if isinstance(block, str) else mapping(block) for block in items(content)]


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    parts = (
        image_marker(string(block.get("mimeType"))[:40])
        if block.get("type") == "image"
        else string(block.get("text"))
        for block in _blocks(content)
    )
    return "\n".join(filter(None, parts))
