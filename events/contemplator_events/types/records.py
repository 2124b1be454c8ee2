"""The values that events carry. Times are milliseconds since the Unix epoch."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Speaker = Literal["user", "assistant", "tool", "shell", "context"]
Role = Literal["observer", "summarizer", "contemplator", "reviewer", "dreamer"]
Basis = Literal["user", "tool", "agent"]
Relevance = Literal["low", "medium", "high", "critical"]
Retention = Literal["ephemeral", "contextual", "durable"]
MemoryKind = Literal["observation", "summary", "thread", "signal", "review"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Event(Record):
    """A fact in a stream. `v` is the version of its type's format."""

    type: str
    v: Literal[1] = 1

    def key(self) -> str:
        """A stream holds one event per key. The empty key means that repeats are harmless."""
        return ""


class ToolCall(Record):
    """A tool that a model asked for."""

    id: str
    name: str
    arguments: dict[str, Any] = {}


class MemoryRecord(Record):
    """One memory. `sources` are entry ids; `cites`, `consumes` and `supersedes` are memory ids."""

    id: str
    kind: MemoryKind = "observation"
    text: str
    at: int
    tokens: int
    sources: tuple[str, ...] = ()
    cites: tuple[str, ...] = ()
    consumes: tuple[str, ...] = ()
    supersedes: tuple[str, ...] = ()
    basis: Basis = "agent"
    relevance: Relevance = "medium"
    retention: Retention = "contextual"


class Usage(Record):
    """What one model call cost. `input` includes `cached`."""

    input: int = 0
    output: int = 0
    cached: int = 0
    usd: float = 0.0

    @property
    def tokens(self) -> int:
        return self.input + self.output


class Message(Record):
    """One message between an agent and its model."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
