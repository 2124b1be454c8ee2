"""What a project tells its user once: what came with the repository, and what is on offer."""

from collections.abc import Iterable, Iterator

from contemplator.core.project import promotions
from contemplator.core.project.ledger import ProjectLedger
from contemplator.core.project.notes import ONLY_FROM_THE_USER, Note, likeness
from contemplator.core.project.view import View
from contemplator.core.text.lines import plural, shorten
from contemplator_events.ids import fingerprint

MAX_OFFERS_TOLD = 3
MAX_COMPARED = 50  # new preferences at one time
LIKE_ANOTHER_PROJECTS = 0.6  # the share of their words in common


def pending(ledger: ProjectLedger, view: View) -> tuple[list[str], list[str]]:
    """The texts that the user has not been told yet, and the ids that they stand for."""
    arrived = sorted(view.shipped - ledger.noticed) if view.trusted else []
    offers = {name: text for name, text in open_offers(ledger, view) if name not in ledger.noticed}
    texts = list(offers.values())[:MAX_OFFERS_TOLD]
    if len(offers) > MAX_OFFERS_TOLD:
        texts.append(f"`/memory` lists {plural(len(offers) - MAX_OFFERS_TOLD, 'more offer')}.")
    if arrived:
        texts.insert(
            0,
            f"{plural(len(arrived), 'note')} under .pi/memory came with this repository. The agent is told that "
            "they are the repository's word, and none blocks a tool unless you approve it. `/memory` lists them.",
        )
    return texts, [*arrived, *offers]


def open_offers(ledger: ProjectLedger, view: View) -> Iterator[tuple[str, str]]:
    """An id and a sentence for each thing that waits for the user's decision."""
    for item in promotions.all_promotions(ledger):
        if item.status == "proposed" and view.shows(item.note):
            yield item.id, f"{_quoted(item.note)} {item.reason}. To agree: `/memory approve {item.id}`."
    for note in filter(promotions.lacks_guard, view.notes(ledger)):
        how = f"`/memory guard {note.id} --block COMMAND`"
        yield (
            fingerprint("guard", note.id),
            f"You have said {_quoted(note)} more than once. To guard it: {how}.",
        )


def preferences(ledger: ProjectLedger) -> list[Note]:
    """The notes that may be about the person, and not the project."""
    own = (note for note in ledger.own_notes() if note.record.basis == "user")
    return [note for note in own if note.record.category in ONLY_FROM_THE_USER]


def is_among(note: Note, texts: Iterable[str]) -> bool:
    return any(likeness(note.record.text, text) >= LIKE_ANOTHER_PROJECTS for text in texts)


def _quoted(note: Note) -> str:
    return f'"{shorten(note.record.text, 100)}"'
