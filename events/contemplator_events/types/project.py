"""The events of a project's stream. It also holds `session_configured` and the events about jobs."""

from typing import Literal

from contemplator_events.types.records import Basis, Event, Record

Category = Literal[
    "preference", "lesson", "pattern", "decision", "done", "mistake", "fact",
    "persona", "episode", "instruction",
]  # fmt: skip
Author = Literal["dreamer", "user", "file", "repository", "agent"]
Destination = Literal["enforcement", "skill", "project_rule", "global"]
Status = Literal["proposed", "applied", "rejected"]


class Trigger(Record):
    """The tool calls that an enforced note is about, and what happens to them."""

    kind: Literal["bash_contains", "bash_regex", "tool_name", "file_modified"]
    value: str
    action: Literal["warn", "block"] = "warn"


class NoteRecord(Record):
    """A note. `evidence` holds "SESSION_ID/MEMORY_ID", and `origins` one id for each independent piece of it.

    `by` is "file" for a line that this user typed, and "repository" for one that arrived with the checkout.
    """

    id: str
    category: Category
    text: str
    at: int
    by: Author
    basis: Basis
    evidence: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()
    replaces: tuple[str, ...] = ()
    trigger: Trigger | None = None


class Reinforcement(Record):
    """New evidence for a note that stays as it is."""

    note: str
    at: int
    evidence: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()


class PageRecord(Record):
    """A scene cites notes, and the doctrine cites scenes. A skill cites the note that it spells out."""

    id: str
    kind: Literal["scene", "doctrine", "skill"]
    name: str
    title: str = ""
    text: str
    at: int
    by: Author
    basis: Basis = "agent"
    cites: tuple[str, ...] = ()

    @property
    def is_user_written(self) -> bool:
        return self.by != "dreamer" and self.basis == "user"


class SessionOffered(Event):
    """A session of this project has something that the dreamer has not read."""

    type: Literal["session_offered"] = "session_offered"
    session: str
    at: int


class Quote(Record):
    """A line of a session. `position` is its place in that log, and `origins` the user's message behind it."""

    id: str
    text: str
    position: int = 0
    origins: tuple[str, ...] = ()


class HandoffRecorded(Event):
    """Where a session stands, for the project's next one. It replaces that session's earlier handoff.

    `requests` are the user's first and last messages. `corrections` are the latest first, and null if they
    have not changed. `unobserved` says that the observer has not read the session's end.
    """

    type: Literal["handoff_recorded"] = "handoff_recorded"
    session: str
    at: int
    requests: tuple[Quote, ...] = ()
    threads: tuple[Quote, ...] = ()
    next_action: tuple[Quote, ...] = ()
    corrections: tuple[Quote, ...] | None = None
    unobserved: bool = False


class DreamRequested(Event):
    """`checkout` is the one whose files get the dream's notes."""

    type: Literal["dream_requested"] = "dream_requested"
    v: Literal[2] = 2  # type: ignore[assignment]
    at: int
    checkout: str = ""


class DreamingSwitched(Event):
    """The user turned automatic dreaming on or off for this project."""

    type: Literal["dreaming_switched"] = "dreaming_switched"
    on: bool


class DreamRecorded(Event):
    """A pass over the offers up to `position`.

    `watermarks` are the log positions up to which sessions have been read. `examined` lists those that
    have nothing more for now, trivial ones included. `first_release` marks one that was stored as version 1,
    whose notes had not yet been compared with the forgotten ones.
    """

    type: Literal["dream_recorded"] = "dream_recorded"
    v: Literal[2] = 2  # type: ignore[assignment]
    first_release: bool = False
    run: str = ""
    at: int
    position: int
    watermarks: dict[str, int] = {}
    examined: tuple[str, ...] = ()
    notes: tuple[NoteRecord, ...] = ()
    reinforced: tuple[Reinforcement, ...] = ()


class ConsolidationRecorded(Event):
    """The dreamer has rewritten its scenes and its doctrine from the notes as they were at `position`."""

    type: Literal["consolidation_recorded"] = "consolidation_recorded"
    run: str = ""
    at: int
    position: int
    pages: tuple[PageRecord, ...] = ()


class NoteStored(Event):
    """A note was stored by a command, or read from a topic file."""

    type: Literal["note_stored"] = "note_stored"
    v: Literal[2] = 2  # type: ignore[assignment]
    note: NoteRecord


class NoteMarked(Event):
    type: Literal["note_marked"] = "note_marked"
    id: str
    pinned: bool
    enforced: bool


class NoteGuarded(Event):
    """A note was given a trigger, or lost it. One that is `by` the repository only warns."""

    type: Literal["note_guarded"] = "note_guarded"
    id: str
    trigger: Trigger | None = None
    by: Literal["user", "repository"] = "user"


class NoteRestored(Event):
    """The line of a note, or the file of a page, was put back. It is active again, with all that it had."""

    type: Literal["note_restored"] = "note_restored"
    id: str


class NoticesGiven(Event):
    """These notes, pages and offers need not be brought to the user's attention again."""

    type: Literal["notices_given"] = "notices_given"
    ids: tuple[str, ...]


class PageEdited(Event):
    """A scene or the doctrine was read from its file. The dreamer leaves alone one that the user wrote."""

    type: Literal["page_edited"] = "page_edited"
    v: Literal[2] = 2  # type: ignore[assignment]
    page: PageRecord


class NoteForgotten(Event):
    """A person took back a note, a page or a session's memory. No dream brings it, or its evidence, back.

    Where the note's words are then erased, `digest` still tells its line in a topic file.
    """

    type: Literal["note_forgotten"] = "note_forgotten"
    id: str
    digest: str = ""

    @property
    def text_hash(self) -> str:
        return self.digest


class PromotionDecided(Event):
    type: Literal["promotion_decided"] = "promotion_decided"
    v: Literal[2] = 2  # type: ignore[assignment]
    note: str
    destination: Destination
    status: Status
