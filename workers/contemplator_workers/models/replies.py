"""Reads what models really send: JSON in prose or fences, lists as strings, keys in another case."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from contemplator.core.text.clean import clean, clean_json
from contemplator.core.text.lines import clip
from contemplator_events.types.records import Message, ToolCall

MAX_CHARACTERS = 400_000
MAX_STARTS = 40
NO_REPLY = "(no reply)"
UNREADABLE = "unreadable_arguments"

_DECODER = json.JSONDecoder(strict=False)


def message(text: Any, calls: Sequence[tuple[Any, Any, Any]]) -> Message:
    """A model's reply, cleaned. Each call is an id, a name, and arguments as an object or as JSON."""
    return Message(
        role="assistant",
        text=clean(clip(text, MAX_CHARACTERS)) if isinstance(text, str) else "",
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
                if _required(tool) and all(field(value, n) is not None for n in _required(tool))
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


def field(value: Any, *names: str) -> Any:
    """The first of the named fields that is there, however its name is cased or joined."""
    if not isinstance(value, dict):
        return None
    plain = {_plain(name): item for name, item in value.items()}
    return next((plain[_plain(name)] for name in names if plain.get(_plain(name)) is not None), None)


def text_of(value: Any, *names: str) -> str:
    found = field(value, *names) if names else value
    return found.strip() if isinstance(found, str) else ""


def list_of(value: Any) -> list[Any]:
    """A list, a list written as JSON, or a single item."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        try:
            parsed = json.loads(value, strict=False)
            value = clean_json(parsed) if all(isinstance(item, str | dict) for item in parsed) else value
        except (ValueError, RecursionError):
            pass
    return value if isinstance(value, list) else [] if value is None else [value]


def ids_of(value: Any) -> list[str]:
    """Ids in a list or in one string, with or without their brackets, each once."""
    words = (word for item in list_of(value) for word in re.split(r"[\s,\[\]]+", str(item)))
    return list(dict.fromkeys(filter(None, words)))


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def _required(tool: dict[str, Any]) -> list[str]:
    return list(tool["parameters"].get("required", []))


def _named(value: Any, names: list[str]) -> ToolCall | None:
    if isinstance(field(value, "function"), dict):
        value = field(value, "function")
    if (name := text_of(value, "name", "tool", "function")) in names:
        given = field(value, "arguments", "parameters", "input", "args")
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


def _json_values(text: str, starts: int = MAX_STARTS) -> Iterator[Any]:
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
