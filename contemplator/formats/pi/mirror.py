"""The copy of our results that is kept in Pi's own file, so that memory travels with the session."""

import json
import re
from contextlib import suppress
from typing import Any

from contemplator import config
from contemplator.core.settings import SessionSettings
from contemplator.core.text.clean import clean_json
from contemplator.core.text.times import to_datetime
from contemplator.formats.pi.outline import Outline
from contemplator_events import codec
from contemplator_events.errors import UnreadableEvent
from contemplator_events.ids import MEMORY_ID
from contemplator_events.types import opinion, results
from contemplator_events.types.conversation import MemoryRetracted
from contemplator_events.types.records import Event

CUSTOM_TYPE = "contemplator.event"
PROBE_TYPE = "contemplator.probe"
USAGE_KIND = "contemplator"

# Signals and deliveries are left out: reading the file gives them again.
MIRRORED = (
    results.ObservationsRecorded,
    results.SummariesRecorded,
    results.SettingsChanged,
    opinion.ContemplationRecorded,
    opinion.ProbeRaised,
    opinion.ReviewRequested,
    opinion.ReviewConcluded,
    MemoryRetracted,
)


def write(event: Event) -> Any:
    return json.loads(codec.encode(event))


def read(data: Any, outline: Outline) -> Event | None:
    """None for an event of a branch that is not in this file. Raises UnreadableEvent."""
    event = codec.decode(json.dumps(cleaned := clean_json(data)))
    if cleaned != data and isinstance(
        event, results.Anchored
    ):  # today's cleaning finds more than its writer's
        with suppress(ValueError):
            event = event.known_as(data)
    if not isinstance(event, MIRRORED):
        raise UnreadableEvent("is of a type that is never mirrored")
    if isinstance(event, MemoryRetracted):
        return event
    if event.anchor is not None and event.anchor not in outline.entries:
        return None
    if isinstance(event, results.SettingsChanged):
        problems: list[config.Problem] = []
        chosen = {name: value for name, value in event.values.items() if value is not None}
        config.check(chosen, "its settings", problems, SessionSettings)
        if any(problem.fatal for problem in problems):
            raise UnreadableEvent("is damaged: it holds a wrong setting")
    elif not event.anchor or not _fits(event, outline):
        raise UnreadableEvent("is damaged: it does not fit the entries of this file")
    return event


def _fits(event: results.Anchored, outline: Outline) -> bool:
    """The log is never mended, so nothing may enter it that a fold or a render would trip on."""
    try:
        for at in (getattr(event, "at", 0), *(memory.at for memory in event.memories())):
            to_datetime(at)
    except OverflowError:
        return False
    for memory in event.memories():
        if not re.fullmatch(MEMORY_ID, memory.id) or "\n" in memory.text or memory.kind == "signal":
            return False
        if not all(source in outline.entries for source in memory.sources):
            return False
    unseen = set(event.covers) if isinstance(event, results.ObservationsRecorded) else set()
    for entry_id in outline.lineage(event.anchor):
        if not unseen:
            break
        unseen.discard(entry_id)
    return not unseen
