"""The way in for a program: `connect`."""

import logging
import os
from pathlib import Path
from typing import Any, Self
from weakref import WeakValueDictionary

from contemplator import config
from contemplator.api.project import Project
from contemplator.api.session import Session
from contemplator.engine.ingest import Intake
from contemplator.storage.backend import Backend
from contemplator.storage.embeddings import Embeddings
from contemplator.workspace.repository import Repository, locate
from contemplator_events.errors import NotFound

logger = logging.getLogger("contemplator")


class Client:
    """A connection to the log. Close it, or use it in a `with` block."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._sessions: WeakValueDictionary[str, Session] = WeakValueDictionary()
        self._latest: Session | None = None  # kept warm for callers who ask for it anew each time
        self._projects: dict[Repository, Project] = {}
        self._embedder = Embeddings(backend.settings) if backend.settings.embedding_model else None

    def session(self, id: str) -> Session:
        """The session with exactly this id. It comes to exist when something is published to it."""
        known = self._sessions.get(id)
        self._latest = session = known or self._sessions.setdefault(id, Session(self, id))
        return session

    def sessions(self) -> list[str]:
        """The ids of all sessions, the most recently written first."""
        return list(self._backend.log.streams("session"))

    def ingest(self, path: str | os.PathLike[str]) -> Session:
        """Publish what is new in a Pi session file. Warnings go to the `contemplator` logger."""
        intake = Intake.of_file(Path(path), logger.warning)
        session = self.session(intake.id)
        intake.publish(self.session)
        return session

    def project(self, folder: str | os.PathLike[str] = ".") -> Project:
        """The project of a folder: its git repository, or else the folder itself."""
        if not Path(folder).expanduser().is_dir():
            raise NotFound(f"there is no folder {os.fspath(folder)!r}")
        return self._project_at(folder)

    def _project_at(self, folder: str | os.PathLike[str]) -> Project:
        repository = locate(folder)
        return self._projects.get(repository) or self._projects.setdefault(
            repository, Project(self._backend, repository, self.session, self._embedder)
        )

    def close(self) -> None:
        if self._embedder:
            self._embedder.close()
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(url: str | None = None, **settings: Any) -> Client:
    """Connect to the Redis at `url`, at CONTEMPLATOR_REDIS_URL, or else to the embedded runtime.

    Keywords are settings, and outrank the environment: `connect(model="openai/gpt-5-mini")`.
    """
    return Client(Backend.open(config.load(logger.warning, **{"redis_url": url, **settings})))
