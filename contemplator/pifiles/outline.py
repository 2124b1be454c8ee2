"""The shape of a Pi session without its text: enough to place a stored result."""

from collections.abc import Iterator
from dataclasses import dataclass

from contemplator.entries import Entry
from contemplator.text.lines import to_milliseconds
from contemplator_events.records import Speaker


@dataclass(frozen=True, slots=True)
class Place:
    id: str
    parent: str | None
    role: Speaker
    calls: bool
    at: int


class Outline:
    def __init__(self) -> None:
        self.places: dict[str, Place] = {}
        self.nearest: dict[str, str | None] = {}
        """For every Pi entry: itself if it carries conversation, or else its nearest ancestor that does."""

    def add(self, entry: Entry) -> None:
        at = to_milliseconds(entry.time) if entry.time else 0
        self.places[entry.id] = Place(entry.id, entry.parent, entry.role, bool(entry.calls), at)
        self.nearest[entry.id] = entry.id

    def lineage(self, entry_id: str | None) -> Iterator[str]:
        while entry_id:
            yield entry_id
            entry_id = self.places[entry_id].parent
