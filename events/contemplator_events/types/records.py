"""The values that events carry. Times are milliseconds since the Unix epoch."""

import shlex
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Speaker = Literal["user", "assistant", "tool", "shell", "context"]
SaidBy = Literal["user", "agent", "tool", "skill", "extension", "delegator", "host", "us"]
CallKind = Literal["read", "write", "run", "ask", "delegate", "plan", "wait", "own", "other"]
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


class RecordedCall(ToolCall):
    """An agent's tool call, with what it does. `name` is only shown: `kind` says what it means.

    `paths` are the files that a "read" reads, or that any other kind writes. So that no text is stored twice,
    `command_at` and `edits_at` say where the arguments hold the command, and the old and the new text of each
    edit, as in "edits.0.newText". An edit with no old text replaces the whole file.
    """

    kind: CallKind = "other"
    paths: tuple[str, ...] = ()
    command_at: str = ""
    edits_at: tuple[tuple[str, str], ...] = ()

    @property
    def command(self) -> str:
        return self._text_at(self.command_at) if self.command_at else ""

    @property
    def edits(self) -> list[tuple[str | None, str]]:
        return [(self._text_at(old) if old else None, self._text_at(new)) for old, new in self.edits_at]

    @property
    def written(self) -> tuple[str, ...]:
        return () if self.kind == "read" else self.paths

    def _text_at(self, location: str) -> str:
        value: Any = self.arguments
        try:
            for step in location.split("."):
                value = value[int(step) if isinstance(value, list) else step]
        except (LookupError, TypeError, ValueError):  # a redaction or a deletion has changed the arguments
            return ""
        return shlex.join(map(str, value)) if isinstance(value, list) else str(value)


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
