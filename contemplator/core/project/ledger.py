"""`apply` and `due` for a project's stream. Pure, like the session's."""

from collections import defaultdict
from typing import Any

from contemplator.core.due import Job, job_for
from contemplator.core.ledger.jobs import Jobs
from contemplator.core.project import first_release
from contemplator.core.project.notes import Note, wording
from contemplator.core.settings import SessionSettings
from contemplator_events.types import project as ev
from contemplator_events.types.conversation import SessionConfigured
from contemplator_events.types.records import Event

CHANGES_TO_CONSOLIDATE = 3


class ProjectLedger:
    """What a project's events add up to: its notes and pages, and how far its sessions have been dreamt."""

    def __init__(self) -> None:
        self.position = 0
        self.configured: dict[str, Any] = {}
        self.work = Jobs()
        self.notes: dict[str, Note] = {}
        """Every note, whatever its state."""
        self.active: dict[str, Note] = {}
        """By their wording."""
        self.pages: dict[tuple[str, str], ev.PageRecord] = {}
        """By kind and name. `all_pages` has the earlier ones too, by id."""
        self.all_pages: dict[str, ev.PageRecord] = {}
        self.shipped_pages: dict[str, ev.PageRecord] = {}
        """Those that came with the repository, by id. They never take the place of our own."""
        self.decisions: dict[tuple[str, str], ev.Status] = {}
        """By note and destination."""
        self.offered: dict[str, int] = {}
        """Each session with the position of its latest offer, the latest last."""
        self.pending: set[str] = set()
        self.watermarks: dict[str, int] = {}
        self.forgotten: set[str] = set()
        """The ids of forgotten notes, pages and memories, of what those notes cited, and of their origins."""
        self.handoffs: dict[str, ev.HandoffRecorded] = {}
        self.noticed: set[str] = set()
        self.automatic = True
        self.last_dream: ev.DreamRecorded | None = None
        self.quiet_since = 0
        """The time of the last dream, or else of the first offer."""
        self.requested = 0
        self.dreamt = 0
        self.consolidated = 0
        self.dreamt_for = ""
        """The checkout that last asked for a dream."""
        self.dream_position = 0
        """Where the last dream or consolidation was recorded."""
        self.revision = 0
        """Grows with every change to notes, pages or decisions."""
        self._descendants: defaultdict[str, set[Note]] = defaultdict(set)  # by each id in their lineage

    @property
    def settings(self) -> SessionSettings:
        return SessionSettings.of_stored(self.configured)

    def apply(self, event: Event) -> None:
        self.position += 1
        match event:
            case ev.SessionOffered():
                self.offered.pop(event.session, None)
                self.offered[event.session] = self.position
                self.pending.add(event.session)
                self.quiet_since = self.quiet_since or event.at
                return
            case ev.DreamRequested():
                self.requested, self.dreamt_for = self.position, event.checkout
                self.work.client_wrote()
                return
            case ev.HandoffRecorded():
                if event.corrections is None and (last := self.handoffs.get(event.session)):
                    event = event.model_copy(update={"corrections": last.corrections})
                self.handoffs[event.session] = event
                return
            case ev.NoticesGiven():
                self.noticed.update(event.ids)
                return
            case ev.DreamingSwitched():
                self.automatic = event.on
            case SessionConfigured():
                self.configured = event.values
                self.work.start_afresh()
            case ev.DreamRecorded():
                self._dream(event)
            case ev.ConsolidationRecorded():
                self._consolidate(event)
            case ev.NoteStored():
                self._store(event.note)
            case ev.NoteMarked():
                self.notes[event.id].pinned, self.notes[event.id].enforced = event.pinned, event.enforced
            case ev.NoteGuarded():
                self._guard(event)
            case ev.NoteRestored():
                self._restore(event.id)
            case ev.PageEdited(page=page) if page.by == "repository":
                self.all_pages[page.id] = self.shipped_pages[page.id] = page
            case ev.PageEdited(page=page):
                self.all_pages[page.id] = self.pages[page.kind, page.name] = page
            case ev.NoteForgotten():
                self._forget(event.id)
                self.forgotten.update(filter(None, [event.text_hash]))
            case ev.PromotionDecided():
                self.decisions[event.note, event.destination] = event.status
            case _:
                self.work.apply(event)
                return
        self.revision += 1

    def is_protected(self, note: Note) -> bool:
        """The dreamer never rewrites or drops these."""
        applied = any(
            self.decisions.get((note.id, where)) == "applied" for where in ("enforcement", "project_rule")
        )
        return note.pinned or note.enforced or applied or bool(note.guard) or note.is_shipped

    def stands(self, page: ev.PageRecord) -> bool:
        """A page of the dreamer's falls with any note that it cites, since it repeats that note."""
        if page.by == "repository":
            return page.id not in self.forgotten
        if self.pages.get((page.kind, page.name)) is not page:
            return False
        return page.by != "dreamer" or all(
            self.notes[cited].state == "active" if cited in self.notes else self.stands(self.all_pages[cited])
            for cited in page.cites
        )

    def heirs(self, note_id: str) -> list[Note]:
        """The active notes that this one is, or was reworded or merged into."""
        return [note for note in self._descendants.get(note_id, ()) if note.state == "active"]

    def own_notes(self) -> list[Note]:
        """The active notes, less those that came with the repository."""
        return [note for note in self.active.values() if not note.is_shipped]

    def forgotten_texts(self) -> list[str]:
        return [note.record.text for note in self.notes.values() if note.state == "forgotten"]

    def wants_dream(self) -> bool:
        return self.requested > self.dreamt and bool(self.pending)

    def wants_consolidation(self) -> bool:
        if self.requested <= self.consolidated or len(own := self.own_notes()) < 2:
            return False
        changes = sum(note.position > self.consolidated for note in own)
        fallen = any(not self.stands(page) for page in self.pages.values())
        return (
            fallen
            or changes >= (CHANGES_TO_CONSOLIDATE if self.consolidated else 2)
            or bool(self.undrafted_skills())
        )

    def undrafted_skills(self) -> list[Note]:
        drafted = {cited for page in self.pages.values() if page.kind == "skill" for cited in page.cites}
        ripe = (note for note in self.own_notes() if note.record.category == "pattern" and note.count >= 3)
        return [note for note in ripe if note.id not in drafted and note.position > self.consolidated]

    def _store(self, record: ev.NoteRecord) -> None:
        replaced = [self.notes[old] for old in record.replaces if old in self.notes and old != record.id]
        if record.by == "dreamer":
            # A person may have acted while the dreamer was at work, and their word stands.
            cited = {reference.rpartition("/")[2] for reference in record.evidence}
            if not self.forgotten.isdisjoint({*record.replaces, *cited}):
                return
            replaced = [old for old in replaced if not self.is_protected(old)]
        replaced = [old for old in replaced if old.state == "active"]
        for old in replaced:
            old.state = "replaced"
            del self.active[wording(old.record.text)]
        note = self.active.get(wording(record.text))
        if note and note.record.by in ("repository", "agent") and record.by != "repository":
            note.record = record.model_copy(update={"id": note.id})  # it has now been said here too
        if not note:
            note = Note(record, self.position, record.at, from_file=record.by in ("file", "repository"))
            self.notes[record.id] = self.active[wording(record.text)] = note
            self.forgotten.discard(record.id)
        self.notes.setdefault(record.id, note)  # a redaction can make two notes one
        note.lineage.add(record.id)
        note.from_file = note.from_file and record.by in ("file", "repository")
        for old in replaced:
            note.evidence |= old.evidence
            note.origins |= old.origins
            note.lineage |= old.lineage
            note.from_file |= old.from_file
        for ancestor in note.lineage:
            self._descendants[ancestor].add(note)
        self._reinforce(note, record.at, record.evidence, record.origins)

    def _reinforce(self, note: Note, at: int, evidence: tuple[str, ...], origins: tuple[str, ...]) -> None:
        if not note.origins.issuperset(origins):
            note.reinforced_at, note.position = max(note.reinforced_at, at), self.position
        note.evidence |= dict.fromkeys(evidence)
        note.origins.update(origins)

    def _forget(self, some_id: str) -> None:
        self.forgotten.add(some_id)
        if (page := self.all_pages.get(some_id)) and self.pages.get((page.kind, page.name)) is page:
            del self.pages[page.kind, page.name]
        # A line in an old copy of a file may name a note that has been reworded since.
        named = [note] if (note := self.notes.get(some_id)) and note.id == some_id else []
        for note in [*named, *self.heirs(some_id)]:
            if note.state == "active":
                del self.active[wording(note.record.text)]
            note.state = "forgotten"
            self.forgotten |= _traces(note)

    def _restore(self, some_id: str) -> None:
        self.forgotten.discard(some_id)
        if page := self.all_pages.get(some_id):
            if page.by != "repository":
                self.pages[page.kind, page.name] = page
        elif self.active.setdefault(wording((note := self.notes[some_id]).record.text), note) is note:
            note.state = "active"
            self.forgotten -= _traces(note)

    def _guard(self, event: ev.NoteGuarded) -> None:
        note = self.notes[event.id]
        note.guard, note.guard_is_shipped = event.trigger, event.by == "repository"
        if not event.trigger:
            self.decisions[note.id, "enforcement"] = "rejected"  # so that the dreamer's does not take over
        elif event.by == "user":
            self.decisions.pop((note.id, "enforcement"), None)

    def _dream(self, event: ev.DreamRecorded) -> None:
        self.last_dream, self.quiet_since, self.dreamt = event, event.at, event.position
        self.dream_position = self.position
        self.watermarks |= event.watermarks
        self.pending -= {session for session in event.examined if self.offered[session] <= event.position}
        for record in event.notes:
            gone = self.forgotten_texts()
            if event.first_release and first_release.refused(record.text, gone):
                continue
            if not event.first_release and record.basis == "user" and self.forgotten & set(record.origins):
                continue  # the message was taken back while the dreamer was at work
            if wording(record.text) not in map(wording, gone):
                self._store(record)
            if event.first_release and record.id in self.notes:
                self.notes[record.id].first_release = True
        for more in event.reinforced:
            self._reinforce(self.notes[more.note], more.at, more.evidence, more.origins)

    def _consolidate(self, event: ev.ConsolidationRecorded) -> None:
        self.consolidated, self.dream_position = event.position, self.position
        self.pages = {
            key: page
            for key, page in self.pages.items()
            if page.is_user_written or (self.stands(page) and (page.kind == "skill" or not event.pages))
        }
        for page in event.pages:
            self.all_pages[page.id] = page
            if (
                page.id not in self.forgotten
                and not self.pages.get((page.kind, page.name), page).is_user_written
            ):
                self.pages[page.kind, page.name] = page


apply = ProjectLedger.apply


def _traces(note: Note) -> set[str]:
    """The ids from which a dream could bring a note back."""
    return {note.id, *note.origins, *(cited.rpartition("/")[2] for cited in note.evidence)}


def due(ledger: ProjectLedger, now: int) -> list[Job]:
    def wanted_at() -> int | None:
        return 0 if ledger.wants_dream() or ledger.wants_consolidation() else None

    job = job_for("dreamer", ledger.work, ledger.settings, wanted_at, now)
    return [job] if job else []
