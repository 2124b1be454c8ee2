"""The messages and tools of OpenAI's Chat Completions and of Anthropic's Messages, to and from our own."""

import json
from collections.abc import Sequence
from typing import Any, Protocol

from pydantic_core import PydanticSerializationError, to_jsonable_python

from contemplator.formats import rows
from contemplator.formats.rows import Row, mapping, string
from contemplator_events.errors import BadInput
from contemplator_events.types.records import Message, ToolCall, Usage

SYSTEM_ROLES = ("system", "developer")

Part = tuple[Row, dict[str, Any]]
"""A message that holds one entry, and the fields of that entry less its place."""


class Style(Protocol):
    """One provider's way to write a request."""

    def parts(self, message: Row) -> list[Part]:
        """Raises BadInput."""

    def call(self, given: Row) -> ToolCall:
        """Raises BadInput."""

    def write(self, message: Message, is_error: bool = False) -> Row: ...
    def tool(self, definition: Row) -> Row: ...
    def usage(self, response: Row) -> Usage: ...

    def joined(self, messages: Sequence[Row]) -> list[Row]:
        """The messages as a request holds them."""

    def request(self, messages: Sequence[Message]) -> Row:
        """The keywords that give a model these messages, the system's included."""


class OpenAI:
    def parts(self, message: Row) -> list[Part]:
        content = message.get("content")
        fields: dict[str, Any] = {"role": message.get("role"), "text": rows.text_of(content)}
        if any(block.get("type") in ("tool_use", "tool_result") for block in rows.blocks(content)):
            raise BadInput(
                'this message is in Anthropic\'s style: open the conversation with style="anthropic"'
            )
        match message.get("role"):
            case "assistant":
                fields["calls"] = tuple(
                    self.call(mapping(call)) for call in rows.items(message.get("tool_calls"))
                )
                fields["thinking"] = string(message.get("reasoning_content"))
            case "tool":
                fields |= {"call_id": string(message.get("tool_call_id")), "images": rows.images_of(content)}
            case "user":
                pass
            case role:
                raise BadInput(f"a message's role must be system, user, assistant or tool, not {role!r:.60}")
        return [(message, fields)]

    def call(self, given: Row) -> ToolCall:
        function = mapping(given.get("function") or given.get("custom"))
        return _call(
            given.get("id"), function.get("name"), function.get("arguments") or function.get("input")
        )

    def write(self, message: Message, is_error: bool = False) -> Row:
        written: Row = {"role": message.role, "content": message.text}
        if message.role == "tool":
            written["tool_call_id"] = message.call_id
        if message.calls:
            written["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
                }
                for call in message.calls
            ]
        return written

    def tool(self, definition: Row) -> Row:
        return {"type": "function", "function": definition}

    def usage(self, response: Row) -> Usage:
        used = mapping(response.get("usage"))
        cached = mapping(used.get("prompt_tokens_details")).get("cached_tokens") or 0
        return Usage(
            input=used.get("prompt_tokens") or 0, output=used.get("completion_tokens") or 0, cached=cached
        )

    def joined(self, messages: Sequence[Row]) -> list[Row]:
        return list(messages)

    def request(self, messages: Sequence[Message]) -> Row:
        return {"messages": [self.write(message) for message in messages]}


class Anthropic:
    def parts(self, message: Row) -> list[Part]:
        role, content = message.get("role"), message.get("content")
        blocks = rows.blocks(content)
        if role == "tool" or message.get("tool_calls"):
            raise BadInput('this message is in OpenAI\'s style: open the conversation with style="openai"')
        if role == "assistant":
            calls = tuple(self.call(block) for block in blocks if block.get("type") == "tool_use")
            thinking = "\n".join(filter(None, (string(block.get("thinking")) for block in blocks)))
            fields = {"role": role, "text": rows.text_of(content), "thinking": thinking, "calls": calls}
            return [({"role": role, "content": content}, fields)]
        if role != "user":
            raise BadInput(f"a message's role must be user or assistant, not {role!r:.60}")
        parts: list[Part] = [
            ({"role": role, "content": [block]}, result(block)) for block in blocks if _is_result(block)
        ]
        said = [block for block in blocks if not _is_result(block)] if parts else content
        if said or not parts:
            parts.append(({"role": role, "content": said}, {"role": role, "text": rows.text_of(said)}))
        return parts

    def call(self, given: Row) -> ToolCall:
        return _call(given.get("id"), given.get("name"), given.get("input"))

    def write(self, message: Message, is_error: bool = False) -> Row:
        if message.role == "tool":
            block: Row = {"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}
            return {"role": "user", "content": [block | {"is_error": True} if is_error else block]}
        if not message.calls:
            return {"role": message.role, "content": message.text}
        said = [{"type": "text", "text": message.text}] if message.text else []
        uses = [
            {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
            for call in message.calls
        ]
        return {"role": message.role, "content": [*said, *uses]}

    def tool(self, definition: Row) -> Row:
        named = {key: definition[key] for key in ("name", "description")}
        return named | {"input_schema": definition["parameters"]}

    def usage(self, response: Row) -> Usage:
        used = mapping(response.get("usage"))
        cached = used.get("cache_read_input_tokens") or 0
        fresh = (used.get("input_tokens") or 0) + (used.get("cache_creation_input_tokens") or 0)
        return Usage(input=fresh + cached, output=used.get("output_tokens") or 0, cached=cached)

    def joined(self, messages: Sequence[Row]) -> list[Row]:
        """The results of one reply's calls go in one message."""
        joined: list[Row] = []
        for message in messages:
            if joined and _holds_results(joined[-1]) and _holds_results(message):
                joined[-1] = {"role": "user", "content": [*joined[-1]["content"], *message["content"]]}
            else:
                joined.append(message)
        return joined

    def request(self, messages: Sequence[Message]) -> Row:
        system = "\n\n".join(message.text for message in messages if message.role == "system")
        others = self.joined([self.write(message) for message in messages if message.role != "system"])
        return {"system": system, "messages": others} if system else {"messages": others}


STYLES: dict[str, Style] = {"openai": OpenAI(), "anthropic": Anthropic()}


def plain(given: object) -> Row:
    """A copy, as JSON values, of a dict or of an SDK's object. Raises BadInput."""
    try:
        value = to_jsonable_python(given, exclude_none=True)
    except PydanticSerializationError as error:
        raise BadInput(f"a message must be JSON: {error}") from None
    except UnicodeEncodeError:  # a lone surrogate, which the json module takes
        value = json.loads(json.dumps(given, default=to_jsonable_python))
    if not isinstance(value, dict):
        raise BadInput(f"expected a dict or an SDK's object, not a {type(given).__name__}")
    return value


def result(block: Row) -> dict[str, Any]:
    """The fields of the entry for an Anthropic `tool_result`."""
    content = block.get("content")
    return {
        "role": "tool",
        "text": rows.text_of(content),
        "call_id": string(block.get("tool_use_id")),
        "is_error": block.get("is_error") is True,
        "images": rows.images_of(content),
    }


def _call(call_id: object, name: object, arguments: object) -> ToolCall:
    if not string(name):
        raise BadInput("a tool call has no name where its style puts one")
    return ToolCall(id=string(call_id), name=string(name), arguments=rows.arguments(arguments))


def _is_result(block: Row) -> bool:
    return block.get("type") == "tool_result"


def _holds_results(message: Row) -> bool:
    return any(map(_is_result, rows.blocks(message.get("content"))))
