"""The messages in a Python agent's context, each beside the entry that records it."""

from dataclasses import dataclass
from typing import Any

from contemplator import clock
from contemplator.core.intake.entries import MAX_ENTRY_CHARACTERS, HostEntry
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.text.times import to_datetime
from contemplator.formats import chat, rows
from contemplator.formats.rows import Row
from contemplator_events.errors import BadInput
from contemplator_events.ids import random_id
from contemplator_events.types.conversation import EntryRecorded
from contemplator_events.types.records import Message

INTERRUPTED = "This call was interrupted. It may or may not have run."


@dataclass(frozen=True)
class Line:
    entry: HostEntry | EntryRecorded
    message: Row


class Context:
    """A straight conversation. `memory` stands for all that comes before its `lines`."""

    def __init__(self, style: chat.Style) -> None:
        self.entries: list[HostEntry | EntryRecorded] = []
        """All of them, in case the log must be given them again."""
        self.lines: list[Line] = []
        self.memory = ""
        self.answered_by_us: set[str] = set()
        self._style = style
        self._open: dict[str, str] = {}  # the tool of each call that has no result yet

    @property
    def leaf(self) -> str | None:
        return self.entries[-1].id if self.entries else None

    @property
    def last_dropped(self) -> str | None:
        return self.lines[0].entry.parent if self.lines else self.leaf

    def resume(self, ledger: Ledger) -> None:
        """Take up the log's current branch, as it stood after its last compaction."""
        branch = ledger.current()
        for node in branch.path:
            entry = node.entry
            role = entry.role if entry.role in ("assistant", "tool") else "user"
            said = {"role": role, "text": entry.text, "calls": entry.calls, "call_id": entry.call_id}
            self._keep(entry, self._style.write(Message.model_validate(said), entry.is_error))
        for done in reversed(ledger.compactions):
            leaf = ledger.nodes.get(done.leaf or "")
            if done.text and done.first_kept and leaf and branch.holds(leaf):
                self.compact(done.text, done.first_kept)
                break

    def append(self, parts: list[chat.Part]) -> None:
        """Raises BadInput, and then keeps none of them."""
        awaited = set(self._open)
        for _, fields in parts:
            if len(fields["text"]) > MAX_ENTRY_CHARACTERS:
                raise BadInput(f"a message may have {MAX_ENTRY_CHARACTERS:,} characters")
            if fields["role"] != "tool":
                awaited = {call.id for call in fields.get("calls", ())}
            elif fields["call_id"] in awaited:
                awaited.remove(fields["call_id"])
            else:
                raise BadInput(
                    f"the last reply has no unanswered call with the id {fields['call_id'][:60]!r}"
                )
        for message, fields in parts:
            if fields["role"] == "tool":
                call_id = fields["call_id"]
                self._add(message, **fields, tool=self._open[call_id], own=call_id in self.answered_by_us)
            else:
                self.close_calls()
                self._add(message, **fields)

    def tell(self, text: str) -> None:
        """Add words of our own, which are never observed."""
        if text:
            self._add(self._style.write(Message(role="user", text=text)), role="context", text=text, own=True)

    def close_calls(self) -> None:
        """Providers refuse a call that has no result, as one has after a crash."""
        for call_id, tool in list(self._open.items()):
            message = self._style.write(Message(role="tool", text=INTERRUPTED, call_id=call_id), True)
            self._add(
                message, role="tool", text=INTERRUPTED, call_id=call_id, tool=tool, is_error=True, own=True
            )
        self.answered_by_us.clear()

    def compact(self, memory: str, first_kept: str | None) -> None:
        ids = [line.entry.id for line in self.lines]
        self.memory, self.lines = memory, self.lines[ids.index(first_kept) :] if first_kept else []

    def since_the_reply(self) -> list[HostEntry | EntryRecorded]:
        entries = [line.entry for line in self.lines]
        replies = [number for number, entry in enumerate(entries, 1) if entry.role == "assistant"]
        return entries[max(replies, default=0) :]

    def _add(self, message: Row, **fields: Any) -> None:
        place: Row = {"id": rows.entry_id(random_id()), "parent": self.leaf, "time": to_datetime(clock.now())}
        self._keep(HostEntry.model_construct(**fields | place), message)

    def _keep(self, entry: HostEntry | EntryRecorded, message: Row) -> None:
        self.entries.append(entry)
        self.lines.append(Line(entry, message))
        if entry.role == "tool":
            self._open.pop(entry.call_id, None)
        elif entry.role != "context":
            self._open = {call.id: call.name for call in entry.calls}
