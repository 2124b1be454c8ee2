"""Reads a model's reply, and finds its tool call even where it is JSON in prose or in a fence."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from contemplator.core.arguments import as_text, plain_name
from contemplator.core.text.clean import clean, clean_json
from contemplator.core.text.lines import clip
from contemplator_events.types.records import Message, ToolCall

MAX_REPLY_CHARACTERS = 400_000
MAX_PROSE_CHARACTERS = 4000  # of an earlier reply, when it is sent back
MAX_JSON_STARTS = 40
NO_REPLY = "(no reply)"
UNREADABLE = "unreadable_arguments"

_DECODER = json.JSONDecoder(strict=False)


def message(text: Any, calls: Sequence[tuple[Any, Any, Any]]) -> Message:
    """A model's reply, cleaned. Each call is an id, a name, and arguments as an object or as JSON."""
    return Message(
        role="assistant",
        text=clean(clip(text, MAX_REPLY_CHARACTERS)) if isinstance(text, str) else "",
        calls=tuple(
            ToolCall(
                id=clean(str(call_id or f"call_{number}")), name=clean(str(name)), arguments=_arguments(given)
            )
            for number, (call_id, name, given) in enumerate(calls)
        ),
    )


def for_history(reply: Message) -> Message:
    """The reply as it is sent back. Providers refuse an empty one."""
    return reply if reply.text.strip() or reply.calls else reply.model_copy(update={"text": NO_REPLY})


def calls_in_text(text: str, tools: Sequence[dict[str, Any]]) -> list[ToolCall]:
    """The call in a reply that wrote it as plain JSON: named, or told by its required arguments."""
    names = [tool["name"] for tool in tools]
    text = text.rpartition("</think>")[2]
    for value in _json_values(text):
        if isinstance(value, list) and len(value) == 1 and _named(value[0], names):
            value = value[0]
        if call := _named(value, names):
            return [call]
        if isinstance(value, dict):
            present = [
                tool
                for tool in tools
                if _required(tool) and all(_field(value, n) is not None for n in _required(tool))
            ]
            if present:
                tool = max(present, key=lambda tool: len(_required(tool)))
                return [ToolCall(id="text", name=tool["name"], arguments=clean_json(value))]
        elif (
            len(tools) == 1
            and all(isinstance(item, dict) for item in value)
            and (value or text.strip() == "[]")
        ):
            return [ToolCall(id="text", name=names[0], arguments={_required(tools[0])[0]: clean_json(value)})]
    bare = text.strip().strip("`").removesuffix("()")
    return [ToolCall(id="text", name=bare)] if bare in names else []


def _field(value: Any, *names: str) -> Any:
    """The first of the named fields that is there, however its name is cased or joined."""
    if not isinstance(value, dict):
        return None
    plain = {plain_name(name): item for name, item in value.items() if item is not None}
    return next((plain[name] for name in map(plain_name, names) if name in plain), None)


def _required(tool: dict[str, Any]) -> list[str]:
    return list(tool["parameters"].get("required", []))


def _named(value: Any, names: list[str]) -> ToolCall | None:
    if isinstance(_field(value, "function"), dict):
        value = _field(value, "function")
    if (name := as_text(_field(value, "name", "tool", "function"))) in names:
        given = _field(value, "arguments", "parameters", "input", "args")
        return ToolCall(id="text", name=name, arguments=_arguments(value if given is None else given))
    if isinstance(value, dict) and len(value) == 1 and (name := next(iter(value))) in names:
        return ToolCall(id="text", name=name, arguments=_arguments(value[name]))
    return None


def _arguments(given: Any) -> dict[str, Any]:
    if isinstance(given, str):
        parsed = next(_json_values(given, starts=1), None) if given.strip() else {}
        given = parsed if isinstance(parsed, dict) else {UNREADABLE: clip(given, 2000)}
    cleaned: dict[str, Any] = clean_json(given) if isinstance(given, dict) else {}
    return cleaned


def _json_values(text: str, starts: int = MAX_JSON_STARTS) -> Iterator[Any]:
    position = 0
    for _ in range(starts):
        if not (start := re.compile(r"[{\[]").search(text, position)):
            return
        try:
            value, position = _DECODER.raw_decode(text, start.start())
            yield value
        except json.JSONDecodeError as error:
            position = max(error.pos, start.end())  # a part of a broken value is not an answer
        except (ValueError, RecursionError):
            return
