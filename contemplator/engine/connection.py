"""A process's way to the log: its sessions and projects, and what concerns more than one of them."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Self
from weakref import WeakValueDictionary

from contemplator import clock
from contemplator.core.intake import fork
from contemplator.core.intake.entries import Item
from contemplator.core.render.recall import Recall, bare_id
from contemplator.core.settings import Settings
from contemplator.core.text.lines import shorten
from contemplator.engine import curating, handoffs
from contemplator.engine.identity import Identities
from contemplator.engine.project import ProjectStream
from contemplator.engine.session import SessionStream
from contemplator.storage.backend import Backend
from contemplator.storage.embeddings import Embeddings
from contemplator.workspace.repository import Repository, locate
from contemplator_events.errors import BadInput, NotFound
from contemplator_events.types.conversation import SessionOpened


class Connection:
    """Hands out one stream object for each session and project. `warn` is told of problems that stop nothing."""

    def __init__(self, settings: Settings, warn: Callable[[str], None]) -> None:
        self.settings = settings
        self.warn = warn
        self.backend = Backend.open(settings)
        self.log = self.backend.log
        self.identities = Identities(self.backend)
        self.embedder = Embeddings(settings, warn) if settings.embedding_model else None
        self._sessions: WeakValueDictionary[str, SessionStream] = WeakValueDictionary()
        self._latest: SessionStream | None = None  # kept warm for callers who ask for it anew each time
        self._projects: dict[tuple[str, Path | None], ProjectStream] = {}

    def session(self, session_id: str) -> SessionStream:
        known = self._sessions.get(session_id)
        self._latest = session = known or self._sessions.setdefault(
            session_id, SessionStream(self.backend, session_id, self.embedder)
        )
        return session

    def session_ids(self) -> list[str]:
        """The most recently written first."""
        return list(self.log.streams("session"))

    def project_at(self, folder: str | os.PathLike[str]) -> ProjectStream:
        repository = locate(folder)
        return self.project(self.identities.of(repository), repository)

    def project(self, project_id: str, repository: Repository | None = None) -> ProjectStream:
        """A project by its id, with the files of one of its checkouts or with none."""
        key = project_id, repository.root if repository else None
        return self._projects.get(key) or self._projects.setdefault(
            key, ProjectStream(self.backend, project_id, repository, self.session, self.embedder, self.warn)
        )

    def find_project(self, name: str) -> ProjectStream:
        """The project of a folder, or the one with this id."""
        if os.path.isdir(os.path.expanduser(name)):
            return self.project_at(name)
        if self.identities.exists(name):
            return self.project(self.identities.follow(name))
        raise NotFound(
            f"there is no folder or project {shorten(name, 200)!r}: `contemplator project` lists the ids"
        )

    def project_of(self, session: SessionStream) -> ProjectStream | None:
        """It has files only if the session's folder still holds that project."""
        with session.cached() as ledger:
            opened = ledger.opened
        if not opened or not opened.cwd or not self.settings.project_memory:
            return None
        project_id = self.identities.of_session(opened)
        is_there = os.path.isdir(opened.cwd) and self.identities.of_folder(opened.cwd) == project_id
        return self.project(project_id, locate(opened.cwd) if is_there else None)

    def recall(self, session: SessionStream, some_id: str) -> Recall:
        """An id of the session, or a note of its project."""
        try:
            return session.recall(some_id)
        except NotFound:
            if (project := self.project_of(session)) and (note := project.recall_note(some_id)):
                return note
            raise

    def forget(self, session: SessionStream, some_id: str) -> None:
        """Retract a session's memory, with any note that rests on it alone; or forget a note of its project."""
        retracted = session.retract(some_id)
        project = self.project_of(session)
        if project and retracted:
            curating.forget_evidence(project, session.id, bare_id(some_id), retracted)
            with project.read() as ledger:
                has_handoff = session.id in ledger.handoffs
            if has_handoff:
                handoffs.record(project, session.id)
        elif project and project.recall_note(some_id):
            curating.forget(project, some_id)
        elif not retracted:
            raise NotFound(f"this session has no memory {shorten(some_id, 60)!r}")

    def fork(self, parent: SessionStream, child_id: str) -> SessionStream:
        """A new session with the parent's current branch and its memory."""
        child = self.session(child_id)
        if child.exists():
            raise BadInput(f"there is already a session {child_id!r}")
        with parent.read() as ledger:
            path = {node.id: node.entry for node in ledger.current().path}
            items: list[Item] = [*path.values(), *fork.inherited(ledger, path)]
            before = ledger.opened or SessionOpened(at=0)
        opened = before.model_copy(update={"at": clock.now(), "parent": parent.id, "file": ""})
        child.publish(items, opened=opened, atomic=True)
        return child

    def close(self) -> None:
        if self.embedder:
            self.embedder.close()
        self.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
