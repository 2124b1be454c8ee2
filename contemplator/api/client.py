"""The way in for a program: `connect`."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Self
from weakref import WeakValueDictionary

from contemplator import config
from contemplator.api.conversation import Conversation
from contemplator.api.project import Project
from contemplator.api.session import Session
from contemplator.engine import ingest
from contemplator.engine.connection import Connection
from contemplator.engine.lending import LentModel
from contemplator.engine.loop import Loop
from contemplator.formats import chat
from contemplator_events.errors import BadInput, NotFound

logger = logging.getLogger("contemplator")


class Client:
    """A connection to the log. Get one from `connect`, and close it or use it in a `with` block.

    Any method of it, of a `Session` or of a `Project` raises `Unavailable` if Redis cannot be reached.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._sessions: WeakValueDictionary[str, Session] = WeakValueDictionary()
        self._loops: list[Loop] = []

    def session(self, id: str) -> Session:
        """The session with exactly this id. It comes to exist when something is published to it.

        Raises `BadInput` unless the id has 1 to 200 printable characters, and no space, comma or square bracket.
        """
        return self._sessions.setdefault(id, Session(self._connection, self._connection.session(id)))

    def conversation(
        self,
        id: str,
        style: Literal["openai", "anthropic"] = "openai",
        *,
        folder: str | os.PathLike[str] = ".",
        model: Callable[..., Any] | None = None,
    ) -> Conversation:
        """The session with this id, for an agent's loop in the project of `folder`. One that is stored is resumed.

        `model` does the background work, unless a setting names another. It may be async. It is called with the
        keywords `messages`, `tools` and `max_tokens` (and Anthropic's `system`), and returns a response or a message.
        Raises `BadInput` for a wrong id or style, and `NotFound` if there is no such folder.
        """
        if style not in chat.STYLES:
            raise BadInput(f"there is no style {style!r:.60}: choose from {', '.join(chat.STYLES)}")
        if not Path(folder).expanduser().is_dir():
            raise NotFound(f"there is no folder {os.fspath(folder)!r}")
        lent = LentModel(model, chat.STYLES[style]) if model else None
        loop = Loop(self._connection, id, str(Path(folder).expanduser().resolve()), chat.STYLES[style], lent)
        self._loops = [*(earlier for earlier in self._loops if not earlier.off), loop]
        return Conversation(loop, chat.STYLES[style], lent)

    def sessions(self) -> list[str]:
        """The ids of all sessions, the most recently written first."""
        return self._connection.session_ids()

    def ingest(self, path: str | os.PathLike[str]) -> Session:
        """Publish what is new in a host's session file, without waiting for it to be observed.

        Damaged lines are skipped, with a warning to the `contemplator` logger. Raises `BadInput` if the file
        cannot be read, is not a session, is larger than 1 GiB, or is of a session that was turned off.
        """
        transcript = ingest.read(Path(path), logger.warning)
        session = self.session(transcript.id)
        ingest.publish(self._connection, transcript)
        return session

    def project(self, folder: str | os.PathLike[str] = ".") -> Project:
        """The project of a folder: its git repository, or else the folder itself.

        Raises `NotFound` if there is no such folder.
        """
        if not Path(folder).expanduser().is_dir():
            raise NotFound(f"there is no folder {os.fspath(folder)!r}")
        return Project(self._connection.project_at(folder))

    def close(self) -> None:
        """Disconnect. Work that is due goes on in the background, unless it needs a conversation's `model`."""
        for loop in self._loops:
            loop.close(0)
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(url: str | None = None, **settings: Any) -> Client:
    """Connect to the Redis at `url`, at CONTEMPLATOR_REDIS_URL, or else to the embedded runtime.

    Keywords are settings, and outrank the environment: `connect(model="openai/gpt-5-mini")`.
    Raises `BadInput` for a wrong setting or URL, and `Unavailable` if Redis cannot be reached or started.
    """
    return Client(Connection(config.load(logger.warning, **{"redis_url": url, **settings}), logger.warning))
