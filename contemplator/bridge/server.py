"""The bridge's methods, and the threads that work beside them."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from contemplator import config, waiting
from contemplator.backend import Backend
from contemplator.bridge import commands, compaction, project, protocol, tools
from contemplator.bridge.attachment import Attachment
from contemplator.bridge.rpc import Handler, Peer, Reinitialize
from contemplator.bridge.updates import Updates
from contemplator.client import Client
from contemplator.due import Job
from contemplator.project.ledger import ProjectLedger
from contemplator.project.ledger import due as project_due
from contemplator.settings import Settings
from contemplator.text import tokens
from contemplator.text.lines import printable
from contemplator.version import VERSION
from contemplator_events.errors import BadInput, Error, Unavailable, WaitTimeout
from contemplator_events.relay import Listener, Relay

logger = logging.getLogger("contemplator.bridge")

IDLE_SECONDS = 2
EMBEDDING_SECONDS = 1.5


class Link:
    """One attachment, with threads that follow its two streams and pass the workers' requests on."""

    def __init__(self, peer: Peer, settings: Settings, params: protocol.Initialize) -> None:
        self.backend = Backend.open(settings)
        self.closed = threading.Event()
        self._peer = peer
        try:
            if settings.uses_models:
                self.backend.ensure_workers()
            self.attached = Attachment(Client(self.backend), params)
            self.attached.project._warn = self._warn
            if meaning := self.attached.client._meaning:
                meaning.patience, meaning.warn = EMBEDDING_SECONDS, self._warn
            self._written: int | None = None
            self.updates = Updates(self.attached, peer)
            self._streams = [self.attached.session._projector.stream, self.attached.project._projector.stream]
            self._listener: Listener | None = self._listen()
        except BaseException:
            self.backend.close()
            raise
        for task in (self._follow, self._follow_project, self._relay):
            threading.Thread(target=self._repeat, args=(task,), daemon=True).start()

    def close(self) -> None:
        self.closed.set()
        self.backend.store.revive = lambda: None
        self.attached.client.close()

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
        self.backend.log.await_growth(self._streams[0], position, IDLE_SECONDS)

    def _follow_project(self) -> None:
        attached = self.attached
        if not attached.is_synced or not (settings := attached.settings()).project_memory:
            self.closed.wait(0.05 if not attached.is_synced else IDLE_SECONDS)
            return
        with attached.project._projector.read() as ledger:
            position, revision = ledger.position, ledger.revision
        if revision != self._written:
            attached.project._sync()
            self._written = revision
        self.updates.send()
        if attached.dreaming.is_idle(settings):
            attached.dreaming.request(settings)
        attached.dreaming.on_the_timer(settings)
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


class Bridge:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._link: Link | None = None

    def handlers(self) -> dict[str, Handler]:
        def on(model: type[protocol.Params], method: Callable[[Attachment, Any], Any]) -> Handler:
            def handle(given: Any) -> Any:
                params, link = model.model_validate(given), self._linked()
                result = method(link.attached, params)
                link.updates.send()
                return result or {}

            return handle

        return {
            "initialize": lambda given: self._initialize(protocol.Initialize.model_validate(given)),
            "sync": on(protocol.Sync, Attachment.sync),
            "ping": on(protocol.Params, lambda *_: None),
            "compact": on(protocol.Compact, compaction.compact),
            "summarizeBranch": on(protocol.SummarizeBranch, compaction.summarize_branch),
            "prompt": on(protocol.Prompt, project.prompt),
            "checkTool": on(protocol.Tool, project.check_tool),
            "tool": on(protocol.Tool, tools.run),
            "command": on(protocol.Command, commands.run),
            "shutdown": on(protocol.Shutdown, _last_pass),
        }

    def close(self) -> None:
        if self._link:
            self._link.close()
            self._link = None

    def _linked(self) -> Link:
        if not self._link:
            raise Reinitialize("call initialize first")
        return self._link

    def _initialize(self, params: protocol.Initialize) -> dict[str, Any]:
        if params.protocol != protocol.VERSION:
            raise BadInput(
                f"the host speaks protocol {params.protocol}, and contemplator {VERSION} speaks {protocol.VERSION}: "
                "upgrade the older of the two"
            )
        self.close()
        settings, problems = config.read(params.flags, params.settings)
        settings = settings.model_copy(update={"relay": True})
        if settings.debug_log:
            _log_to_file(settings)
        self._link = Link(self._peer, settings, params)
        return {
            "protocol": protocol.VERSION,
            "version": VERSION,
            "last": self._link.attached.last_in_file,
            "problems": [problem.text for problem in problems],
            "quitSeconds": settings.quit_seconds,
        }


def _last_pass(attached: Attachment, params: protocol.Shutdown) -> None:
    """What is not finished in time stays due: a litellm model goes on with it, and the relay does on resume."""
    if params.reason in ("reload", "fork"):
        return
    attached.session._request_observation()
    settings, project = attached.settings(), attached.project
    seconds = min(
        settings.quit_seconds, params.seconds if params.seconds is not None else settings.quit_seconds
    )
    deadline = time.monotonic() + (seconds if params.reason == "quit" else 0)
    with suppress(WaitTimeout, Unavailable):
        attached.session._until_idle(deadline - time.monotonic(), roles=("observer",))

    def first_try(ledger: ProjectLedger, now: int) -> list[Job]:
        return [] if ledger.work.health["dreamer"].attempts else project_due(ledger, now)

    if attached.dreaming.at_the_end(settings):
        with suppress(WaitTimeout, Unavailable):
            waiting.until_idle(project._backend, project._projector, first_try, deadline - time.monotonic())
    if settings.project_memory:
        project._sync()


def _log_to_file(settings: Settings) -> None:
    if not logger.handlers:
        with suppress(OSError):
            (settings.home / "logs").mkdir(mode=0o700, parents=True, exist_ok=True)
            logger.addHandler(handler := logging.FileHandler(settings.home / "logs" / "bridge.log"))
            handler.setFormatter(logging.Formatter("%(asctime)s %(process)d %(levelname)s %(message)s"))
            logger.setLevel(logging.DEBUG)


def serve() -> None:
    """Runs until stdin ends."""
    output = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that nothing printed can pass for a message
    threading.Thread(
        target=tokens.count, args=("loads the table while the host is starting",), daemon=True
    ).start()
    peer = Peer(output)
    bridge = Bridge(peer)
    peer.serve(sys.stdin.buffer, bridge.handlers())
    bridge.close()
    os._exit(0)  # other threads may be blocked on Redis
