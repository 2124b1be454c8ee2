"""Turns Codex's rows, in order, into our entries.

Much is written twice: as a response item, which is what the model saw, and as an event. The user's words are
taken from the events, since response items hold the host's text under the role `user` too. A call is answered by
whichever comes first. A script that only calls tools is recorded as those calls.
"""

import json
import re
from collections.abc import Iterable
from typing import Any

from contemplator.core.intake.entries import HostEntry, Item
from contemplator.core.text.times import to_datetime
from contemplator.formats import rows
from contemplator.formats.codex import calls
from contemplator.formats.replies import Reply, host_summary
from contemplator.formats.rows import Row, mapping, string
from contemplator.formats.transcript import HostCompaction
from contemplator_events.types.records import ToolCall

_HOST_TEXT = re.compile(r"\s*(<([a-z_]+)[ >].*</\2>\s*\Z|# AGENTS\.md instructions)", re.DOTALL)
_HOST_NOTICES = ("<turn_aborted>", "<subagent_notification>", "<user_shell_command>")
_IDE_CONTEXT, _IDE_REQUEST = "# Context from my IDE setup:", "## My request for Codex:"
_OUR_TOOL = re.compile(r"tools\.\w*contemplator")


def is_delegated(meta: Row) -> bool:
    return bool(meta.get("parent_thread_id")) or "subagent" in mapping(meta.get("source"))


class Converter:
    """Keeps what it needs of earlier rows, so a live session can be converted a row at a time."""

    def __init__(self, meta: Row) -> None:
        """`meta` is the payload of the file's `session_meta`."""
        self.leaf: str | None = None
        self.last_dropped: str | None = None
        """The last entry that a compaction has taken out of the context."""
        self.compactions: list[HostCompaction] = []
        self._meta = meta
        self._time = rows.time(meta, to_datetime(0))
        self._row_id = ""
        self._taken: set[str] = set()
        self._reply: Reply | None = None
        self._open: dict[str, str] = {}  # the tool of each call that has no result yet
        self._scripts: dict[str, tuple[ToolCall, int]] = {}  # each with the count of actions when it began
        self._actions = 0
        self._turn_starts: list[tuple[str | None, str | None]] = []
        self._items: list[Item] = []

    def convert(self, given: Iterable[Row]) -> list[Item]:
        """Give each row once. A reply is held back until a result or the end of its turn: see `flush`."""
        for row in given:
            self._time = rows.time(row, self._time)
            self._row_id = rows.entry_id(
                self._time.isoformat(), json.dumps(row.get("payload", row), sort_keys=True)
            )
            while self._row_id in self._taken:
                self._row_id = rows.entry_id(self._row_id)
            self._taken.add(self._row_id)
            payload = mapping(row.get("payload"))
            match row.get("type"):
                case "event_msg":
                    self._event(payload)
                case "response_item":
                    self._response(payload)
                case "compacted":
                    self._compact(string(payload.get("message")))
                case _ if "payload" not in row:
                    self._bare(row)
        taken, self._items = self._items, []
        return taken

    def flush(self) -> list[Item]:
        """The reply that was held back. Call it at the end of a file."""
        self._end_reply()
        return self.convert([])

    def _bare(self, item: Row) -> None:
        """The first layout has only response items, with nothing around them."""
        if item.get("role") != "user":
            self._response(item)
            return
        typed = [
            block for block in rows.blocks(item.get("content")) if not _HOST_TEXT.match(rows.text_of(block))
        ]
        self._prompt(rows.text_of(typed))

    def _event(self, event: Row) -> None:
        item = mapping(event.get("item"))
        match event.get("type"):
            case "user_message" if event.get("kind", "plain") == "plain":
                self._prompt(string(event.get("message")))
            case "item_completed" if item.get("type") == "UserMessage":
                self._prompt(rows.text_of(item.get("content")))
            case "item_completed" if action := calls.completed(item):
                self._actions += 1
                if action[0].id not in self._open:
                    self._call(action[0])
                self._answer(action[0].id, action[1])
            case "task_complete" | "turn_aborted":
                self._end_reply()
            case "thread_rolled_back" if isinstance(turns := event.get("num_turns"), int):
                self._end_reply()
                for _ in range(min(turns, len(self._turn_starts))):
                    self.leaf, self.last_dropped = self._turn_starts.pop()

    def _response(self, item: Row) -> None:
        text = rows.text_of(item.get("content"))
        kinds = mapping(item.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds")
        match item.get("type"):
            case "message" if item.get("role") == "assistant":
                self._replying().texts.append(text)
            case "message" if "hooks.additional_context" in rows.items(kinds):
                self._add(role="context", text=text, own=True)  # no row says whose hook it was
            case "message" if text.startswith(_HOST_NOTICES):
                self._add(role="context", text=text)
            case "reasoning":
                self._replying().thoughts.append(text or rows.text_of(item.get("summary")))
            case "agent_message":
                author = string(item.get("author"))
                if string(self._meta.get("agent_path")).startswith(f"{author}/"):
                    self._prompt(text)
                else:
                    self._add(role="context", text=text, sender=author)
            case "custom_tool_call" if item.get("name") == "exec":
                script = ToolCall(
                    id=string(item.get("call_id")), name="script", arguments={"code": item.get("input")}
                )
                self._scripts[script.id] = script, self._actions
            case "function_call" | "custom_tool_call" | "local_shell_call":
                self._call(calls.requested(item))
            case "function_call_output" | "custom_tool_call_output":
                self._output(string(item.get("call_id")), calls.answered(item))

    def _output(self, call_id: str, outcome: calls.Outcome) -> None:
        own = False
        if call_id in self._scripts:
            script, actions_before = self._scripts.pop(call_id)
            if outcome.is_error or actions_before == self._actions:
                own = bool(_OUR_TOOL.search(string(script.arguments["code"])))
                self._call(script)
        if call_id in self._open:
            self._answer(call_id, outcome, own)

    def _prompt(self, text: str) -> None:
        if text.startswith(_IDE_CONTEXT):
            text = text.partition(_IDE_REQUEST)[2]
        if text.strip():
            self._end_reply()
            self._turn_starts.append((self.leaf, self.last_dropped))
            self._add(
                role="user", text=text.strip(), said_by="delegator" if is_delegated(self._meta) else None
            )

    def _call(self, call: ToolCall) -> None:
        self._replying().calls.append(call)
        self._open[call.id] = call.name

    def _answer(self, call_id: str, outcome: calls.Outcome, own: bool = False) -> None:
        tool = self._open.pop(call_id)
        self._add(
            role="tool", tool=tool, call_id=call_id, text=outcome.text, is_error=outcome.is_error, own=own
        )

    def _compact(self, summary: str) -> None:
        """OpenAI's own summary is encrypted, and then the row has none. A plain one was also written as a reply."""
        texts = self._reply.texts if self._reply and not self._reply.calls else []
        if texts and re.sub(r"</?summary>", "", texts[-1]).strip() in summary:
            texts.pop()
        self._end_reply()
        self.last_dropped = self.leaf
        if self.leaf and summary.strip():
            self._items.append(host_summary(self.leaf, summary, self._time))
            self.compactions.append(HostCompaction(self.leaf, self.leaf, summary))

    def _replying(self) -> Reply:
        self._reply = self._reply or Reply("", self._time)
        self._reply.id = rows.entry_id(self._row_id, "reply")
        return self._reply

    def _end_reply(self) -> None:
        if self._reply and (entry := self._reply.entry(self.leaf)):
            self._items.append(entry)
            self.leaf = entry.id
        self._reply = None

    def _add(self, **fields: Any) -> None:
        self._end_reply()
        self._items.append(
            HostEntry.model_construct(id=self._row_id, parent=self.leaf, time=self._time, **fields)
        )
        self.leaf = self._row_id
