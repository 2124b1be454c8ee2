"""A session while an agent is running in it: what every host builds its prompts, tools and compactions on."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from contemplator.core.due import Job
from contemplator.core.intake.entries import Entry, Item
from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.project.ledger import ProjectLedger
from contemplator.core.project.ledger import due as project_due
from contemplator.core.render.recall import Recall, bare_id
from contemplator.core.settings import SessionSettings
from contemplator.core.text.lines import shorten
from contemplator.engine import curating, ingest
from contemplator.engine.connection import Connection
from contemplator.engine.dream_triggers import DreamTriggers
from contemplator.engine.session import SessionStream
from contemplator.formats.transcript import Transcript
from contemplator.storage import waiting
from contemplator_events.errors import BadInput, Error, NotFound, StreamRebuilt, Unavailable, WaitTimeout
from contemplator_events.types.conversation import SessionOpened

PAST_SESSIONS_SECONDS = 4  # that a search may spend on opening them


class OutOfStep(Error):
    """The log lacks a part of the session, so the host must send all of it again."""


class LiveSession:
    """A session and its project, seen from the host's own leaf, even if another process has moved the log's."""

    def __init__(
        self,
        connection: Connection,
        session_id: str,
        opened: SessionOpened,
        *,
        cwd: str,
        trusted: bool,
        subagent: bool,
    ) -> None:
        self.connection = connection
        self.session = connection.session(session_id)
        self.project = connection.project_at(cwd)
        self.project.trusted = trusted
        self.dreaming = DreamTriggers(self.project, session_id, subagent)
        self.leaf: str | None = None
        private = subagent or not connection.settings.project_memory
        self._opened = opened.model_copy(update={"private": private})
        self._buffered: list[Item] = []
        self._has_published = False

    def buffer(self, items: Sequence[Item]) -> None:
        """Keep items for the next `sync`."""
        self._buffered += items

    def sync(self, leaf: str | None, *, is_history: bool = False) -> None:
        """Publish the buffered items, and go to `leaf`. The prompts of a history count as one toward a dream."""
        self.leaf = leaf
        said = [item.role for item in self._buffered if isinstance(item, Entry) and not item.own]
        if self._buffered or self._has_published:
            self.publish()
        if said:
            prompts = min(said[-2:].count("user"), 1) if is_history else said.count("user")
            self.dreaming.heard(self.settings(), prompts, answered=said[-1] == "assistant")

    def publish(self, *more: Item) -> None:
        """Publish the buffered items. On failure they stay buffered for the next call."""
        transcript = Transcript(self.session.id, self._opened, [*self._buffered, *more], self.leaf)
        try:
            if self._has_published:
                self.session.publish(transcript.items, leaf=self.leaf, opened=self._opened)
            else:
                ingest.publish(self.connection, transcript)
        except (BadInput, NotFound, StreamRebuilt) as error:
            if self._has_published:  # then Redis has lost what went before
                raise OutOfStep(str(error)) from None
            raise
        self._buffered, self._has_published = [], True

    def configure(self, **values: object) -> None:
        """Tell the session what only the host knows, such as `agent_window`."""
        writer = self.session.writer
        if any(getattr(writer.settings, name) != value for name, value in values.items()):
            writer.configure(writer.settings.model_copy(update=values))

    @contextmanager
    def reading(self, fresh: bool = True) -> Iterator[tuple[Ledger, Branch, SessionSettings]]:
        """The ledger, the host's branch and its settings. Unless `fresh`, the last read will do."""
        leaf = self.leaf
        with self.session.cached() as ledger:
            fresh = fresh or (leaf is not None and leaf not in ledger.nodes)
        with (self.session.read if fresh else self.session.cached)() as ledger:
            if self._buffered or (leaf and leaf not in ledger.nodes):
                raise OutOfStep("the log lacks a part of this session")
            branch = ledger.branch(ledger.nodes[leaf] if leaf else None)
            yield ledger, branch, ledger.settings(branch) if ledger.position else self.session.writer.settings

    def settings(self) -> SessionSettings:
        with self.reading(fresh=False) as (_, _, settings):
            return settings

    def past_sessions(self) -> Iterator[SessionStream]:
        """The project's other sessions, the latest first."""
        return self.project.past_sessions(self.session.id, PAST_SESSIONS_SECONDS)

    def recall(self, some_id: str) -> Recall:
        """An id of this session, of the project, or of one of its past sessions."""
        with suppress(NotFound):
            return self.connection.recall(self.session, some_id)
        if self.settings().project_memory:
            with suppress(NotFound):
                return self.project.recall(some_id)
        raise NotFound(f"there is no memory, note or entry {shorten(some_id, 60)!r}")

    def forget(self, some_id: str) -> bool:
        """Forget a memory or a note, wherever `recall` finds it. True if it was one of this session's."""
        with self.session.read() as ledger:
            is_own = bool(ledger.line(bare_id(some_id)))
        with suppress(NotFound):
            self.connection.forget(self.session, some_id)
            return is_own
        if self.settings().project_memory:
            with suppress(NotFound):
                curating.forget(self.project, some_id)
                return False
            for session in self.past_sessions():
                with suppress(NotFound):
                    self.connection.forget(session, some_id)
                    return False
        raise NotFound(f"there is no memory or note {shorten(some_id, 60)!r}")

    def finish(self, seconds: float) -> None:
        """Have the last entries observed and dreamt of, and wait that long for it.

        What is not done in time stays due: a litellm model goes on with it, and the relay does on resume.
        """
        self.session.request_observation()
        backend, settings = self.connection.backend, self.settings()
        deadline = time.monotonic() + (seconds if backend.runtime or backend.schedule.workers() else 0)
        with suppress(WaitTimeout, Unavailable):
            self.session.wait_until_idle(deadline - time.monotonic(), roles=("observer",))
        if self.dreaming.at_the_end(settings):
            with suppress(WaitTimeout, Unavailable):
                waiting.until_idle(backend, self.project.projector, _first_try, deadline - time.monotonic())
        if settings.project_memory:
            self.project.sync_files()


def _first_try(ledger: ProjectLedger, now: int) -> list[Job]:
    return [] if ledger.work.health["dreamer"].attempts else project_due(ledger, now)
