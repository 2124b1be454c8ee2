"""Search and recall of a project's notes and pages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from contemplator.core.project import marks, promotions
from contemplator.core.project.ledger import ProjectLedger
from contemplator.core.project.notes import Note as NoteState
from contemplator.core.project.view import View
from contemplator.core.render.recall import MAX_SOURCES, Memory, Recall
from contemplator.core.search import terms
from contemplator.core.search.index import Index
from contemplator.core.search.ranking import Embedder, fuse
from contemplator.core.text.times import to_datetime
from contemplator_events.types.project import PageRecord

MAX_EVIDENCE_SHOWN = 20


@dataclass(frozen=True)
class Note(Memory):
    """A project's memory: `kind` is "note", "scene", "doctrine" or "skill".

    `shipped` is true if it came with the repository. Only notes have the other fields below. `guard` is the
    trigger that is in force, such as "block command `push -f`", and `enforced` says that there is one.
    """

    category: str = ""
    evidence: int = 0
    score: float = 0.0
    pinned: bool = False
    enforced: bool = False
    guard: str = ""
    shipped: bool = False

    def __str__(self) -> str:
        whose = ["repository"] if self.shipped else []
        whose += [] if self.shipped and self.basis == "user" else [self.basis]
        more = ["pinned" if self.pinned else "", self.guard, "" if self.state == "active" else self.state]
        return (
            f"[{self.id}] {self.category or self.kind} ({', '.join(filter(None, whose + more))}): {self.text}"
        )


def describe(ledger: ProjectLedger, item: NoteState | PageRecord, now: int) -> Note:
    if isinstance(item, PageRecord):
        state = (
            "forgotten" if item.id in ledger.forgotten else "active" if ledger.stands(item) else "replaced"
        )
        text = f"{item.title}: {item.text}" if item.title else item.text
        time, shipped = to_datetime(item.at), item.by == "repository"
        return Note(item.id, item.kind, text, time, state, item.basis, cites=item.cites, shipped=shipped)
    record, trigger = item.record, promotions.in_force(ledger, item) if item.state == "active" else None
    return Note(
        item.id, "note", record.text, to_datetime(item.reinforced_at), item.state, record.basis,
        cites=tuple(reference.rpartition("/")[2] for reference in item.evidence),
        category=record.category, evidence=item.count, score=round(item.score(now), 3),
        pinned=item.pinned, enforced=bool(trigger), guard=marks.spelled(trigger) if trigger else "",
        shipped=item.is_shipped,
    )  # fmt: skip


def everything(ledger: ProjectLedger, view: View, now: int) -> list[Note]:
    """The doctrine, the scenes, and then the notes by score."""
    pages = view.pages(ledger)
    notes = sorted(view.notes(ledger), key=lambda note: note.score(now), reverse=True)
    items: list[NoteState | PageRecord] = [*sorted(pages, key=lambda page: page.kind), *notes]
    return [describe(ledger, item, now) for item in items]


class Ranker:
    """An index of some texts, for any number of queries."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        self._index = Index()
        self._index.add(texts)

    def rank(self, query: str, embedder: Embedder | None, threshold: float = 0) -> list[int]:
        """The numbers of the texts that bear on a query, the best first.

        A text passes the threshold by the share of its words, or of the query's, that the two have in
        common, or by its cosine similarity.
        """
        scores = self._index.scores(query)
        if threshold:
            words = terms.keywords(query)
            scores = {
                number: count + scores.get(number, 0) / 100
                for number, count in self._index.shared_words(words).items()
                if count >= threshold * min(len(words), len(terms.keywords(self.texts[number])))
            }
        close = embedder.similarities(query, self.texts) if embedder else {}
        return fuse(
            scores, {number: value for number, value in close.items() if value >= max(threshold, 0.15)}
        )


def rank(texts: Sequence[str], query: str, embedder: Embedder | None) -> list[int]:
    """The numbers of the texts that bear on one query, the best first."""
    return Ranker(texts).rank(query, embedder)


def recall(
    ledger: ProjectLedger, some_id: str, now: int, in_session: Callable[[str, str], Recall | None]
) -> Recall | None:
    """A note or a page, what it cites, and the entries at the bottom of that."""

    def find(name: str) -> NoteState | PageRecord | None:
        return ledger.notes.get(name) or ledger.all_pages.get(name)

    def references(item: NoteState | PageRecord | None) -> list[str]:
        if isinstance(item, PageRecord):
            return [reference for cited in item.cites for reference in references(find(cited))]
        return list(item.evidence) if item else []

    if not (item := find(some_id)):
        return None
    cited = list(dict.fromkeys(references(item)))
    found = [in_session(*reference.rsplit("/", 1)) for reference in cited[-MAX_EVIDENCE_SHOWN:]]
    sources = list(dict.fromkeys(source for recalled in found if recalled for source in recalled.sources))
    above = (page for page in ledger.pages.values() if some_id in page.cites)
    result = Recall(
        some_id,
        describe(ledger, item, now),
        sources=tuple(sources[:MAX_SOURCES]),
        more_sources=len(sources[MAX_SOURCES:]) + len(cited[:-MAX_EVIDENCE_SHOWN]),
        cited_by=tuple(describe(ledger, page, now) for page in above),
    )
    if isinstance(item, PageRecord):
        return replace(
            result, cites=tuple(describe(ledger, part, now) for part in map(find, item.cites) if part)
        )
    return replace(
        result,
        cites=tuple(recalled.memory for recalled in found if recalled and recalled.memory),
        supersedes=tuple(describe(ledger, old, now) for old in map(find, item.record.replaces) if old),
    )
