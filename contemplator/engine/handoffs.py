"""Stores what a session leaves for the next one, and reads it back without opening that session."""

from contextlib import suppress
from itertools import islice

from contemplator.core.project import handoff
from contemplator.core.project.ledger import ProjectLedger
from contemplator.engine.project import ProjectStream
from contemplator_events.errors import UnreadableEvent
from contemplator_events.types.project import HandoffRecorded, Quote

RECENT_SESSIONS = 3  # whose corrections and unobserved ends go to the next session


def record(project: ProjectStream, session_id: str, *, is_last: bool = False, given_up: bool = False) -> None:
    """Store a session's handoff if it has changed. Its time alone counts as a change only if it `is_last`.

    With `given_up`, what is still unobserved is not passed on again.
    """
    with project.session(session_id).read() as theirs:
        new = handoff.of(session_id, theirs)
    new = new.model_copy(update={"unobserved": False}) if given_up else new
    with project.read() as ledger:
        old = ledger.handoffs.get(session_id)
        if old and new == (old if is_last else old.model_copy(update={"at": new.at})):
            return
        is_same = old and old.corrections == new.corrections
        project.append(new.model_copy(update={"corrections": None}) if is_same else new)


def recent(project: ProjectStream, exclude: str) -> list[HandoffRecorded]:
    """The handoffs of the latest other sessions, the latest first.

    A session that has none, since it was ingested or the first release logged it, is opened once to make one.
    """
    with project.read() as ledger:
        latest = islice((name for name in reversed(ledger.offered) if name != exclude), RECENT_SESSIONS)
        lacking = [name for name in latest if name not in ledger.handoffs]
    for name in lacking:
        with suppress(UnreadableEvent):
            record(project, name)
    with project.read() as ledger:
        others = [left for left in ledger.handoffs.values() if left.session != exclude and left.at]
    return sorted(others, key=lambda left: left.at)[::-1][:RECENT_SESSIONS]


def undistilled(ledger: ProjectLedger, left: HandoffRecorded) -> list[Quote]:
    """A session's corrections that no dream has read, and that the user has not taken back."""
    watermark = ledger.watermarks.get(left.session, 0)
    return [quote for quote in left.corrections or () if quote.position > watermark and stands(ledger, quote)]


def stands(ledger: ProjectLedger, quote: Quote) -> bool:
    return ledger.forgotten.isdisjoint((quote.id, *quote.origins))
