"""One project's stream: its notes, its files and its dreams."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any, get_args

from contemplator import clock
from contemplator.core.project import evidence, lookup, notes, promotions
from contemplator.core.project.ledger import ProjectLedger, apply, due
from contemplator.core.project.lookup import Note
from contemplator.core.render.recall import Recall, bare_id
from contemplator.core.search.ranking import Embedder
from contemplator.core.search.session import checked_query
from contemplator.core.settings import SessionSettings
from contemplator.core.text.lines import shorten
from contemplator.engine import dreams
from contemplator.engine.session import SessionStream
from contemplator.storage import waiting
from contemplator.storage.backend import Backend
from contemplator.storage.projector import Projector
from contemplator.workspace import sync
from contemplator.workspace.repository import Repository
from contemplator_events.errors import BadInput, NotFound, UnreadableEvent
from contemplator_events.ids import random_id
from contemplator_events.types import project as ev
from contemplator_events.types.records import Event

RECENT_SESSIONS = 3  # whose undistilled corrections go to the next session
SEARCHED_SESSIONS = 20


class ProjectStream:
    """A project's ledger, kept level with its log and with the files under `.pi/memory/`.

    The files of a project that is not `trusted` are neither read nor written.
    """

    def __init__(
        self,
        backend: Backend,
        repository: Repository,
        sessions: Callable[[str], SessionStream],
        embedder: Embedder | None,
        warn: Callable[[str], None],
    ) -> None:
        self.id = repository.id
        self.root = repository.root
        self.backend = backend
        self.embedder = embedder
        self.trusted = True
        self.projector = Projector(backend.log, f"project:{repository.id}", ProjectLedger, apply)
        self.read, self.cached = self.projector.read, self.projector.cached
        self._session = lru_cache(SEARCHED_SESSIONS)(sessions)
        self._warn = warn
        self._reported: set[str] = set()

    def remember(self, text: str, category: str | None = None, pinned: bool = False) -> Note:
        """Store a note in the user's own words. The text may start with its category, as in "[lesson] ..."."""
        self.check_on()
        named, _, rest = text.strip().partition("] ")
        if category is None and named[:1] == "[" and named[1:].lower() in get_args(ev.Category):
            category, text = named[1:].lower(), rest
        chosen: Any = category or (
            "instruction" if self.backend.settings.note_mode == "chat" else "preference"
        )
        if chosen not in get_args(ev.Category):
            raise BadInput(f"there is no category {chosen!r}: choose from {', '.join(get_args(ev.Category))}")
        record = notes.record(chosen, text, clock.now(), "user", origins=(random_id(),))
        record = record.model_copy(update={"text": self.backend.log.eraser().text(record.text)})
        self.sync_files()
        with self.read():
            self.append(ev.NoteStored(note=record))
        with self.read() as ledger:
            note = ledger.active[notes.wording(record.text)]
            if pinned:
                self.append(ev.NoteMarked(id=note.id, pinned=True, enforced=note.enforced))
        self.sync_files()
        with self.read() as ledger:
            return lookup.describe(ledger, note, clock.now())

    def forget(self, id: str) -> None:
        """Take back a note or a page, for good. It can still be recalled by its id."""
        self.check_on()
        self.sync_files()
        with self.read() as ledger:
            if bare_id(id) not in ledger.notes and bare_id(id) not in ledger.all_pages:
                raise NotFound(f"this project has no note {shorten(id, 60)!r}")
            self.append(ev.NoteForgotten(id=bare_id(id)))
        self.sync_files()

    def notes(self) -> list[Note]:
        """The doctrine, the scenes, the skills, and then the notes, the highest score first."""
        self.sync_files()
        with self.read() as ledger:
            return lookup.everything(ledger, self.trusted, clock.now())

    def search(self, query: str, limit: int = 8) -> list[Note]:
        """The notes and pages that match best."""
        query, found = checked_query(query, limit), self.notes()
        return [
            found[number]
            for number in lookup.rank([note.text for note in found], query, self.embedder)[:limit]
        ]

    def recall(self, id: str) -> Recall:
        """A note or a page down to the words that someone typed, or an id from one of the project's sessions."""
        found = self.recall_note(id)
        for session in () if found else self._recent_sessions(SEARCHED_SESSIONS):
            found = found or self._recall_in(session, id)
        if not found:
            raise NotFound(f"this project has no note, memory or entry {shorten(id, 60)!r}")
        return found

    def dream(self, timeout_seconds: float | None = None) -> str:
        """Distil what the project's sessions have observed, wait for that, and say what came of it."""
        self.check_on()
        self.sync_files()
        if skipped := dreams.why_not(self.backend.settings):
            return skipped
        with self.read() as ledger:
            start = ledger.position
        self.request_dream(
            self.backend.settings, dreams.sessions_to_offer(self.backend, self.projector), retry=True
        )
        waiting.until_idle(self.backend, self.projector, due, timeout_seconds)
        self.sync_files()
        with self.read() as ledger:
            return dreams.report(ledger, start)

    def decide(self, promotion_id: str, status: ev.Status) -> None:
        self.check_on()
        self.sync_files()
        with self.read() as ledger:
            found = next(
                (item for item in promotions.all_promotions(ledger) if item.id == bare_id(promotion_id)), None
            )
            if not found:
                raise NotFound(f"this project has no promotion {shorten(promotion_id, 60)!r}")
            self.append(ev.PromotionDecided(note=found.note.id, destination=found.destination, status=status))
        self.sync_files()

    def forget_notes_resting_on(self, gone: set[str]) -> None:
        """Forget the dreamer's notes that have no other evidence."""
        with self.read() as ledger:
            dreamt = (note for note in ledger.active.values() if note.record.by == "dreamer")
            self.append(*[ev.NoteForgotten(id=note.id) for note in dreamt if gone.issuperset(note.evidence)])

    def request_dream(self, settings: SessionSettings, sessions: Iterable[str], retry: bool = False) -> None:
        with self.read() as ledger:
            self.append(*dreams.request(ledger, settings, sessions, retry), queue=self.backend.schedule.queue)
        self.backend.ensure_workers()

    def undistilled(self, exclude: str) -> Iterator[tuple[str, list[evidence.Piece]]]:
        """For the latest other sessions, the user's corrections that no dream has read."""
        with self.read() as ledger:
            watermarks, forgotten = dict(ledger.watermarks), set(ledger.forgotten)
        for session in [name for name in self._recent_sessions(RECENT_SESSIONS + 1) if name != exclude][
            :RECENT_SESSIONS
        ]:
            with suppress(UnreadableEvent), self._session(session).read() as theirs:
                pieces = evidence.unread(session, theirs, watermarks.get(session, 0), forgotten)
                yield session, list(evidence.standing_words(pieces))

    def _recent_sessions(self, most: int) -> list[str]:
        with self.read() as ledger:
            return list(islice(reversed(ledger.offered), most))

    def past_sessions(self, exclude: str, seconds: float) -> Iterator[SessionStream]:
        """The latest first, for as long as the time lasts."""
        deadline = time.monotonic() + seconds
        names = (name for name in self._recent_sessions(SEARCHED_SESSIONS) if name != exclude)
        return (self._session(name) for name in names if time.monotonic() < deadline)

    def recall_note(self, some_id: str) -> Recall | None:
        with self.read() as ledger:
            return lookup.recall(ledger, bare_id(some_id), clock.now(), self._recall_in)

    def _recall_in(self, session: str, some_id: str) -> Recall | None:
        try:
            return self._session(session).recall(some_id)
        except (NotFound, UnreadableEvent):
            return None

    def sync_files(self) -> None:
        if self.trusted and self.backend.settings.project_memory:
            for problem in sync.sync(self.root, self.projector, self.append):
                if problem not in self._reported:
                    self._reported.add(problem)
                    self._warn(problem)

    def append(self, *events: Event, queue: str = "") -> None:
        if events:
            outcome = self.backend.log.append(
                self.projector.stream, events, queue=queue, epoch=self.projector.epoch
            )
            self.projector.appended(events, outcome)

    def check_on(self) -> None:
        if not self.backend.settings.project_memory:
            raise BadInput("project memory is turned off by the setting project_memory")
