"""One attachment's connection to the log, and the threads that work beside the host's requests."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from contemplator.core.settings import Settings
from contemplator.core.text.lines import printable
from contemplator.engine.connection import Connection
from contemplator.hosts.bridge import protocol
from contemplator.hosts.bridge.attachment import Attachment
from contemplator.hosts.bridge.rpc import Peer
from contemplator.hosts.bridge.updates import Updates
from contemplator.storage import waiting
from contemplator_events.errors import Error
from contemplator_events.redis.relay import Listener, Relay

logger = logging.getLogger("contemplator.bridge")

IDLE_SECONDS = 2
EMBEDDING_SECONDS = 1.5


class Link:
    """One attachment, with threads that follow its two streams and pass the workers' requests on."""

    def __init__(self, peer: Peer, settings: Settings, params: protocol.Initialize) -> None:
        self.connection = Connection(settings, self._warn)
        self.backend = self.connection.backend
        self.closed = threading.Event()
        self._peer = peer
        self._workers_checked = self._workers_seen = time.monotonic()
        try:
            if settings.uses_models:
                self.backend.ensure_workers()
            self.attached = Attachment(self.connection, params)
            if embedder := self.connection.embedder:
                embedder.timeout_seconds = EMBEDDING_SECONDS
            self._written: int | None = None
            self.updates = Updates(self.attached, peer)
            self._streams = [
                self.attached.live.session.projector.stream,
                self.attached.live.project.projector.stream,
                *(f"session:{name}" for name in self.attached.live.dreaming.left_unobserved),
            ]
            self._listener: Listener | None = self._listen()
        except BaseException:
            self.backend.close()
            raise
        for task in (self._follow, self._follow_project, self._relay):
            threading.Thread(target=self._repeat, args=(task,), daemon=True).start()

    def close(self) -> None:
        self.closed.set()
        self.backend.store.revive = lambda: None
        self.connection.close()

    def _warn(self, text: str) -> None:
        self._peer.notify("warning", {"text": printable(text)})

    def _listen(self) -> Listener:
        listener = Relay(self.backend.store).listen(self._streams)
        for stream in self._streams:
            self.backend.schedule.adopt(stream)  # jobs may have been waiting for a host
        return listener

    def _follow(self) -> None:
        if not self.attached.is_synced:
            self.closed.wait(0.05)
            return
        position = self.updates.send()
        if self.backend.settings.uses_models:
            self.backend.ensure_workers()
            self._check_workers()
        self.backend.log.await_growth(self._streams[0], position, IDLE_SECONDS)

    def _check_workers(self) -> None:
        """The host shows each warning once."""
        now = time.monotonic()
        if now - self._workers_checked < IDLE_SECONDS:
            return
        self._workers_checked = now
        if self.backend.schedule.workers():
            self._workers_seen = now
        elif now - self._workers_seen > waiting.grace_seconds(self.backend):
            self._warn(
                f"{waiting.no_worker(self.backend)}. The digest stands in, and memory catches up later."
            )

    def _follow_project(self) -> None:
        attached = self.attached
        if not attached.is_synced or not (settings := attached.live.settings()).project_memory:
            self.closed.wait(0.05 if not attached.is_synced else IDLE_SECONDS)
            return
        with attached.live.project.read() as ledger:
            position, revision = ledger.position, ledger.revision
        if revision != self._written:
            attached.live.project.sync_files()
            self._written = revision
        self.updates.send()
        if attached.live.dreaming.is_idle(settings):
            attached.live.dreaming.request(settings)
        attached.live.dreaming.on_the_timer(settings)
        self.backend.log.await_growth(self._streams[1], position, IDLE_SECONDS)

    def _relay(self) -> None:
        listener, self._listener = self._listener or self._listen(), None  # it is made anew after a failure
        try:
            request = listener.receive(IDLE_SECONDS)
        except BaseException:
            listener.close()
            raise
        self._listener = listener
        if request and request.get("method") in ("describeModel", "complete"):
            self._peer.request(request["method"], request["params"], partial(self._answer, listener, request))

    def _answer(self, listener: Listener, request: dict[str, Any], reply: dict[str, Any]) -> None:
        with suppress(Error):  # the worker's own deadline covers it
            listener.answer(request, reply)

    def _repeat(self, task: Callable[[], None]) -> None:
        while not self.closed.is_set():
            try:
                task()
            except Exception as error:
                # The host hears of it with its next request.
                logger.debug("%s", error, exc_info=not isinstance(error, Error))
                self.closed.wait(0.5)
        if self._listener and task == self._relay:
            self._listener.close()
