"""Entries as a host hands them in, and their way into events: checked, cleaned and counted."""

import re
from collections.abc import Container, Iterable
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, field_validator

from contemplator.core.ledger.tree import joined
from contemplator.core.text import tokens
from contemplator.core.text.clean import clean, clean_json
from contemplator.core.text.times import to_milliseconds
from contemplator_events.errors import BadInput
from contemplator_events.ids import fingerprint
from contemplator_events.types.conversation import EntryRecorded
from contemplator_events.types.records import Speaker, ToolCall

MAX_ENTRY_CHARACTERS = 64_000_000
OWN_TOOLS = frozenset(
    {"recall", "search_memories", "memory_search", "conversation_search", "compact_context"}
)
_ID = re.compile(r"[^\s\[\],]{1,200}")


class Entry(BaseModel):
    """One message of a conversation. `parent` is the id of the message before it on its branch.

    An assistant's entry lists its tool `calls`; a tool's entry answers one by `call_id`. `time` is the
    time of publishing unless it is given. Set `own` on text that came from contemplator itself.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    id: str
    parent: str | None = None
    role: Speaker
    text: str = ""
    time: datetime | None = None
    thinking: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    tool: str = ""
    is_error: bool = False
    own: bool = False

    @field_validator("role", mode="before")
    @classmethod
    def _accept_pi_spelling(cls, role: Any) -> Any:
        return "tool" if role == "toolResult" else role


def check_id(kind: str, some_id: str) -> None:
    if not _ID.fullmatch(some_id) or not some_id.isprintable():
        raise BadInput(
            f"{some_id[:60]!r} cannot be {kind} id: use 1 to 200 printable characters "
            "with no spaces, commas or square brackets"
        )


def record(entries: Iterable[Entry], known: Container[str], now: int) -> list[EntryRecorded]:
    """Events for the entries that are new. It raises before anything is stored."""
    events: dict[str, EntryRecorded] = {}
    for entry in entries:
        if entry.id in known or entry.id in events:
            continue
        check_id("an entry", entry.id)
        if entry.parent is not None and entry.parent not in known and entry.parent not in events:
            raise BadInput(
                f"entry {entry.id!r} names the parent {entry.parent!r}, which does not come before it"
            )
        events[entry.id] = _record(entry, now)
    return list(events.values())


def _record(entry: Entry, now: int) -> EntryRecorded:
    calls = tuple(
        ToolCall(id=_call_id(call.id), name=clean(call.name), arguments=clean_json(call.arguments))
        for call in entry.calls
    )
    _check_size(entry.id, len(entry.text) + len(entry.thinking))
    said, thinking = clean(entry.text), clean(entry.thinking)
    text = joined(said, thinking, calls)
    _check_size(entry.id, len(text))
    return EntryRecorded(
        id=entry.id,
        parent=entry.parent,
        role=entry.role,
        text=said,
        thinking=thinking,
        calls=calls,
        call_id=_call_id(entry.call_id),
        tool=clean(entry.tool),
        is_error=entry.is_error,
        own=entry.own or entry.tool in OWN_TOOLS,
        at=to_milliseconds(entry.time) if entry.time else now,
        tokens=tokens.estimate(text),
        digest=fingerprint("digest", entry.id, text),
    )


def _call_id(given: str) -> str:
    """Some providers' ids run to hundreds of characters, and all that matters is which ones are equal."""
    return given if len(given) <= 12 and given.isascii() else fingerprint(ascii(given), length=8)


def _check_size(entry_id: str, characters: int) -> None:
    if characters > MAX_ENTRY_CHARACTERS:
        raise BadInput(
            f"entry {entry_id!r} has {characters:,} characters; the limit is {MAX_ENTRY_CHARACTERS:,}"
        )
