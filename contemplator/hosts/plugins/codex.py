"""The Codex plugin's MCP server. Beside the agent's tools it answers the hooks, so that none starts a process."""

import io
import json
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

from contemplator.core.intake.entries import Item
from contemplator.core.ledger import probes
from contemplator.engine import compaction, tools
from contemplator.engine.connection import Connection
from contemplator.engine.loop import PROBE_LEAD
from contemplator.formats.codex.converter import Converter, is_delegated
from contemplator.formats.codex.format import HOST, CodexFormat, history, meta_of
from contemplator.formats.rows import Row
from contemplator.hosts.bridge import protocol
from contemplator.hosts.bridge.rpc import Peer
from contemplator.hosts.mcp import server
from contemplator.hosts.mcp.calls import CODEX_THREAD, Calls
from contemplator.hosts.plugins.follower import Followed, Follower, Place
from contemplator.hosts.plugins.off import Off
from contemplator_events.errors import BadInput, Error
from contemplator_events.types.opinion import ProbeDelivered

HOOK_TOOL = "hook"  # it is not listed, so the agent does not see it
MEMORY_TOKENS = 8000  # Codex cuts a hook's text at 10,000, by a count of its own
MARGIN_SECONDS = 1  # before a hook's timeout, after which Codex may not hear an answer
BUSY_SECONDS = 1  # that a hook waits for an earlier call
SECTION_TAG = "<project_memory>"
NO_HOOKS = "contemplator's hooks have not run. The user must trust them, with /hooks."


class Hook(protocol.Params):
    """The input that plugins/codex/hooks.json gives. `wants` says what to add to the context."""

    event: str
    session: str
    file: protocol.Text = ""
    cwd: str
    seconds: float
    prompt: protocol.Text = ""
    wants: Literal["notes", "memory", "news", "nothing"]


class CodexSession(Followed):
    HOST = HOST
    FORMAT = CodexFormat()
    FLAGS = {"tool_names": {name: f"mcp__contemplator__{name}" for name in tools.LOOKUPS}}

    def __init__(self, connection: Connection, params: protocol.Initialize) -> None:
        super().__init__(connection, params)
        self._rows: Converter | None = None
        self._gave_section = False
        self.live.configure(memory_max_tokens=min(self.live.session.writer.settings.cap, MEMORY_TOKENS))

    def convert(self, given: list[Row], place: Place) -> tuple[list[Item], str | None]:
        if not self._rows:
            if not given:
                return [], None
            self._rows = Converter(meta_of(Path(place.file)))
            given = [*history(Path(place.file), self.live.connection.warn), *given]
        items = self._rows.convert(given)
        return items + (self._rows.flush() if place.is_settled else []), self._rows.leaf

    def context(self, hook: Hook, deadline: float) -> str:
        """The text that a hook adds to the agent's next request."""
        if hook.wants == "notes":
            return self._section(deadline)
        if hook.wants == "memory":
            return self._memory(deadline)
        if hook.wants == "news":
            section = "" if self._gave_section or self._has_section() else self._section(deadline)
            notes = self.prompt(protocol.Prompt(text=hook.prompt)).get("relevant") if hook.prompt else ""
            return "\n\n".join(filter(None, [section, notes, *self._take_probes(deadline)]))
        return ""

    def _section(self, deadline: float) -> str:
        section = self.prompt(protocol.Prompt.model_validate({"wantsSection": True})).get("section")
        self._gave_section = time.monotonic() < deadline
        return f"{SECTION_TAG}\n{section}\n</project_memory>" if section else ""

    def _has_section(self) -> bool:
        """Whether an earlier run gave it. If the start's hook came before this server was up, none did."""
        dropped = self._rows.last_dropped if self._rows else None
        with self.live.reading(fresh=False) as (ledger, branch, _):
            context = branch.path[ledger.node(dropped).depth + 1 if dropped else 0 :]
            self._gave_section = any(node.entry.own and SECTION_TAG in node.entry.text for node in context)
        return self._gave_section

    def _memory(self, deadline: float) -> str:
        """It only adds to Codex's own summary, so one that lacks some of the user's words is still of use."""
        outcome = compaction.compact_through(self.live, self.live.leaf)
        if outcome.offer and time.monotonic() < deadline:
            compaction.record(self.live, outcome.offer)
        return outcome.text or self.live.session.render(self.live.leaf)

    def _take_probes(self, deadline: float) -> list[str]:
        with self.live.reading() as (ledger, branch, _):
            pending = probes.pending(ledger, branch) if time.monotonic() < deadline else []
        for probe in pending:
            self.live.session.append_raw(ProbeDelivered(anchor=self.live.leaf, id=probe.id))
        return [PROBE_LEAD + probe.text for probe in pending]


class Notices(Peer):
    """Keeps what a link would tell its host until a hook can show it, and shows each text once."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self._texts: dict[str, None] = {}
        self._shown = 0

    def notify(self, method: str, params: dict[str, Any]) -> None:
        notice = (params.get("notice") or "").replace("/om:status", "`contemplator status`")
        for text in filter(None, (params.get("text"), notice, (params.get("trouble") or {}).get("text"))):
            self._texts[f"contemplator: {text.removeprefix('contemplator: ')}"] = None

    def take(self) -> str:
        fresh = list(self._texts)[self._shown :]
        self._shown += len(fresh)
        return "\n".join(fresh)


class CodexCalls(Calls):
    """Codex starts the server in the plugin's folder, so only the hooks can say which project this is."""

    def __init__(self) -> None:
        super().__init__(".")
        self._notices = Notices()
        self._follower = Follower(self._notices, CodexSession)
        self._place: Place | None = None
        self._busy = threading.Lock()

    def answer(self, name: str, arguments: dict[str, Any], meta: Mapping[str, Any]) -> str:
        if name == HOOK_TOOL:
            return json.dumps(self._hook(Hook.model_validate(arguments), meta.get(CODEX_THREAD)))
        if not self._place:
            raise BadInput(NO_HOOKS)
        with self._busy:
            return self._follower.at(
                self._place, lambda session: tools.answer(session.live, name, arguments, tools.WITH_REMEMBER)
            )

    def close(self) -> None:
        """Codex runs no hook of this kind at its end, so the last pass is asked for here."""
        if self._place:
            with suppress(Error):
                place = self._place.model_copy(update={"is_settled": True, "speaks": False})
                self._follower.at(place, lambda session: session.live.finish(0))
        self._follower.close()

    def _hook(self, hook: Hook, thread: object) -> dict[str, Any]:
        """A failure is only shown to the user. A subagent's hooks bear its root's id, and add nothing."""
        deadline, text = time.monotonic() + hook.seconds - MARGIN_SECONDS, ""
        if thread not in (None, hook.session) or (hook.file and is_delegated(meta_of(Path(hook.file)))):
            return {}
        # The two hooks after a compaction run at once, and neither may be lost.
        patience = hook.seconds - MARGIN_SECONDS if hook.event == "SessionStart" else BUSY_SECONDS
        if not self._busy.acquire(timeout=patience):
            return {}
        try:
            speaks = hook.event in ("UserPromptSubmit", "PostToolUse", "Stop")
            self._place = Place(
                session=hook.session, file=hook.file, cwd=hook.cwd, speaks=speaks, interactive=True
            )
            place = self._place.model_copy(update={"is_settled": hook.event != "PostToolUse"})
            with suppress(Off):
                text = self._follower.at(place, partial(CodexSession.context, hook=hook, deadline=deadline))
        except Error as error:
            self._notices.notify(
                "warning", {"text": f"{error}. Codex carries on, and memory catches up later."}
            )
        finally:
            self._busy.release()
        output: dict[str, Any] = {"systemMessage": shown} if (shown := self._notices.take()) else {}
        if text:
            output["hookSpecificOutput"] = {"hookEventName": hook.event, "additionalContext": text}
        return output


def serve() -> None:
    """Runs until stdin ends."""
    server.run(CodexCalls())
