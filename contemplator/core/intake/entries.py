"""Entries as a host hands them in, and their way into events: checked, cleaned and counted."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, Protocol

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from contemplator.core.ledger.tree import Node, find_call, joined
from contemplator.core.text import tokens
from contemplator.core.text.clean import clean, clean_json
from contemplator.core.text.times import to_milliseconds
from contemplator_events.errors import BadInput
from contemplator_events.ids import fingerprint
from contemplator_events.types.conversation import EntryRecorded
from contemplator_events.types.records import CallKind, Event, RecordedCall, SaidBy, Speaker, ToolCall

MAX_ENTRY_CHARACTERS = 64_000_000
# A year inside each end of the calendar, so that any stored time can be shown and counted from.
_EARLIEST, _LATEST = to_milliseconds(datetime(2, 1, 1)), to_milliseconds(datetime(9999, 1, 1))
_WITHOUT_TEXT = {"id": "", "arguments": {}, "command_at": "", "edits_at": ()}
_PICTURE = re.compile(r";base64,([A-Za-z0-9+/=]+)")
_ID = re.compile(r"[^\s\[\],]{1,200}")


class BadEntry(ValidationError, BadInput):
    """A wrong field of an `Entry`. Programs catch it as either of its bases."""

    def __str__(self) -> str:
        causes = (f"{'.'.join(map(str, error['loc']))}: {error['msg']}" for error in self.errors())
        return f"{self.title} is wrong: {'; '.join(causes)}"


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

    if not TYPE_CHECKING:  # which would take this for the fields' signature

        def __init__(self, /, **data: Any) -> None:
            try:
                super().__init__(**data)
            except ValidationError as error:
                title = f"entry {str(data.get('id', ''))[:60]!r}"
                raise BadEntry.from_exception_data(title, error.errors()) from None

    @field_validator("role", mode="before")
    @classmethod
    def _accept_pi_spelling(cls, role: Any) -> Any:
        return "tool" if role == "toolResult" else role


class HostEntry(Entry):
    """An entry from a format that knows more about it. The fields are those of `EntryRecorded`."""

    said_by: SaidBy | None = None
    sender: str = ""
    attached: str = ""
    nested: tuple[ToolCall, ...] = ()
    images: str = ""


Item = Entry | Event
"""What is published: an entry, or an event that came with the entries."""


class Classifies(Protocol):
    """Says what a tool does, so that the core need not know any by name."""

    def kind_of_name(self, name: str) -> CallKind | None: ...
    def classify(self, call: ToolCall) -> RecordedCall: ...


def check_id(kind: str, some_id: str) -> None:
    if not _ID.fullmatch(some_id) or not some_id.isprintable():
        raise BadInput(
            f"{some_id[:60]!r} cannot be {kind} id: use 1 to 200 printable characters "
            "with no spaces, commas or square brackets"
        )


def stored_time(time: datetime) -> int:
    """In milliseconds since 1970."""
    return min(max(to_milliseconds(time), _EARLIEST), _LATEST)


def record(
    entries: Iterable[Entry | EntryRecorded], known: Mapping[str, Node], now: int, classifier: Classifies
) -> dict[str, Node]:
    """The entries that are new, as events in their places in the tree. It raises before anything is stored.

    An entry that is copied from another session stays exactly as it was recorded there.
    """
    new: dict[str, Node] = {}
    for entry in entries:
        if entry.id in known or entry.id in new:
            continue
        check_id("an entry", entry.id)
        parent = None if entry.parent is None else new.get(entry.parent) or known.get(entry.parent)
        if entry.parent is not None and not parent:
            raise BadInput(
                f"entry {entry.id!r} names the parent {entry.parent!r}, which does not come before it"
            )
        event = _record(entry, parent, now, classifier) if isinstance(entry, Entry) else entry
        new[entry.id] = Node(event, parent, 0)
    return new


def _record(entry: Entry, parent: Node | None, now: int, classifier: Classifies) -> EntryRecorded:
    def classified(call: ToolCall) -> RecordedCall:
        cleaned = ToolCall(id=_call_id(call.id), name=clean(call.name), arguments=clean_json(call.arguments))
        return classifier.classify(cleaned)

    _check_size(entry.id, len(entry.text) + len(entry.thinking))
    calls, call_id = tuple(map(classified, entry.calls)), _call_id(entry.call_id)
    said, thinking = clean(entry.text), clean(entry.thinking)
    more: dict[str, Any] = {}
    if isinstance(entry, HostEntry):
        nested = (
            call.model_copy(update=_WITHOUT_TEXT) for call in map(classified, entry.nested) if call.paths
        )
        more = {"said_by": entry.said_by, "sender": clean(entry.sender), "attached": clean(entry.attached)}
        more |= {"nested": tuple(nested), "images": entry.images}
    if len(said) < len(entry.text) and "data:image/" in entry.text:
        more["images"] = fingerprint(*_PICTURE.findall(entry.text), length=8)
    text = joined(said, thinking, calls, more.get("attached", ""))
    _check_size(entry.id, len(text))

    answered = find_call(parent, call_id) if entry.role == "tool" else None
    kind = answered[1].kind if answered else classifier.kind_of_name(entry.tool) if entry.tool else None
    if kind == "ask" and not entry.is_error:
        more["said_by"] = "user"
    only_looks_up = bool(calls) and not said.strip() and all(call.kind == "own" for call in calls)
    return EntryRecorded(
        id=entry.id,
        parent=entry.parent,
        role=entry.role,
        text=said,
        thinking=thinking,
        calls=calls,
        call_id=call_id,
        tool=clean(entry.tool),
        is_error=entry.is_error,
        own=entry.own or kind == "own" or only_looks_up,
        at=stored_time(entry.time) if entry.time else now,
        tokens=tokens.estimate(text),
        digest=fingerprint("digest", entry.id, text),
        **more,
    )


def _call_id(given: str) -> str:
    """Some providers' ids run to hundreds of characters, and all that matters is which ones are equal."""
    return given if len(given) <= 12 and given.isascii() else fingerprint(ascii(given), length=8)


def _check_size(entry_id: str, characters: int) -> None:
    if characters > MAX_ENTRY_CHARACTERS:
        raise BadInput(
            f"entry {entry_id!r} has {characters:,} characters; the limit is {MAX_ENTRY_CHARACTERS:,}"
        )
