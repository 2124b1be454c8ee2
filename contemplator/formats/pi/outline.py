"""The shape of a Pi session without its text: enough to place a stored result."""

from collections.abc import Iterator
from dataclasses import dataclass

from contemplator.core.intake.entries import Entry
from contemplator.core.text.times import to_milliseconds
from contemplator_events.types.conversation import USUAL_AUTHORS
from contemplator_events.types.records import SaidBy, Speaker


@dataclass(frozen=True, slots=True)
class EntryOutline:
    """An entry without its text."""

    id: str
    parent: str | None
    role: Speaker
    calls: bool
    at: int

    @property
    def author(self) -> SaidBy:
        return USUAL_AUTHORS[self.role]


class Outline:
    def __init__(self) -> None:
        self.entries: dict[str, EntryOutline] = {}
        self.nearest: dict[str, str | None] = {}
        """For every Pi entry: itself if it carries conversation, or else its nearest ancestor that does."""

    def add(self, entry: Entry) -> None:
        at = to_milliseconds(entry.time) if entry.time else 0
        self.entries[entry.id] = EntryOutline(entry.id, entry.parent, entry.role, bool(entry.calls), at)
        self.nearest[entry.id] = entry.id

    def lineage(self, entry_id: str | None) -> Iterator[str]:
        while entry_id:
            yield entry_id
            entry_id = self.entries[entry_id].parent
