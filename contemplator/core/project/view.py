"""Which of a project's notes and pages count in one checkout."""

from dataclasses import dataclass

from contemplator.core.project.ledger import ProjectLedger
from contemplator.core.project.notes import Note
from contemplator_events.types.project import PageRecord


@dataclass(frozen=True)
class View:
    """`shipped` has the ids of the repository's notes and pages that the checkout's files hold right now.

    Nothing that came from a file counts in a checkout that is not `trusted`.
    """

    trusted: bool = True
    shipped: frozenset[str] = frozenset()

    def shows(self, note: Note) -> bool:
        if note.is_shipped:
            return self.trusted and note.id in self.shipped
        return self.trusted or not note.from_file

    def notes(self, ledger: ProjectLedger) -> list[Note]:
        return list(filter(self.shows, ledger.active.values()))

    def pages(self, ledger: ProjectLedger) -> list[PageRecord]:
        shipped = (page for page in ledger.shipped_pages.values() if page.id in self.shipped)
        return [page for page in (*ledger.pages.values(), *shipped) if self._shows_page(ledger, page)]

    def _shows_page(self, ledger: ProjectLedger, page: PageRecord) -> bool:
        if not ledger.stands(page):
            return False
        if self.trusted:
            return True
        return page.by == "dreamer" and all(
            self.shows(ledger.notes[cited])
            if cited in ledger.notes
            else self._shows_page(ledger, ledger.all_pages[cited])
            for cited in page.cites
        )
