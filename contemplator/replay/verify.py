"""Checks that each recorded compaction is reproduced, byte for byte, from the events before it."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from contemplator.core.ledger.ledger import Ledger
from contemplator.core.render import render
from contemplator.core.text.lines import plural
from contemplator.replay.source import Recording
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
        return self.outcome == "mismatch"

    def __str__(self) -> str:
        where = f"compaction {self.number} (event {self.recorded}, of position {self.position})"
        return f"{where}: {self.outcome}: {self.detail}"


def verify(recording: Recording) -> list[Check]:
    """One check for each compaction. Every event is folded once, and one that cannot be read raises."""
    return sorted((check for check, _ in reproduce(recording)), key=lambda check: check.number)


def reproduce(recording: Recording) -> Iterator[tuple[Check, str]]:
    """Each check with the text as it renders today, in the order of their positions."""
    compactions = list(enumerate(recording.find("compaction_recorded"), 1))
    redactions = redactions_of(recording)
    ledger = Ledger()
    for number, (recorded, event) in sorted(compactions, key=lambda item: item[1][1].position):
        outcome: Outcome = "mismatch"
        text, detail = "", "it names a position that does not come before it"
        if 0 <= event.position < recorded:
            recording.advance(ledger, event.position)
            outcome, detail, text = _judge(ledger, event)
            later = [at for at, first in redactions if first <= event.position and recorded < at]
            if outcome == "mismatch" and later:
                outcome, detail = "redacted", f"event {later[0]} erased text that came before it"
        yield Check(number, recorded, event.position, outcome, detail), text
    recording.advance(ledger)


def redactions_of(recording: Recording) -> list[tuple[int, int]]:
    """The position of each redaction, and the lowest position that it rewrote."""
    return [(position, event.first_position) for position, event in recording.find("text_redacted")]


def as_text(checks: list[Check], events: int) -> str:
    outcomes = ", ".join(f"{count:,} {name}" for name, count in Counter(c.outcome for c in checks).items())
    total = f"{plural(len(checks), 'compaction')}: {outcomes}" if checks else "no compaction is recorded"
    return "\n".join([*map(str, checks), f"{plural(events, 'event')} replayed; {total}"])


def _judge(ledger: Ledger, event: CompactionRecorded) -> tuple[Outcome, str, str]:
    try:
        leaf, kept = (ledger.node(name) if name else None for name in (event.leaf, event.first_kept))
    except NotFound as error:
        return "mismatch", f"at that position, {error}", ""
    text = render.render(ledger, leaf, event.cap, kept).text
    sha256 = hashlib.sha256(text.encode()).hexdigest()
    if event.renderer != render.VERSION:
        return "other renderer", f"it needs version {event.renderer}, and this is {render.VERSION}", text
    if sha256 != event.sha256:
        return (
            "mismatch",
            f"sha256 {event.sha256[:12]} was recorded, and the replay gives {sha256[:12]}",
            text,
        )
    return "verified", f"{plural(len(text.encode()), 'byte')}, sha256 {sha256[:12]}", text
