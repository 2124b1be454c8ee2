"""Search and recall of a project's notes and pages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from contemplator.core.project import prompt
from contemplator.core.project.ledger import ProjectLedger
from contemplator.core.project.notes import Note as NoteState
from contemplator.core.render.recall import MAX_SOURCES, Memory, Recall
from contemplator.core.search import terms
from contemplator.core.search.index import Index
from contemplator.core.search.ranking import Embedder, fuse
from contemplator.core.text.times import to_datetime
from contemplator_events.types.project import PageRecord

MAX_EVIDENCE_SHOWN = 20


@dataclass(frozen=True)
class Note(Memory):
    """A project's memory: `kind` is "note", "scene", "doctrine" or "skill". Only notes have the fields below."""

    category: str = ""
    evidence: int = 0
    score: float = 0.0
    pinned: bool = False
    enforced: bool = False

    def __str__(self) -> str:
        shown = {"pinned": self.pinned, "enforced": self.enforced, self.state: self.state != "active"}
        marks = [self.basis, *(mark for mark, applies in shown.items() if applies)]
        return f"[{self.id}] {self.category or self.kind} ({', '.join(marks)}): {self.text}"


def describe(ledger: ProjectLedger, item: NoteState | PageRecord, now: int) -> Note:
    if isinstance(item, PageRecord):
        state = (
            "forgotten" if item.id in ledger.forgotten else "active" if ledger.stands(item) else "replaced"
        )
        text = f"{item.title}: {item.text}" if item.title else item.text
        return Note(item.id, item.kind, text, to_datetime(item.at), state, item.basis, cites=item.cites)
    record = item.record
    return Note(
        item.id, "note", record.text, to_datetime(item.reinforced_at), item.state, record.basis,
        cites=tuple(reference.rpartition("/")[2] for reference in item.evidence),
        category=record.category, evidence=item.count, score=round(item.score(now), 3),
        pinned=item.pinned, enforced=item.enforced,
    )  # fmt: skip


def everything(ledger: ProjectLedger, trusted: bool, now: int) -> list[Note]:
    """The doctrine, the scenes, and then the notes by score."""
    pages = [page for page in ledger.pages.values() if prompt.is_usable(ledger, page, trusted)]
    notes = sorted(prompt.usable_notes(ledger, trusted), key=lambda note: note.score(now), reverse=True)
    items: list[NoteState | PageRecord] = [*sorted(pages, key=lambda page: page.kind), *notes]
    return [describe(ledger, item, now) for item in items]


def rank(texts: Sequence[str], query: str, embedder: Embedder | None, threshold: float = 0) -> list[int]:
    """The numbers of the texts that bear on a query, the best first.

    A text passes the threshold by the share of its words, or of the query's, that the two have in
    common, or by its cosine similarity.
    """
    index = Index()
    index.add(texts)
    scores = index.scores(query)
    if threshold:
        words = terms.keywords(query)
        shared = index.shared_words(words)
        least = [threshold * min(len(words), len(terms.keywords(text))) for text in texts]
        scores = {
            number: count + scores.get(number, 0) / 100
            for number, count in shared.items()
            if count >= least[number]
        }
    close = embedder.similarities(query, texts) if embedder else {}
    return fuse(scores, {number: value for number, value in close.items() if value >= max(threshold, 0.15)})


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
