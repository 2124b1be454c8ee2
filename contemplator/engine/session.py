"""One session's stream: reading its ledger, appending to it, and waiting for its work."""

import os
from collections.abc import Callable, Container
from dataclasses import replace
from typing import Any

from contemplator import clock
from contemplator.core.due import Job, due
from contemplator.core.intake.entries import check_id
from contemplator.core.ledger import probes
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.probes import Probe
from contemplator.core.render import recall, render
from contemplator.core.render.recall import Memory, Passage, Recall
from contemplator.core.reports import status
from contemplator.core.search.ranking import Embedder
from contemplator.core.search.session import search_conversation, search_memories
from contemplator.core.settings import MIN_CAP_TOKENS, SESSION_ROLES
from contemplator.core.text.clean import clean
from contemplator.engine.identity import Identities
from contemplator.formats.calls import Classifier
from contemplator.storage import waiting
from contemplator.storage.backend import Backend
from contemplator.storage.projection.projector import SessionProjector
from contemplator.storage.writer import Writer
from contemplator_events.errors import BadInput
from contemplator_events.ids import random_id
from contemplator_events.types.conversation import MemoryRetracted, SessionOpened
from contemplator_events.types.opinion import ProbeDelivered
from contemplator_events.types.records import Event, Role
from contemplator_events.types.results import ObservationRequested, SummaryRequested
from contemplator_events.types.work import RetryRequested

MAX_FOCUS_CHARACTERS = 4000


class SessionStream:
    """A session's ledger and writer. `with stream.read() as ledger` gives the ledger, level with the log."""

    def __init__(self, backend: Backend, session_id: str, embedder: Embedder | None) -> None:
        check_id("a session", session_id)
        self.id = session_id
        self.backend = backend
        self.projector = SessionProjector(backend.log, f"session:{session_id}", backend.projections)
        self.writer = Writer(backend, self.projector, Classifier, self.opening)
        self.read, self.cached = self.projector.read, self.projector.cached
        self.publish, self.append_raw = self.writer.publish, self.writer.append_raw
        self._embedder = embedder

    def opening(self) -> SessionOpened:
        """The first event of a session that a program publishes to."""
        return self.with_project(SessionOpened(at=clock.now(), cwd=clean(os.getcwd()), host="python"))

    def with_project(self, opened: SessionOpened) -> SessionOpened:
        """A first event with the id of its folder's project, which stays the session's if the folder moves."""
        if opened.project or not opened.cwd or not self.backend.settings.project_memory:
            return opened
        try:
            return opened.model_copy(update={"project": Identities(self.backend).of_folder(opened.cwd)})
        except (OSError, ValueError):  # it is not a path on this machine
            return opened

    def exists(self) -> bool:
        with self.read() as ledger:
            return bool(ledger.position)

    def request_observation(self) -> None:
        """Have all that remains observed now, and failed work tried again."""
        if not self.exists():
            return
        self.publish([])
        with self.read() as ledger:
            branch = ledger.current()
            events = _retry(ledger)
            unasked = branch.backlog_tokens and branch.observe_through < len(branch.path) - 1
            if branch.leaf and unasked and ledger.settings(branch).models("observer"):
                events.append(ObservationRequested(anchor=branch.leaf.id, at=clock.now()))
            self.publish(events)

    def request_summary(self, focus: str) -> None:
        if len(focus) > MAX_FOCUS_CHARACTERS:
            raise BadInput(f"a focus may have {MAX_FOCUS_CHARACTERS:,} characters, not {len(focus):,}")
        self.publish([])
        with self.read() as ledger:
            if not ledger.settings(ledger.current()).models("summarizer"):
                raise BadInput("the summarizer is off, or has no model")
            if ledger.leaf:
                request = SummaryRequested(anchor=ledger.leaf.id, id=random_id(), focus=clean(focus))
                self.publish([request, *_retry(ledger)])

    def wait_until_idle(
        self,
        timeout_seconds: float | None,
        progress: Callable[[Ledger, list[Job]], Any] | None = None,
        roles: Container[Role] = SESSION_ROLES,
    ) -> None:
        def awaited(ledger: Ledger, now: int) -> list[Job]:
            return [job for job in due(ledger, now) if job.role in roles]

        waiting.until_idle(self.backend, self.projector, awaited, timeout_seconds, progress)

    def retract(self, memory_id: str) -> set[str]:
        """Returns all the retracted ids, or none if this session has no such memory."""
        with self.read() as ledger:
            if not (line := ledger.line(recall.bare_id(memory_id))):
                return set()
            self.append_raw(MemoryRetracted(id=line.id))
            return ledger.retracted | {line.id}

    def deliver_probes(self) -> list[Probe]:
        with self.read() as ledger:
            pending = probes.pending(ledger, ledger.current())
            leaf = ledger.leaf.id if ledger.leaf else None
            # The append is idempotent, so of two clients that race, only one writes each delivery.
            won = [probe for probe in pending if self.append_raw(ProbeDelivered(anchor=leaf, id=probe.id))]
        return [replace(probe, state="delivered", delivered=True) for probe in won]

    def render(self, leaf: str | None = None, cap: int | None = None) -> str:
        with self.read() as ledger:
            return render.render(ledger, ledger.node(leaf) if leaf else ledger.leaf, checked_cap(cap)).text

    def render_abandoned(self, left: str, target: str | None, cap: int | None) -> str:
        with self.read() as ledger:
            goal = ledger.node(target) if target else ledger.leaf
            return render.render_abandoned(ledger, ledger.node(left), goal, checked_cap(cap)).text

    def search(self, query: str, limit: int) -> list[Memory]:
        with self.read() as ledger:
            branch = ledger.current()
            lines = search_memories(ledger, branch, query, limit, self._embedder)
            return [recall.describe(ledger, branch, line) for line in lines]

    def search_conversation(self, query: str, limit: int) -> list[Passage]:
        with self.read() as ledger:
            nodes = search_conversation(ledger, ledger.current(), query, limit, self._embedder)
            return list(map(recall.passage, nodes))

    def recall(self, some_id: str) -> Recall:
        """One of this session's own memories, ranges or entries."""
        with self.read() as ledger:
            return recall.recall(ledger, ledger.current(), some_id)

    def status(self) -> dict[str, Any]:
        now = clock.now()
        today = {
            "tokens": self.backend.log.spent_on(clock.utc_day(now)),
            "budget": self.backend.settings.daily_token_budget,
        }
        with self.read() as ledger:
            return {"id": self.id, **status.summarize(ledger, now), "today": today}


def checked_cap(cap: int | None) -> int | None:
    if cap is not None and cap < MIN_CAP_TOKENS:
        raise BadInput(f"the cap must be at least {MIN_CAP_TOKENS} tokens, not {cap}")
    return cap


def _retry(ledger: Ledger) -> list[Event]:
    held_back = any(health.rest_until or health.deferred_inputs for health in ledger.work.health.values())
    return [RetryRequested(at=clock.now())] if held_back else []
