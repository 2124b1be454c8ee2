"""What the agents need of a model, whichever way it is reached."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Protocol

from contemplator.core.text import tokens
from contemplator_events.types.records import Message, Usage

CUT_OFF = "the model's reply was cut off by its length limit"


@dataclass(frozen=True)
class Request:
    """One request to a model. `max_output` is in tokens."""

    messages: tuple[Message, ...]
    tools: list[dict[str, Any]]
    max_output: int

    def tokens(self) -> int:
        calls = [json.dumps(call.arguments) for message in self.messages for call in message.calls]
        parts = [json.dumps(self.tools), *calls, *(message.text for message in self.messages)]
        return sum(tokens.estimate(part) + 8 for part in parts)

    def sha256(self) -> str:
        messages = [message.model_dump(exclude_defaults=True) for message in self.messages]
        return hashlib.sha256(json.dumps([messages, self.tools]).encode()).hexdigest()


@dataclass(frozen=True)
class Reply:
    """A model's answer. `cut_off` is true if it ended at the limit on output."""

    message: Message
    usage: Usage
    cut_off: bool = False


class Model(Protocol):
    """A language model. `window` and `max_output` are in tokens, and 0 where they are not known."""

    name: str
    window: int
    max_output: int

    def price(self, usage: Usage) -> float | None:
        """The cost in dollars, if the model's rates are known."""

    def complete(self, request: Request, seconds: float) -> Reply:
        """Raises Failure, and never takes longer than `seconds`."""
