"""What the Claude Code mod talks to: the bridge's methods, on a session that is read from its transcript."""

import os
import sys
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from contemplator.core.intake.entries import Item
from contemplator.engine import compaction, tools
from contemplator.engine.connection import Connection
from contemplator.formats import rows
from contemplator.formats.claude_code.converter import Converter
from contemplator.formats.claude_code.format import HOST, ClaudeCodeFormat
from contemplator.formats.pi.converter import Compaction
from contemplator.formats.rows import Row, mapping, string
from contemplator.hosts.bridge import commands, protocol
from contemplator.hosts.bridge.rpc import Handler, Peer
from contemplator.hosts.plugins import off
from contemplator.hosts.plugins.follower import Followed, Follower, Place
from contemplator_events.errors import BadInput

MAX_FORKS = 50  # of one from another
KEEP_TOKENS = 20_000


class ClaudeSession(Followed):
    HOST = HOST
    FORMAT = ClaudeCodeFormat()
    FLAGS = {
        "relay": True,
        "auto_compact": False,
        "tool_names": {name: f"mcp__contemplator__{name}" for name in tools.LOOKUPS},
    }

    def __init__(self, connection: Connection, params: protocol.Initialize) -> None:
        super().__init__(connection, params)
        self._rows = Converter()
        self._summary = ""
        self._awaits_summary = False
        self._last_reply = ""
        self._lacks_its_start = False
        self._entry_of: dict[str, str] = {}  # by a row's uuid
        self._latest_row: dict[str, str] = {}  # by an entry's id, since a compaction copies the rows it keeps

    @property
    def last_compaction(self) -> Compaction | None:
        dropped = self._rows.last_dropped
        return Compaction(dropped, self._summary, dropped) if dropped else None

    def convert(self, given: list[Row], place: Place) -> tuple[list[Item], str | None]:
        if not self._entry_of:
            earlier = _earlier_rows(Path(place.file), given)
            self._lacks_its_start, given = earlier is None, [*(earlier or []), *given]
        for row in given:
            if (uuid := string(row.get("uuid"))) and uuid not in self._entry_of:
                self._watch(uuid, row)
        items = self._rows.convert(given)
        if place.is_settled and place.through in ("", self._last_reply):
            items += self._rows.flush()
        return items, self._rows.leaf

    def compact(self, params: protocol.Compact) -> dict[str, Any]:
        """The summary, and the uuid of a row of the first message to keep. Nothing, if the host should write it."""
        if self._lacks_its_start:
            return {}
        dropped, settings = self._rows.last_dropped, self.live.settings()
        keep = KEEP_TOKENS if settings.retain_tokens is None else settings.retain_tokens
        outcome = compaction.compact_now(self.live, dropped, min(keep, self._context_tokens() // 2))
        self.offers.hold(outcome.offer, may_be_cancelled=True)
        if outcome.text and params.focus and settings.models("summarizer"):
            self.live.session.request_summary(params.focus)
        first_kept = self._latest_row.get(outcome.first_kept or "")
        return {"summary": outcome.text, "firstKept": first_kept} if outcome.text and first_kept else {}

    def tool(self, params: protocol.Tool) -> dict[str, str]:
        return {"text": tools.answer(self.live, params.name, params.arguments, tools.WITH_REMEMBER)}

    def _context_tokens(self) -> int:
        with self.live.reading(fresh=False) as (ledger, branch, _):
            start = ledger.node(self._rows.last_dropped).depth + 1 if self._rows.last_dropped else 0
            return sum(node.entry.tokens for node in branch.path[start:])

    def _watch(self, uuid: str, row: Row) -> None:
        entry_id = self._entry_of[uuid] = self._entry_of.get(string(row.get("copyOf"))) or rows.entry_id(uuid)
        self._latest_row[entry_id] = uuid
        if row.get("subtype") == "compact_boundary":
            self._awaits_summary = True
        elif row.get("type") == "user" and self._awaits_summary:
            self._summary = rows.text_of(mapping(row.get("message")).get("content"))
            self._awaits_summary = False
            self.offers.watch([{"type": "compaction", "summary": self._summary}])
        elif row.get("type") == "assistant" and not row.get("copyOf"):
            self._last_reply = uuid
            self.offers.watch([row])


def _earlier_rows(path: Path, own: list[Row], forks: int = 0) -> list[Row] | None:
    """A fork's file starts at the last compaction, and the rest is in its parent's. None if that is lost."""
    first = next((row for row in own if row.get("uuid")), {})
    if first.get("subtype") != "compact_boundary":
        return []
    try:
        parent_id = ClaudeSession.FORMAT.read(path, lambda _: None).opened.parent
        parent = path.parent / f"{Path(parent_id).name}.jsonl"
        theirs = rows.read(parent, lambda _: None)
    except BadInput:
        return None
    shared = list(takewhile(lambda row: row.get("uuid") != first["uuid"], theirs))
    if len(shared) == len(theirs) or forks == MAX_FORKS:
        return None
    earlier = _earlier_rows(parent, theirs, forks + 1)
    return None if earlier is None else earlier + shared


def handlers(follower: Follower[ClaudeSession], explain: commands.Explain) -> dict[str, Handler]:
    """Each request has the fields of a `Place` beside its own."""

    def on(model: type[protocol.Params], method: Callable[[ClaudeSession, Any], Any]) -> Handler:
        def handle(given: Any) -> Any:
            params = model.model_validate(given)
            try:
                return follower.at(Place.model_validate(given), lambda session: method(session, params)) or {}
            except off.Off as refusal:
                return {"isOff": True, "text": f"contemplator: {refusal}."}

        return handle

    def turn(given: Any) -> dict[str, str]:
        place, command = Place.model_validate(given), protocol.Command.model_validate(given)
        follower.close()
        return {"text": off.turn(command.name == "off", command.text.strip(), place.session, place.cwd)}

    return {
        "sync": on(protocol.Params, lambda *_: None),
        "prompt": on(protocol.Prompt, ClaudeSession.prompt),
        "compact": on(protocol.Compact, ClaudeSession.compact),
        "checkTool": on(protocol.Tool, ClaudeSession.check_tool),
        "tool": on(protocol.Tool, ClaudeSession.tool),
        "command": on(protocol.Command, partial(commands.run, explain=explain)),
        "shutdown": on(protocol.Shutdown, ClaudeSession.shutdown),
        "switch": turn,
    }


def serve(explain: commands.Explain) -> None:
    """Runs until stdin ends."""
    peer = Peer(os.fdopen(os.dup(sys.stdout.fileno()), "wb"))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that nothing printed can pass for a message
    follower = Follower(peer, ClaudeSession)
    peer.serve(sys.stdin.buffer, handlers(follower, explain))
    follower.close()
    os._exit(0)  # other threads may be blocked on Redis
