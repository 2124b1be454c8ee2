"""Turns raw Pi entries, in order, into our entries and the results that were stored among them."""

from collections.abc import Iterable

from contemplator.entries import Entry
from contemplator.pifiles import messages
from contemplator.pifiles.legacy import Legacy
from contemplator.pifiles.outline import Outline
from contemplator.pifiles.reader import Raw, Warn
from contemplator.text.lines import to_datetime, to_milliseconds
from contemplator_events.records import Event


class Transcript:
    """Keeps what it needs of earlier entries, so a live session can be converted a turn at a time."""

    def __init__(self, header: Raw, warn: Warn) -> None:
        self.outline = Outline()
        self._legacy = Legacy(self.outline, warn)
        self._time = messages.time_of(header) or to_datetime(0)
        self._warn = warn

    def convert(self, raws: Iterable[Raw]) -> list[Entry | Event]:
        """Each entry has an id, and comes after its parent. Entries that were seen before are passed over."""
        converted: list[Entry | Event] = []
        for raw in raws:
            if raw["id"] in self.outline.nearest:
                continue
            self._time = messages.time_of(raw) or self._time
            parent = self.outline.nearest.get(raw.get("parentId") or "")
            if fields := messages.conversation(raw):
                entry = Entry.model_construct(id=raw["id"], parent=parent, time=self._time, **fields)
                self.outline.add(entry)
                converted.append(entry)
            else:
                self.outline.nearest[raw["id"]] = parent
                if raw.get("type") == "custom":
                    converted += self._legacy.events(raw, parent, to_milliseconds(self._time))
        return converted
