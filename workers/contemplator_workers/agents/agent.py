"""What the loop and the job need of an agent."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, ClassVar

from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.settings import SessionSettings
from contemplator.core.text.lines import clip
from contemplator_events.types.records import Event, Message, Role, ToolCall, Usage
from contemplator_workers import prompts
from contemplator_workers.models import replies
from contemplator_workers.models.failure import Failure
from contemplator_workers.models.model import Request

ASSUMED_WINDOW_TOKENS = 128_000
MAX_OUTPUT_TOKENS = 16_000
MAX_PROSE_CHARACTERS = 4000  # characters of an earlier reply that are worth sending back


class Refused(Exception):
    """A tool call was not accepted. The message tells the model why."""


class Room:
    window: int

    def share(self, parts: int, most: int) -> int:
        """That part of the model's window, up to a limit."""
        return min((self.window or ASSUMED_WINDOW_TOKENS) // parts, most)


@dataclass(frozen=True)
class AgentInput(Room):
    """All that a request is built from, so that the same log position gives the same request.

    `ledger` and `branch` may be used only while the agent is being built; its tools use `read`.
    `window` is 0 if unknown.
    """

    ledger: Ledger
    branch: Branch
    settings: SessionSettings
    window: int
    now: int
    read: Callable[[], AbstractContextManager[Ledger]]


class Agent(ABC):
    """A subclass has one method for each of its tools, of the same name."""

    role: ClassVar[Role]
    prompt_name: ClassVar[str] = ""
    corrections: ClassVar[int] = 1
    """How many faulty replies are answered before the run gives up."""

    def __init__(self, given: Room, **switches: bool | str) -> None:
        self.prompt = prompts.load(self.prompt_name or self.role, **switches)
        self.tools = self.prompt.tools
        self.max_output = given.share(4, MAX_OUTPUT_TOKENS)
        self.opening: list[str] = []
        self.closing: list[str] = []
        """Texts that come last in every request, after the turns so far."""
        self.inputs: tuple[str, ...] = ()
        self.size = 0
        """The tokens of the input that could be halved."""
        self.history: list[Message] = []
        """The turns of earlier attempts, for an agent that resumes."""
        self.done = False
        self.exhausted = ""
        """Why no further request may be made, once that is so."""

    @property
    def nudge(self) -> str:
        return f"Answer only with a tool call: {', '.join(tool['name'] for tool in self.tools)}."

    def request(self, turns: Sequence[Message]) -> Request:
        opening, closing = (
            [Message(role="user", text=text) for text in part] for part in (self.opening, self.closing)
        )
        turns = [
            turn.model_copy(update={"text": clip(turn.text, MAX_PROSE_CHARACTERS)})
            if turn.role == "assistant"
            else turn
            for turn in turns
        ]
        system = Message(role="system", text=self.prompt.system)
        return Request((system, *opening, *turns, *closing), self.tools, self.max_output)

    def use(self, call: ToolCall) -> str:
        if not any(call.name == tool["name"] for tool in self.tools):
            raise Refused(f"There is no tool {call.name[:60]!r}. {self.nudge}")
        if replies.UNREADABLE in call.arguments:
            raise Refused(f"The arguments of {call.name} were not a valid JSON object.")
        tool: Callable[[dict[str, Any]], str] = getattr(self, call.name)
        return tool(call.arguments)

    def charge(self, usage: Usage) -> None:  # noqa: B027
        """Told after each reply, for an agent with a budget of its own."""

    def give_up(self, reason: str) -> None:
        """The run ended before the agent was done. An agent that has an honest outcome for that returns."""
        raise Failure("reply", f"the model's reply was unusable: {reason}")

    @abstractmethod
    def results(self) -> Sequence[Event]:
        """What to append when the run has ended."""
