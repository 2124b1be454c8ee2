"""Turns Claude Code's rows, in order, into our entries.

Its rows form a tree in which each result hangs under its own call, so parallel calls look like branches.
Here a reply and all that answers it are one `Step`, which is a straight line.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from contemplator.core.intake.entries import HostEntry, Item
from contemplator.core.text.times import to_datetime
from contemplator.formats import chat, rows
from contemplator.formats.claude_code import messages
from contemplator.formats.replies import Reply, host_summary
from contemplator.formats.rows import Row, mapping, string
from contemplator.formats.transcript import HostCompaction
from contemplator_events.types.opinion import ProbeDelivered
from contemplator_events.types.records import ToolCall


@dataclass
class Step:
    """Rows that stay together. `tip` is the last entry so far, and `dropped` the last that has left the context."""

    tip: str | None = None
    dropped: str | None = None
    before: str | None = None
    message_id: str = ""
    has_calls: bool = False
    awaits_summary: bool = False

    def following(self) -> "Step":
        return Step(self.tip, self.dropped, before=self.tip)


class Converter:
    """Keeps what it needs of earlier rows, so a live session can be converted a row at a time."""

    def __init__(self, delegated: bool = False) -> None:
        """In a `delegated` session, the prompts come from another agent."""
        self.compactions: list[HostCompaction] = []
        self._delegated = delegated
        self._steps: dict[str, Step] = {}
        self._calls: dict[str, tuple[str, Step]] = {}
        self._step = Step()
        self._reply: Reply | None = None
        self._command = ""
        self._time = to_datetime(0)
        self._items: list[Item] = []

    @property
    def leaf(self) -> str | None:
        """The entry at which the last row leaves the conversation."""
        return self._step.tip

    @property
    def last_dropped(self) -> str | None:
        """The last entry on the way to the leaf that a compaction has taken out of the context."""
        return self._step.dropped

    def nearest(self, uuid: str) -> str | None:
        """The last entry of a row's step."""
        return self._steps[uuid].tip if uuid in self._steps else None

    def convert(self, given: Iterable[Row]) -> list[Item]:
        """Rows that were seen before are passed over. A row with no `parentUuid` key follows the one before it.

        The last reply is held back, since more of it may come: see `flush`.
        """
        for row in given:
            uuid = string(row.get("uuid"))
            is_elsewhere = row.get("isSidechain") is True and not self._delegated
            if uuid and uuid not in self._steps and not is_elsewhere:
                self._time = rows.time(row, self._time)
                self._take(uuid, row)
                self._steps[uuid] = self._step
        taken, self._items = self._items, []
        return taken

    def flush(self) -> list[Item]:
        """The reply that was held back. Call it at the end of a file or of a turn."""
        self._end_reply()
        return self.convert([])

    def _take(self, uuid: str, row: Row) -> None:
        message = mapping(row.get("message"))
        if row.get("copyOf"):
            self._keep(string(row["copyOf"]))
        elif row.get("type") == "assistant" and message.get("model") != "<synthetic>":
            self._add_to_reply(uuid, row, message)
        elif row.get("subtype") == "compact_boundary":
            self._compact(row)
        else:
            self._go_to_parent(row)
            if row.get("type") == "user":
                self._user(uuid, row, rows.blocks(message.get("content")))
            elif row.get("type") == "assistant":  # the host's words for an error
                self._add(uuid, {"role": "context", "text": rows.text_of(message.get("content"))})
            elif fields := messages.attachment(row):
                self._add(uuid, fields)
            if (probe := messages.probe_id(row)) and self.leaf:
                self._items.append(ProbeDelivered(anchor=self.leaf, id=probe))

    def _go_to_parent(self, row: Row) -> None:
        """A parent that is missing is taken to be the row before."""
        is_root = row.get("parentUuid", "") is None
        step = Step() if is_root else self._steps.get(string(row.get("parentUuid")), self._step)
        if step is not self._step:
            self._end_reply()
            self._step = step

    def _add_to_reply(self, uuid: str, row: Row, message: Row) -> None:
        message_id = string(message.get("id"))
        if not message_id or message_id != self._step.message_id:
            self._go_to_parent(row)
        if not message_id or message_id != self._step.message_id:
            self._end_reply()
            self._step = self._step.following()
            self._step.message_id = message_id
        reply = self._reply = self._reply or Reply("", self._time)
        reply.id = rows.entry_id(uuid)
        for block in rows.blocks(message.get("content")):
            reply.texts.append(string(block.get("text")))
            reply.thoughts.append(string(block.get("thinking")))
            if block.get("type") == "tool_use":
                name, arguments = string(block.get("name")), rows.arguments(block.get("input"))
                reply.calls.append(
                    call := ToolCall(id=string(block.get("id")), name=name, arguments=arguments)
                )
                self._calls[call.id], self._step.has_calls = (name, self._step), True

    def _end_reply(self) -> None:
        if self._reply and (entry := self._reply.entry(self._step.tip)):
            self._items.append(entry)
            self._step.tip = entry.id
        self._reply = None

    def _user(self, uuid: str, row: Row, blocks: list[Row]) -> None:
        for number, block in enumerate(blocks):
            if block.get("type") == "tool_result":
                self._end_reply()
                tool, self._step = self._calls.get(string(block.get("tool_use_id")), ("", self._step))
                self._add(f"{uuid}/{number}", chat.result(block) | {"tool": tool})
        said = [block for block in blocks if block.get("type") != "tool_result"]
        text = rows.text_of(said)
        is_a_mods = self._step.awaits_summary and row.get("rowSource") == "hook"
        if row.get("isCompactSummary") or is_a_mods or text.startswith(messages.OLD_SUMMARY):
            self._summarize(text)
        elif text.startswith("<bash-input>"):
            self._command = messages.tagged("bash-input", text)
        elif text.startswith(("<bash-stdout>", "<bash-stderr>")):
            parts = self._command, messages.tagged("bash-stdout", text), messages.tagged("bash-stderr", text)
            self._add(uuid, {"role": "shell", "text": "\n".join(filter(None, parts))})
        elif fields := messages.prompt(row, said):
            self._add(uuid, fields)

    def _add(self, name: str, fields: messages.Fields) -> None:
        self._end_reply()
        if fields["role"] == "user" and self._delegated:
            fields["said_by"] = "delegator"
        if fields["role"] in ("user", "shell") or not self._step.has_calls:
            awaits_summary = self._step.awaits_summary and fields["role"] == "context"
            self._step = self._step.following()
            self._step.awaits_summary = awaits_summary
        entry = HostEntry.model_construct(id=rows.entry_id(name), parent=self.leaf, time=self._time, **fields)
        self._items.append(entry)
        self._step.tip = entry.id

    def _compact(self, row: Row) -> None:
        self._end_reply()
        tip = self._steps.get(string(row.get("logicalParentUuid")), self._step).tip
        metadata = mapping(row.get("compactMetadata"))
        listed = rows.items(mapping(metadata.get("preservedMessages")).get("uuids"))
        head = listed[0] if listed else mapping(metadata.get("preservedSegment")).get("headUuid")
        kept = self._steps.get(string(head))
        self._step = Step(tip, kept.before if kept else tip, before=tip, awaits_summary=True)

    def _keep(self, original: str) -> None:
        """A mod's compaction writes the rows that it keeps again. The first of them says where it cut."""
        if original in self._steps and self._step.dropped == self._step.before:
            self._step.dropped = self._steps[original].before

    def _summarize(self, text: str) -> None:
        self._end_reply()
        self._step.awaits_summary = False
        if text.startswith(messages.OUR_SUMMARY) or not text.strip():
            return
        if self.leaf:
            self._items.append(host_summary(self.leaf, text, self._time))
            self.compactions.append(HostCompaction(self.leaf, self._step.dropped, text))
        else:  # the file starts with it, so it is all that there is of what went before
            self._add(text, {"role": "context", "text": text})
