"""Turns raw Pi entries, in order, into our entries and the results that were stored among them."""

from collections.abc import Iterable
from dataclasses import dataclass

from contemplator.core.intake import memories
from contemplator.core.intake.entries import HostEntry, Item
from contemplator.core.text.clean import clean
from contemplator.core.text.times import to_datetime, to_milliseconds
from contemplator.formats.pi import messages, mirror
from contemplator.formats.pi.legacy import Legacy
from contemplator.formats.pi.messages import mapping, string
from contemplator.formats.pi.outline import Outline
from contemplator.formats.pi.reader import Raw
from contemplator.formats.transcript import Warn
from contemplator_events.errors import UnreadableEvent
from contemplator_events.types.opinion import ProbeDelivered
from contemplator_events.types.records import Event
from contemplator_events.types.results import EntryEdited, HostSummarized


@dataclass
class Compaction:
    """One of Pi's compactions. `last_dropped` is the last of our entries that it took out of the context."""

    id: str
    summary: str
    last_dropped: str | None


class Converter:
    """Keeps what it needs of earlier entries, so a live session can be converted a turn at a time."""

    def __init__(self, header: Raw, warn: Warn, delegated: bool = False) -> None:
        """In a `delegated` session, the prompts come from another agent."""
        self.delegated = delegated
        self.outline = Outline()
        self.compactions: dict[str, Compaction] = {}
        """For a Pi entry, the latest compaction on the way to it."""
        self.stored: set[str] = set()
        """The keys of the events, and the ids of the model calls, that the file already holds."""
        self._legacy = Legacy(self.outline, warn)
        self._time = messages.time_of(header) or to_datetime(0)
        self._warn = warn

    def convert(self, raws: Iterable[Raw]) -> list[Item]:
        """Each entry has an id, and comes after its parent. Entries that were seen before are passed over."""
        converted: list[Item] = []
        for raw in raws:
            if raw["id"] in self.outline.nearest:
                continue
            self._time = messages.time_of(raw) or self._time
            parent = self.outline.nearest.get(raw.get("parentId") or "")
            if compaction := self.compactions.get(raw.get("parentId") or ""):
                self.compactions[raw["id"]] = compaction
            if fields := messages.conversation(raw):
                if self.delegated and fields["role"] == "user":
                    fields["said_by"] = "delegator"
                entry = HostEntry.model_construct(id=raw["id"], parent=parent, time=self._time, **fields)
                self.outline.add(entry)
                converted.append(entry)
            else:
                self.outline.nearest[raw["id"]] = parent
            events = self._events(raw, self.outline.nearest[raw["id"]])
            self.stored.update(event.key() for event in events)
            converted += events
        return converted

    def last_dropped(self, first_kept: str) -> str | None:
        """The last of our entries before one of Pi's."""
        outlined = self.outline.entries.get(first_kept)
        return outlined.parent if outlined else self.outline.nearest.get(first_kept)

    def _events(self, raw: Raw, nearest: str | None) -> list[Event]:
        match raw.get("type"), raw.get("customType"):
            case "custom", mirror.CUSTOM_TYPE:
                try:
                    event = mirror.read(raw.get("data"), self.outline)
                except UnreadableEvent as error:
                    self._warn(f"the memory in entry {raw['id']!r} {error}; it was skipped")
                    return []
                return [event] if event else []
            case "custom", _:
                return self._legacy.events(raw, nearest, to_milliseconds(self._time))
            case "custom_message", mirror.PROBE_TYPE if nearest:
                probe_id = string(mapping(raw.get("details")).get("id"))
                return [ProbeDelivered(anchor=nearest, id=probe_id)] if probe_id.isalnum() else []
            case "usage", _ if raw.get("kind") == mirror.USAGE_KIND:
                self.stored.add(string(raw.get("note")).rpartition(" ")[2])
            case "compaction", _:
                kept = string(raw.get("firstKeptEntryId"))
                dropped = self.last_dropped(kept) if kept in self.outline.nearest else nearest
                summary = string(raw.get("summary"))
                self.compactions[raw["id"]] = Compaction(raw["id"], summary, dropped)
                if nearest and summary.strip() and not messages.is_ours(raw):
                    at = to_milliseconds(self._time)
                    record = memories.record("summary", summary, at, sources=(nearest,))
                    return [HostSummarized(anchor=nearest, summary=record)]
            case "context_edit", _ if string(raw.get("targetId")) in self.outline.entries and nearest:
                text = clean(messages.replacement(raw)) or None
                return [
                    EntryEdited(
                        anchor=nearest, target=raw["targetId"], at=to_milliseconds(self._time), text=text
                    )
                ]
        return []
