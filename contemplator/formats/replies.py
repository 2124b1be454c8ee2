"""What converters share: a reply that its host wrote in several rows, and a summary that the host wrote."""

from dataclasses import dataclass, field
from datetime import datetime

from contemplator.core.intake import memories
from contemplator.core.intake.entries import HostEntry, stored_time
from contemplator_events.types.records import ToolCall
from contemplator_events.types.results import HostSummarized


@dataclass
class Reply:
    """The parts of one reply so far. Its `id` is its last part's, so a file read in mid-reply loses nothing."""

    id: str
    time: datetime
    texts: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)

    def entry(self, parent: str | None) -> HostEntry | None:
        text, thinking = ("\n".join(filter(None, parts)) for parts in (self.texts, self.thoughts))
        if not (text or thinking or self.calls):
            return None
        return HostEntry.model_construct(
            id=self.id,
            parent=parent,
            role="assistant",
            time=self.time,
            text=text,
            thinking=thinking,
            calls=tuple(self.calls),
        )


def host_summary(anchor: str, text: str, time: datetime) -> HostSummarized:
    record = memories.record("summary", text, stored_time(time), sources=(anchor,))
    return HostSummarized(anchor=anchor, summary=record)
