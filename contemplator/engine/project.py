"""One project's stream: its notes, its files and its dreams."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from contemplator import clock
from contemplator.core.project import lookup
from contemplator.core.project.ledger import ProjectLedger, apply, due
from contemplator.core.project.lookup import Note
from contemplator.core.project.notes import Note as NoteState
from contemplator.core.project.view import View
from contemplator.core.render.recall import Recall, bare_id
from contemplator.core.search.ranking import Embedder
from contemplator.core.search.session import checked_query
from contemplator.core.settings import SessionSettings
from contemplator.core.text.lines import shorten
from contemplator.engine import dreams, notices
from contemplator.engine.identity import PERSON, Identities
from contemplator.engine.session import SessionStream
from contemplator.storage import waiting
from contemplator.storage.backend import Backend
from contemplator.storage.projector import Projector, fold
from contemplator.workspace.repository import Repository
from contemplator.workspace.sync import Checkout
from contemplator_events.errors import BadInput, Error, NotFound, UnreadableEvent
from contemplator_events.ids import fingerprint
from contemplator_events.types import project as ev
from contemplator_events.types.records import Event

SEARCHED_SESSIONS = 20
COMPARED_PROJECTS = 20  # the latest, for a preference that has come up before


class ProjectStream:
    """A project's ledger, kept level with its log and with one checkout's files under `.pi/memory/`.

    Files are neither read nor written if it has no `repository`, or is not `trusted`.
    """

    def __init__(
        self,
        backend: Backend,
        project_id: str,
        repository: Repository | None,
        sessions: Callable[[str], SessionStream],
        embedder: Embedder | None,
        warn: Callable[[str], None],
    ) -> None:
        self.id = project_id
        self.repository = repository
        self.root = repository.root if repository else Path()
        self.backend = backend
        self.embedder = embedder
        self.identities = Identities(backend)
        self.trusted = True
        self.projector = Projector(backend.log, f"project:{project_id}", ProjectLedger, apply)
        self.read, self.cached = self.projector.read, self.projector.cached
        self.session = lru_cache(SEARCHED_SESSIONS)(sessions)
        home = backend.settings.home
        self._checkout = Checkout(repository, home, self.projector, self.append) if repository else None
        self._warn = warn
        self._reported: set[str] = set()
        self._noticed_at: tuple[int, View] | None = None
        self._personal: ProjectStream | None = None
        self._ranker: lookup.Ranker | None = None
        self._ranker_lock = threading.Lock()

    def personal(self) -> "ProjectStream | None":
        """The notes that hold for the user in every project, unless they are turned off."""
        if not self._personal and self.backend.settings.global_memory and not self.id.startswith(PERSON):
            try:
                person = self.identities.person()
            except OSError as error:
                self._report([f"your global notes are out of reach: {error}"])
                return None
            self._personal = ProjectStream(
                self.backend, person, None, self.session, self.embedder, self._warn
            )
        return self._personal

    def view(self) -> View:
        """What counts in this checkout, as of the last `sync_files`."""
        if self._noticed_at is None:
            self.sync_files()
        return self._view()

    def notes(self) -> list[Note]:
        """The doctrine, the scenes, the skills, and then the notes, the highest score first."""
        self.sync_files()
        with self.read() as ledger:
            return lookup.everything(ledger, self._view(), clock.now())

    def listing(self, most: int | None = None) -> str:
        """The project's state, its first notes, and the user's global ones, for a person to read."""
        found = self.notes()
        with self.read() as ledger:
            trust = "" if self.trusted else " (not trusted: its files are not used)"
            parts = [f"{'Project':<14}{self.root}{trust}\n{dreams.overview(ledger, self._view())}"]
        more = [f"(and {len(found) - most} more)"] if most and len(found) > most else []
        parts.append("\n".join([*map(str, found[:most]), *more]))
        if (personal := self.personal()) and (everywhere := personal.notes()):
            parts.append("\n".join(["In every project:", *map(str, everywhere)]))
        return "\n\n".join(filter(None, parts))

    def search(self, query: str, limit: int = 8) -> list[Note]:
        """The notes and pages that match best."""
        query, found = checked_query(query, limit), self.notes()
        if personal := self.personal():
            found += personal.notes()
        ranked = lookup.rank([note.text for note in found], query, self.embedder)
        return [found[number] for number in ranked[:limit]]

    def related(self, usable: list[NoteState], prompt: str, threshold: float) -> list[NoteState]:
        """Those of the notes that bear on a prompt, the best first. The index is kept while they stay the same."""
        texts = [note.record.text for note in usable]
        with self._ranker_lock:
            if not self._ranker or self._ranker.texts != texts:
                self._ranker = lookup.Ranker(texts)
            return [usable[number] for number in self._ranker.rank(prompt, self.embedder, threshold)]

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
        self.request_dream(self.backend.settings, self.sessions_to_offer(), retry=True)
        waiting.until_idle(self.backend, self.projector, due, timeout_seconds)
        self.sync_files()
        with self.read() as ledger:
            return dreams.report(ledger, start)

    def request_dream(self, settings: SessionSettings, sessions: Iterable[str], retry: bool = False) -> None:
        checkout = self.repository.checkout_id if self.repository else ""
        with self.read() as ledger:
            events = dreams.request(ledger, settings, sessions, retry, checkout)
            self.append(*events, queue=self.backend.schedule.queue)
        self.backend.ensure_workers()

    def session_ids(self) -> list[str]:
        """The project's sessions, the most recently written first."""
        names = list(self.backend.log.streams("session"))
        with self.read() as ledger:
            ours = set(ledger.offered)
        ours.update(name for name, _, _ in self.identities.sessions(self.id, names))
        return [name for name in names if name in ours]

    def sessions_to_offer(self) -> list[str]:
        """The project's sessions that have grown past their watermarks, the oldest first. Ingested ones count."""
        with self.read() as ledger:
            watermarks = dict(ledger.watermarks)
        latest = list(islice(self.backend.log.streams("session"), dreams.MAX_SCANNED_SESSIONS))
        found = self.identities.sessions(self.id, latest)
        return [
            name for name, opened, length in found if not opened.private and length > watermarks.get(name, 0)
        ][::-1]

    def _recent_sessions(self, most: int) -> list[str]:
        with self.read() as ledger:
            return list(islice(reversed(ledger.offered), most))

    def past_sessions(self, exclude: str, seconds: float) -> Iterator[SessionStream]:
        """The latest first, for as long as the time lasts."""
        deadline = time.monotonic() + seconds
        names = (name for name in self._recent_sessions(SEARCHED_SESSIONS) if name != exclude)
        return (self.session(name) for name in names if time.monotonic() < deadline)

    def recall_note(self, some_id: str) -> Recall | None:
        with self.read() as ledger:
            found = lookup.recall(ledger, bare_id(some_id), clock.now(), self._recall_in)
        return found or (personal.recall_note(some_id) if (personal := self.personal()) else None)

    def _recall_in(self, session: str, some_id: str) -> Recall | None:
        try:
            return self.session(session).recall(some_id)
        except (NotFound, UnreadableEvent):
            return None

    def sync_files(self, changed_here: bool = False) -> None:
        """Take in people's edits, write what is owed to the files, and tell the user what is new."""
        if not self._checkout or not self.backend.settings.project_memory:
            return
        if self.trusted:
            self._report(self._checkout.sync(changed_here))
        with self.read() as ledger:
            if self._noticed_at == (ledger.revision, self._view()):
                return
        self._offer_recurring_preferences()
        with self.read() as ledger:
            self._noticed_at = ledger.revision, self._view()
            texts, ids = notices.pending(ledger, self._view())
            if ids:
                self.append(ev.NoticesGiven(ids=tuple(ids)))
        for text in texts:
            self._warn(text)

    def append(self, *events: Event, queue: str = "") -> None:
        if events:
            outcome = self.backend.log.append(
                self.projector.stream, events, queue=queue, epoch=self.projector.epoch
            )
            self.projector.appended(events, outcome)

    def check_on(self) -> None:
        if not self.backend.settings.project_memory:
            raise BadInput("project memory is turned off by the setting project_memory")

    def _view(self) -> View:
        return View(self.trusted, self._checkout.shipped if self._checkout else frozenset())

    def _report(self, problems: list[str]) -> None:
        for problem in problems:
            if problem not in self._reported:
                self._reported.add(problem)
                self._warn(problem)

    def _offer_recurring_preferences(self) -> None:
        """Compare each new preference, once, with those of the other projects."""
        with self.read() as ledger:
            named = {fingerprint("compared", note.id): note for note in notices.preferences(ledger)}
            new = {name: note for name, note in named.items() if name not in ledger.noticed}
        if not new or not (personal := self.personal()):
            return
        others = (name for name in self.backend.log.streams("project") if not name.startswith(PERSON))
        elsewhere: list[str] = []
        for name in islice(others, COMPARED_PROJECTS):
            if self.identities.follow(name) != self.id:
                with suppress(Error):
                    theirs = ProjectLedger()
                    fold(theirs, apply, self.backend.log.whole(f"project:{name}").events, name)
                    elsewhere += [note.record.text for note in notices.preferences(theirs)]
        with personal.read() as kept:
            decided = [note.record.text for note in kept.notes.values()]
        offers = [
            ev.PromotionDecided(note=note.id, destination="global", status="proposed")
            for note in list(new.values())[-notices.MAX_COMPARED :]
            if notices.is_among(note, elsewhere) and not notices.is_among(note, decided)
        ]
        self.append(*offers, ev.NoticesGiven(ids=tuple(new)))
