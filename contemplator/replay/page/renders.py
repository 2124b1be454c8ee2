"""What the agent got at each compaction, and what it would get from one at the end of the log."""

from collections.abc import Iterator
from typing import Any

from contemplator.core.ledger.ledger import Ledger
from contemplator.core.render import render
from contemplator.core.text.lines import printable
from contemplator.replay.placement import Placement, place
from contemplator.replay.source import Recording
from contemplator.replay.verify import reproduce


def compactions(recording: Recording) -> Iterator[dict[str, Any]]:
    """In the order of the positions that they were made from."""
    events, ledger = dict(recording.find("compaction_recorded")), Ledger()
    for check, text in reproduce(recording):
        event, placement = events[check.recorded], Placement()
        if text and 0 <= check.position < check.recorded:
            recording.advance(ledger, check.position)
            branch, kept = ledger.branch(ledger.nodes.get(event.leaf)), ledger.nodes.get(event.first_kept)
            placement = place(ledger, branch, text, kept, merges_runs=event.renderer != 1)
        yield {
            **event.model_dump(include={"at", "leaf", "first_kept", "cap"}),
            **vars(placement),
            "id": str(check.number),
            "position": check.recorded,
            "outcome": check.outcome,
            "failed": check.failed,
            "detail": check.detail,
            "text": printable(text),
        }


def preview(ledger: Ledger) -> dict[str, Any]:
    """The text that `view` prints."""
    branch, text = ledger.current(), render.render(ledger, ledger.leaf).text
    return {
        **vars(place(ledger, branch, text)),
        "id": "now",
        "position": ledger.position,
        "leaf": ledger.leaf.id if ledger.leaf else None,
        "cap": ledger.settings(branch).cap,
        "text": printable(text),
    }
