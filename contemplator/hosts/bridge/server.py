"""The bridge's methods."""

import logging
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from contemplator import config
from contemplator.core.settings import Settings
from contemplator.core.text import tokens
from contemplator.engine import switch
from contemplator.engine.compaction import NEVER_TOKENS
from contemplator.engine.live import OutOfStep
from contemplator.hosts.bridge import commands, protocol
from contemplator.hosts.bridge.attachment import Attachment
from contemplator.hosts.bridge.link import Link
from contemplator.hosts.bridge.rpc import Handler, Peer
from contemplator.version import VERSION
from contemplator_events.errors import BadInput

logger = logging.getLogger("contemplator.bridge")


class Bridge:
    """Routes a host's requests to the session that it has attached. Without `explain` there is no `why`."""

    def __init__(self, peer: Peer, explain: commands.Explain | None = None) -> None:
        self._peer = peer
        self._explain = explain
        self._link: Link | None = None
        self._off = ""

    def handlers(self) -> dict[str, Handler]:
        def on(
            model: type[protocol.Params], method: Callable[[Attachment, Any], Any], when_off: Any = None
        ) -> Handler:
            def handle(given: Any) -> Any:
                params = model.model_validate(given)
                if self._off and when_off is not None:
                    return when_off
                link = self._linked()
                result = method(link.attached, params)
                link.updates.send()
                return result or {}

            return handle

        return {
            "initialize": lambda given: self._initialize(protocol.Initialize.model_validate(given)),
            "sync": on(protocol.Sync, Attachment.sync, when_off={}),
            "ping": on(protocol.Params, lambda *_: None),
            "compact": on(protocol.Compact, Attachment.compact, when_off={"room": NEVER_TOKENS}),
            "summarizeBranch": on(protocol.SummarizeBranch, Attachment.summarize_branch, when_off={}),
            "prompt": on(protocol.Prompt, Attachment.prompt, when_off={"off": True}),
            "checkTool": on(protocol.Tool, Attachment.check_tool, when_off={"warn": [], "block": []}),
            "tool": on(protocol.Tool, Attachment.tool),
            "command": on(protocol.Command, partial(commands.run, explain=self._explain)),
            "shutdown": on(protocol.Shutdown, Attachment.shutdown, when_off={}),
        }

    def close(self) -> None:
        if self._link:
            self._link.close()
            self._link = None

    def _linked(self) -> Link:
        if self._off:
            raise BadInput(f"it is off {self._off}")
        if not self._link:
            raise OutOfStep("call initialize first")
        return self._link

    def _initialize(self, params: protocol.Initialize) -> dict[str, Any]:
        if params.protocol != protocol.VERSION:
            raise BadInput(
                f"the host speaks protocol {params.protocol}, and contemplator {VERSION} speaks {protocol.VERSION}: "
                "upgrade the older of the two"
            )
        self.close()
        settings, problems = config.read(params.flags, params.settings)
        settings = switch.for_session(settings.model_copy(update={"relay": True}), params.saved)
        answer = {
            "protocol": protocol.VERSION,
            "version": VERSION,
            "last": None,
            "problems": [problem.text for problem in problems],
            "quitSeconds": settings.quit_seconds,
        }
        self._off = switch.why_off(settings, params.folder, params.saved)
        if self._off:
            return answer | {"off": self._off}
        if settings.debug_log:
            _log_to_file(settings)
        self._link = Link(self._peer, settings, params)
        return answer | {"last": self._link.attached.last_in_file}


def _log_to_file(settings: Settings) -> None:
    if not logger.handlers:
        with suppress(OSError):
            (settings.home / "logs").mkdir(mode=0o700, parents=True, exist_ok=True)
            logger.addHandler(handler := logging.FileHandler(settings.home / "logs" / "bridge.log"))
            handler.setFormatter(logging.Formatter("%(asctime)s %(process)d %(levelname)s %(message)s"))
            logger.setLevel(logging.DEBUG)


def serve(explain: commands.Explain) -> None:
    """Runs until stdin ends."""
    output = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that nothing printed can pass for a message
    threading.Thread(
        target=tokens.count, args=("loads the table while the host is starting",), daemon=True
    ).start()
    peer = Peer(output)
    bridge = Bridge(peer, explain)
    peer.serve(sys.stdin.buffer, bridge.handlers())
    bridge.close()
    os._exit(0)  # other threads may be blocked on Redis
