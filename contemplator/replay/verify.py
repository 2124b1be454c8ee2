"""Checks that each recorded compaction is reproduced, byte for byte, from the events before it."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from contemplator.core.ledger.ledger import Ledger
from contemplator.core.render import render
from contemplator.core.text.lines import plural
from contemplator.replay.first_renderer import page as first_page
from contemplator.replay.first_renderer.fold import History
from contemplator.replay.source import Recording
from contemplator.storage.projector import fold
from contemplator_events.errors import NotFound
from contemplator_events.types.conversation import CompactionRecorded

Outcome = Literal["verified", "mismatch", "redacted", "other renderer"]


@dataclass(frozen=True)
class Check:
    """The session's compaction `number`, from 1. It is event `recorded`, and was rendered at `position`."""

    number: int
    recorded: int
    position: int
    outcome: Outcome
    detail: str

    @property
    def failed(self) -> bool:
        return self.outcome in ("mismatch", "other renderer")

    def __str__(self) -> str:
        where = f"compaction {self.number} (event {self.recorded}, of position {self.position})"
        return f"{where}: {self.outcome}: {self.detail}"


def verify(recording: Recording) -> list[Check]:
    """One check for each compaction. Every event is folded once, and one that cannot be read raises."""
    return sorted((check for check, _ in reproduce(recording)), key=lambda check: check.number)


def reproduce(recording: Recording) -> Iterator[tuple[Check, str]]:
    """Each check with the text that the agent got, in the order of their positions."""
    compactions = list(enumerate(recording.find("compaction_recorded"), 1))
    redactions = redactions_of(recording)
    renderers = _Renderers(recording)
    for number, (recorded, event) in sorted(compactions, key=lambda item: item[1][1].position):
        outcome: Outcome = "mismatch"
        text, detail = event.text or "", "it names a position that does not come before it"
        if 0 <= event.position < recorded:
            outcome, detail, text = _judge(renderers, event)
            later = [at for at, first in redactions if first <= recorded < at]
            if outcome == "mismatch" and later:
                outcome, detail = "redacted", f"event {later[0]} erased text that came before it"
        yield Check(number, recorded, event.position, outcome, detail), text
    recording.advance(renderers.ledger)


def redactions_of(recording: Recording) -> list[tuple[int, int]]:
    """The position of each redaction, and the lowest position that it rewrote."""
    return [(position, event.first_position) for position, event in recording.find("text_redacted")]


def as_text(checks: list[Check], events: int) -> str:
    outcomes = ", ".join(f"{count:,} {name}" for name, count in Counter(c.outcome for c in checks).items())
    total = f"{plural(len(checks), 'compaction')}: {outcomes}" if checks else "no compaction is recorded"
    return "\n".join([*map(str, checks), f"{plural(events, 'event')} replayed; {total}"])


class _Renderers:
    """Today's renderer and the first, each with a fold of its own that only moves forward."""

    def __init__(self, recording: Recording) -> None:
        self.ledger = Ledger()
        self._recording = recording
        self._history = History()

    def render(self, event: CompactionRecorded) -> str | None:
        """None for a compaction of any other renderer. Raises NotFound."""
        self._recording.advance(self.ledger, event.position)
        leaf, kept = (self.ledger.node(name) if name else None for name in (event.leaf, event.first_kept))
        if event.renderer == 1:
            events = self._recording.events[self._history.position : event.position]
            fold(self._history, History.apply, events, f"session:{self._recording.id}")
            return first_page.render(self._history, event)
        is_current = event.renderer == render.VERSION
        return render.render(self.ledger, leaf, event.cap, kept).text if is_current else None


def _judge(renderers: _Renderers, event: CompactionRecorded) -> tuple[Outcome, str, str]:
    """The stored text must have the recorded hash, and so must a new render where that can be made."""
    try:
        rendered = renderers.render(event)
    except NotFound as error:
        return "mismatch", f"at that position, {error}", event.text or ""
    if (text := rendered if event.text is None else event.text) is None:
        return "other renderer", f"it has no text, and needs version {event.renderer} of the renderer", ""
    for name, found in (("the stored text", event.text), ("the replay", rendered)):
        if found is not None and (sha256 := hashlib.sha256(found.encode()).hexdigest()) != event.sha256:
            return (
                "mismatch",
                f"sha256 {event.sha256[:12]} was recorded, and {name} gives {sha256[:12]}",
                text,
            )
    how = ", from its stored text" if rendered is None else ""
    return "verified", f"{plural(len(text.encode()), 'byte')}, sha256 {event.sha256[:12]}{how}", text
