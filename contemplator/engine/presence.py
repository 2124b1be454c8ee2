"""The threads that work beside a live session, off its agent's way."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from contemplator.engine.live import LiveSession
from contemplator.storage import waiting
from contemplator_events.errors import Error
from contemplator_events.redis.relay import Listener, Relay

logger = logging.getLogger("contemplator.bridge")

IDLE_SECONDS = 2

Lend = Callable[[str, Any, Callable[[dict[str, Any]], None]], object]
"""Takes a worker's request for the host's model: its method, its params, and what to call with the answer."""


class Presence:
    """Keeps the workers up, the project's files and dreams current, and the host's model within their reach.

    Only `lend` is served until the session `is_ready`. `changed` is called when either stream may have grown.
    """

    def __init__(
        self,
        live: LiveSession,
        lend: Lend | None,
        is_ready: Callable[[], bool],
        changed: Callable[[], int] | None = None,
        idle_seconds: float = IDLE_SECONDS,
    ) -> None:
        """`changed` returns the session's log position that it has read."""
        self._live, self._backend = live, live.connection.backend
        self._is_ready, self._changed, self._idle_seconds = is_ready, changed or self._position, idle_seconds
        self._closed = threading.Event()
        self._workers_checked = self._workers_seen = time.monotonic()
        self._written: int | None = None
        self._listener = self._listen() if lend else None
        tasks: list[Callable[[], None]] = [self._follow, self._follow_project]
        self._threads = [threading.Thread(target=self._repeat, args=(task,), daemon=True) for task in tasks]
        if lend:
            self._threads.append(threading.Thread(target=self._relay_until_closed, args=(lend,), daemon=True))
        for thread in self._threads:
            thread.start()

    def close(self, wait_seconds: float = 0) -> None:
        """The threads end within `idle_seconds`."""
        self._closed.set()
        deadline = time.monotonic() + wait_seconds
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _position(self) -> int:
        with self._live.session.read() as ledger:
            return ledger.position

    def _listen(self) -> Listener:
        live = self._live
        streams = [live.session.projector.stream, live.project.projector.stream]
        streams += [f"session:{name}" for name in live.dreaming.left_unobserved]
        listener = Relay(self._backend.store).listen(streams)
        for stream in streams:
            self._backend.schedule.adopt(stream)  # jobs may have been waiting for a host
        return listener

    def _follow(self) -> None:
        if not self._is_ready():
            self._closed.wait(0.05)
            return
        position = self._changed()
        if self._live.session.writer.settings.uses_models:
            self._backend.ensure_workers()
            self._check_workers()
        self._backend.log.await_growth(self._live.session.projector.stream, position, self._idle_seconds)

    def _check_workers(self) -> None:
        """The host shows each warning once."""
        now = time.monotonic()
        if now - self._workers_checked < IDLE_SECONDS:
            return
        self._workers_checked = now
        if self._backend.schedule.workers():
            self._workers_seen = now
        elif now - self._workers_seen > waiting.grace_seconds(self._backend):
            self._live.connection.warn(
                f"{waiting.no_worker(self._backend)}. The digest stands in, and memory catches up later."
            )

    def _follow_project(self) -> None:
        live = self._live
        if not self._is_ready() or not (settings := live.settings()).project_memory:
            self._closed.wait(self._idle_seconds if self._is_ready() else 0.05)
            return
        with live.project.read() as ledger:
            position, revision = ledger.position, ledger.revision
        if revision != self._written:
            live.project.sync_files()
            self._written = revision
        self._changed()
        if live.dreaming.is_idle(settings):
            live.dreaming.request(settings)
        live.dreaming.on_the_timer(settings)
        self._backend.log.await_growth(live.project.projector.stream, position, self._idle_seconds)

    def _relay_until_closed(self, lend: Lend) -> None:
        self._repeat(partial(self._relay, lend))
        if self._listener:
            self._listener.close()

    def _relay(self, lend: Lend) -> None:
        listener, self._listener = self._listener or self._listen(), None  # it is made anew after a failure
        try:
            request = listener.receive(self._idle_seconds)
        except BaseException:
            listener.close()
            raise
        self._listener = listener
        if request and request.get("method") in ("describeModel", "complete"):
            lend(request["method"], request["params"], partial(_answer, listener, request))

    def _repeat(self, task: Callable[[], None]) -> None:
        while not self._closed.is_set():
            try:
                task()
            except Exception as error:
                # The host hears of it with its next request.
                logger.debug("%s", error, exc_info=not isinstance(error, Error))
                self._closed.wait(0.5)


def _answer(listener: Listener, request: dict[str, Any], reply: dict[str, Any]) -> None:
    with suppress(Error):  # the worker's own deadline covers it
        listener.answer(request, reply)
