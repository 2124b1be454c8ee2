"""Answers a client's tool call, about the session that made it if that can be told."""

import logging
import threading
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from contemplator import config
from contemplator.core.intake.entries import Entry, record
from contemplator.core.ledger.tree import find_call
from contemplator.core.settings import Settings
from contemplator.engine import switch, tools
from contemplator.engine.connection import Connection
from contemplator.engine.live import LiveSession
from contemplator.engine.session import SessionStream
from contemplator_events.errors import BadInput
from contemplator_events.types.conversation import SessionOpened

logger = logging.getLogger("contemplator")

CODEX_THREAD, CLAUDE_CODE_CALL = "threadId", "claudecode/toolUseId"
SEARCHED_SESSIONS = 5  # the project's latest, for the one that made a call
NO_SESSION = "no-session"
ABOUT_THE_PROJECT = (tools.MemorySearch.name, tools.Remember.name)


class Calls:
    """Connects at the first call, so a client that never asks starts nothing. It writes to no session."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._connection: Connection | None = None
        self._live = lru_cache(SEARCHED_SESSIONS + 1)(_live)

    def answer(self, name: str, arguments: dict[str, Any], meta: Mapping[str, Any]) -> str:
        """`meta` is the request's `_meta`. Raises our errors, and `BadInput` while contemplator is off."""
        with self._lock:
            settings = config.load(logger.warning)
            _check_on(settings, self._folder)
            connection = self._connection = self._connection or Connection(settings, logger.warning)
            live, about = self._find(connection, meta)
            _check_on(settings, str(live.project.root))
            with live.session.read() as ledger:
                live.leaf = ledger.leaf.id if ledger.leaf else None
            text = tools.answer(live, name, arguments, tools.WITH_REMEMBER)
        return text if name in ABOUT_THE_PROJECT else f"({about})\n{text}"

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _find(self, connection: Connection, meta: Mapping[str, Any]) -> tuple[LiveSession, str]:
        """The session that a call is about, and a sentence that says which it is."""
        thread, call_id = meta.get(CODEX_THREAD), meta.get(CLAUDE_CODE_CALL)
        if isinstance(thread, str) and thread in connection.session_ids():
            # Codex may start a server in its plugin's folder, so the session says which project it is.
            with (session := connection.session(thread)).read():
                project = connection.project_of(session)
            folder = str(project.root) if project and project.repository else self._folder
            return self._live(connection, thread, folder), f"Session {thread}, which is this one."
        latest = None
        for name in connection.project_at(self._folder).session_ids()[:SEARCHED_SESSIONS]:
            live = self._live(connection, name, self._folder)
            if isinstance(call_id, str) and _has_called(live.session, call_id):
                return live, f"Session {name}, which is this one."
            with live.session.read() as ledger:
                if not latest and ledger.opened and not ledger.opened.private:
                    latest = live
            if latest and not call_id:
                break
        if latest:
            return latest, f"Session {latest.session.id}, the project's latest. It may not be this one."
        return self._live(connection, NO_SESSION, self._folder), "This project has no stored session."


def _live(connection: Connection, session_id: str, folder: str) -> LiveSession:
    return LiveSession(connection, session_id, SessionOpened(at=0), cwd=folder, trusted=True, subagent=False)


def _check_on(settings: Settings, folder: str) -> None:
    if off := switch.why_off(settings, folder):
        raise BadInput(f"contemplator is off {off}")


def _has_called(session: SessionStream, call_id: str) -> bool:
    """A long id is stored shortened, so the call is looked for as its result would be recorded."""
    (result,) = record(
        [Entry(id="result", role="tool", call_id=call_id)], {}, 0, session.writer.classifier
    ).values()
    with session.read() as ledger:
        return find_call(ledger.leaf, result.entry.call_id) is not None
