"""Events that a client writes: what was said, and what the user or the host asked for."""

from typing import Any, Literal

from contemplator_events.ids import fingerprint
from contemplator_events.types.records import Event, RecordedCall, SaidBy, Speaker

USUAL_AUTHORS: dict[Speaker, SaidBy] = {
    "user": "user",
    "assistant": "agent",
    "tool": "tool",
    "shell": "tool",
    "context": "host",
}


class SessionOpened(Event):
    """The first event of a session. `parent` is the session that it was forked from.

    `host` names the program that the conversation ran in, and `project` the id of its project, if that
    was known. A `private` one gives nothing to its project: it is a subagent's, or capture was off.
    """

    type: Literal["session_opened"] = "session_opened"
    v: Literal[2] = 2  # type: ignore[assignment]
    at: int
    cwd: str = ""
    parent: str = ""
    file: str = ""
    private: bool = False
    host: str = ""
    project: str = ""

    def key(self) -> str:
        return "opened"


class SessionConfigured(Event):
    """The client's settings that differ from a fixed baseline. They replace the previous ones."""

    type: Literal["session_configured"] = "session_configured"
    values: dict[str, Any] = {}


class EntryRecorded(Event):
    """One node of the conversation tree. It becomes the leaf.

    `digest` is the id of its digest line. `own` marks our own output, which is never observed.
    `said_by` is set where the role does not tell who really spoke, and `sender` names that skill or extension.
    `attached` is the text of a skill that came with a user's message. `nested` are the calls that a tool made
    itself, without their arguments. `images` is a hash of the pictures that were left out.
    """

    type: Literal["entry_recorded"] = "entry_recorded"
    v: Literal[2] = 2  # type: ignore[assignment]
    id: str
    parent: str | None = None
    role: Speaker
    text: str = ""
    thinking: str = ""
    calls: tuple[RecordedCall, ...] = ()
    call_id: str = ""
    tool: str = ""
    is_error: bool = False
    own: bool = False
    at: int
    tokens: int
    digest: str
    said_by: SaidBy | None = None
    sender: str = ""
    attached: str = ""
    nested: tuple[RecordedCall, ...] = ()
    images: str = ""

    @property
    def author(self) -> SaidBy:
        """Who really spoke."""
        return "us" if self.own else self.said_by or USUAL_AUTHORS[self.role]

    @property
    def digest_id(self) -> str:
        return self.digest

    def key(self) -> str:
        return f"e{self.id}"


class LeafMoved(Event):
    """The user went to another place in the tree. A null leaf is the place before the first entry."""

    type: Literal["leaf_moved"] = "leaf_moved"
    leaf: str | None = None


class MemoryRetracted(Event):
    """The user took a memory back, on every branch."""

    type: Literal["memory_retracted"] = "memory_retracted"
    id: str

    def key(self) -> str:
        return f"r{self.id}"


class CompactionRecorded(Event):
    """`text` replaced the agent's context. The other values reproduce it, and `sha256` proves it.

    Version 1 stored no text: that is null, and the first renderer gives it again.
    """

    type: Literal["compaction_recorded"] = "compaction_recorded"
    v: Literal[2] = 2  # type: ignore[assignment]
    at: int
    leaf: str | None = None
    first_kept: str | None = None
    position: int
    cap: int
    renderer: int
    sha256: str
    text: str | None = None

    def key(self) -> str:
        return f"c{fingerprint(str(self.position), str(self.leaf), self.sha256)}"


class TextRedacted(Event):
    """Text was erased from this stream's earlier events, of which the first is at `first_position`."""

    type: Literal["text_redacted"] = "text_redacted"
    at: int = 0
    first_position: int
