"""What the agents need of a model, whichever way it is reached."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Protocol

from contemplator.core.text import tokens
from contemplator_events.types.records import Message, Usage
from contemplator_workers.models.quirks import Quirks

CUT_OFF = "the model's reply was cut off by its length limit"
THINKING_TOKENS = {
    "minimal": 2000,
    "low": 4000,
    "medium": 8000,
    "high": 16_000,
    "xhigh": 32_000,
    "max": 32_000,
}


@dataclass(frozen=True)
class Request:
    """One request to a model.

    `max_output` is the tokens that the answer may take. Room for thinking is added to it, within
    `output_budget` if there is one. `cache_at` has the index of each message that ends a prefix which a later
    request can repeat.
    """

    messages: tuple[Message, ...]
    tools: list[dict[str, Any]]
    max_output: int
    output_budget: int = 0
    cache_at: tuple[int, ...] = ()

    def texts(self) -> list[str]:
        """All that the model reads."""
        calls = [json.dumps(call.arguments) for message in self.messages for call in message.calls]
        return [json.dumps(self.tools), *calls, *(message.text for message in self.messages)]

    def tokens(self) -> int:
        return sum(tokens.estimate(text) + 8 for text in self.texts())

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
    """A language model, for one run. `window` and `max_output` are in tokens, and 0 where they are not known.

    `thinking_tokens` is the output that it may need before its answer, and `hostname` is its server's, or "".
    """

    name: str
    window: int
    max_output: int
    thinking_tokens: int
    hostname: str
    quirks: Quirks

    def price(self, usage: Usage) -> float | None:
        """The cost in dollars, if the model's rates are known."""

    def complete(self, request: Request, seconds: float, yields: bool = False) -> Reply:
        """Raises Failure, and never takes longer than `seconds`. If it `yields`, the agent may interrupt it."""


def least(*limits: int | None) -> int:
    """The tightest of some limits, where 0 and None are no limit."""
    return min(filter(None, limits), default=0)
