"""What a fork inherits: its parent's results on the copied path, and the retractions. No spend, no jobs."""

from collections.abc import Container

from contemplator.core.ledger.ledger import Ledger
from contemplator_events.types import results as ev
from contemplator_events.types.conversation import MemoryRetracted
from contemplator_events.types.records import Event

_REQUESTS = (ev.ObservationRequested, ev.SummaryRequested)


def inherited(parent: Ledger, copied: Container[str]) -> list[Event]:
    """`copied` holds the ids of the entries that the fork starts with."""
    events: list[Event] = [
        result.event
        for result in parent.results
        if (result.anchor is None or result.anchor.id in copied) and not isinstance(result.event, _REQUESTS)
    ]
    return events + [MemoryRetracted(id=memory_id) for memory_id in sorted(parent.retracted)]
