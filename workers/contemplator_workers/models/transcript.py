"""A run's turns as one model is to see them.

Providers sign their reasoning, and refuse a tool call that comes back without it. So a model gets its own
replies back as they came, and any other call (an earlier attempt's, or another model's) retold as text.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from contemplator_events.types.records import Message
from contemplator_workers.models.model import Request

TOOLS_AS_TEXT = (
    'To call a tool, answer with one JSON object and nothing else: {"name": ..., "arguments": {...}}.\n'
    "The tools:\n"
)


@dataclass(frozen=True)
class Turn:
    """`original` is the reply as the provider gave it. `cached` asks for a cache mark after this turn."""

    message: Message
    original: Any = None
    cached: bool = False


class Transcript:
    """A run's requests only grow, so a reply is known by its index among the messages."""

    def __init__(self) -> None:
        self._own: dict[int, tuple[Any, Sequence[Any]]] = {}

    def keep(self, request: Request, original: Any, call_ids: Sequence[Any]) -> None:
        """Keep the reply to a request. Its calls' ids are needed too, since cleaning can change them."""
        self._own[len(request.messages)] = original, call_ids

    def turns(self, request: Request, tools_as_text: bool) -> list[Turn]:
        turns = []
        ids: dict[str, str] = {}
        for index, message in enumerate(request.messages):
            original, call_ids = self._own.get(index, (None, ()))
            if message.role == "system" and tools_as_text:
                tools = "\n".join(map(json.dumps, request.tools))
                message = Message(role="system", text=f"{message.text}\n\n{TOOLS_AS_TEXT}{tools}")
            elif message.calls and (original is None or tools_as_text):
                calls = (
                    json.dumps({"name": call.name, "arguments": call.arguments}) for call in message.calls
                )
                message = Message(role="assistant", text="\n".join([message.text, *calls]).strip())
                original, ids = None, {}
            elif message.calls:
                ids = {
                    call.id: str(given or call.id)
                    for call, given in zip(message.calls, call_ids, strict=True)
                }
                own = tuple(call.model_copy(update={"id": ids[call.id]}) for call in message.calls)
                message = message.model_copy(update={"calls": own})
            elif message.role == "tool" and message.call_id in ids:
                message = message.model_copy(update={"call_id": ids[message.call_id]})
            elif message.role == "tool":
                message = Message(role="user", text=f"The tool answered:\n{message.text}")
            turns.append(Turn(message, original, index in request.cache_at))
        return turns
