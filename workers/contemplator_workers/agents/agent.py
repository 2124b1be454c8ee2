"""What the loop and the job need of an agent."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, TypeVar

from contemplator.core.arguments import Tool
from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.settings import SessionSettings
from contemplator.core.text.lines import clip
from contemplator_events.ids import fingerprint
from contemplator_events.types.records import Event, Message, Role, ToolCall, Usage
from contemplator_workers import prompts
from contemplator_workers.models import replies
from contemplator_workers.models.failure import Failure
from contemplator_workers.models.model import Request

ASSUMED_WINDOW_TOKENS = 128_000
MAX_OUTPUT_TOKENS = 16_000

T = TypeVar("T", bound=Tool)


class Refused(Exception):
    """A tool call was not accepted. The message tells the model why."""


class WindowedInput:
    """An agent's input, which is sized by the model's context window. `window` is in tokens, or 0 if unknown."""

    window: int

    def share(self, parts: int, max_tokens: int) -> int:
        """The tokens in one of `parts` equal parts of the window, up to `max_tokens`."""
        return min((self.window or ASSUMED_WINDOW_TOKENS) // parts, max_tokens)


@dataclass(frozen=True)
class AgentInput(WindowedInput):
    """All that a request is built from, so that the same log position gives the same request.

    `ledger` and `branch` may be used only while the agent is being built; its tools use `read`.
    """

    ledger: Ledger
    branch: Branch
    settings: SessionSettings
    window: int
    now: int
    read: Callable[[], AbstractContextManager[Ledger]]
    project_rules: tuple[str, ...] = ()


class Agent(ABC):
    """One run of a role: its prompt, the tools that it offers the model, and the events that result."""

    role: ClassVar[Role]
    prompt_name: ClassVar[str] = ""
    corrections: ClassVar[int] = 1
    """How many faulty replies are answered before the run gives up."""
    investigates: ClassVar[bool] = False
    """True if a run seldom ends with its first reply, so that even its first request is worth caching whole."""

    def __init__(self, given: WindowedInput, **switches: bool | str) -> None:
        self.prompt = prompts.load(self.prompt_name or self.role, **switches)
        self.tools: list[dict[str, Any]] = []
        """The definitions of the tools, in the order that they were offered."""
        self._handlers: dict[str, Callable[[dict[str, Any]], str]] = {}
        self.max_output = given.share(4, MAX_OUTPUT_TOKENS)
        self.output_budget = 0
        """The most tokens that the next reply may take with its thinking, or 0 for no limit."""
        self.opening: list[str] = []
        """Texts that follow the prompt, one message each. Those that other runs repeat go here, to be cached."""
        self.closing: list[str] = []
        """Texts that change from run to run. They end a run's first request, and its turns follow them."""
        self.inputs: tuple[str, ...] = ()
        self.size = 0
        """The tokens of the input that could be halved."""
        self.history: list[Message] = []
        """The turns of earlier attempts, for an agent that resumes."""
        self.done = False
        self.exhausted = ""
        """Why no further request may be made, once that is so."""

    def offer(self, tool: type[T], handler: Callable[[T], str]) -> None:
        """Give the model a tool. `handler` answers a call of it, or raises Refused."""
        self.tools.append(_definition(tool))
        self._handlers[tool.name] = lambda arguments: handler(tool.model_validate(arguments))

    @property
    def prompt_version(self) -> str:
        """A hash of the prompt's template and of the tools' definitions."""
        return fingerprint(self.prompt.template, json.dumps(self.tools), length=8)

    @property
    def nudge(self) -> str:
        return f"Answer only with a tool call: {', '.join(self._handlers)}."

    def request(self, turns: Sequence[Message]) -> Request:
        """Each request of a run extends the one before: providers bind reasoning and caches to the prefix."""
        opening, closing = (
            [Message(role="user", text=text) for text in part if text]
            for part in (self.opening, self.closing)
        )
        turns = [
            turn.model_copy(update={"text": clip(turn.text, replies.MAX_PROSE_CHARACTERS)})
            if turn.role == "assistant"
            else turn
            for turn in turns
        ]
        system = Message(role="system", text=self.prompt.system)
        messages = (system, *opening, *closing, *turns)
        cache_at = {0, len(opening)} if closing else {0}
        if self.investigates or (turns and len(self.tools) > 1):  # with one tool, a correction is the end
            cache_at.add(len(messages) - 1)
        return Request(messages, self.tools, self.max_output, self.output_budget, tuple(sorted(cache_at)))

    def use(self, call: ToolCall) -> str:
        if call.name not in self._handlers:
            raise Refused(f"There is no tool {call.name[:60]!r}. {self.nudge}")
        if replies.UNREADABLE in call.arguments:
            raise Refused(f"The arguments of {call.name} were not a valid JSON object.")
        return self._handlers[call.name](call.arguments)

    def charge(self, usage: Usage) -> None:  # noqa: B027
        """Called after each reply, for an agent with a budget of its own."""

    def give_up(self, reason: str) -> None:
        """The run ended before the agent was done. An agent that has an honest outcome for that returns."""
        raise Failure("reply", f"the model's reply was unusable: {reason}")

    @abstractmethod
    def results(self) -> Sequence[Event]:
        """What to append when the run has ended."""


@cache
def _definition(tool: type[Tool]) -> dict[str, Any]:
    return tool.definition()
