"""The entries of a session, as a tree."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from contemplator_events.types.conversation import EntryRecorded
from contemplator_events.types.records import ToolCall

if TYPE_CHECKING:
    from contemplator.core.ledger.pool import Line

MAX_CALL_DISTANCE = 200  # the most entries between a call and its result
READING_TOOLS = frozenset({"read"})
WRITING_TOOLS = frozenset({"edit", "write"})


class Node:
    """An entry in its place. From the root down to it, `total` counts the tokens to observe and `turns` the replies."""

    __slots__ = ("depth", "entry", "line", "parent", "position", "total", "turns")

    def __init__(self, entry: EntryRecorded, parent: "Node | None", position: int) -> None:
        self.entry = entry
        self.parent = parent
        self.position = position
        self.depth: int = parent.depth + 1 if parent else 0
        self.total: int = (parent.total if parent else 0) + (0 if entry.own else entry.tokens)
        self.turns: int = (parent.turns if parent else 0) + (entry.role == "assistant")
        self.line: Line | None = None  # its digest line, made when it is first needed

    @property
    def id(self) -> str:
        return self.entry.id

    def lineage(self) -> Iterator["Node"]:
        """This node, its parent, and so on to the root."""
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    def descends_from(self, other: "Node") -> bool:
        return next(node for node in self.lineage() if node.depth <= other.depth) is other

    def call(self) -> "tuple[Node, ToolCall] | None":
        """The call that this result answers. Call ids repeat in some sessions, so the nearest one counts."""
        if self.entry.role == "tool":
            for node in islice(self.lineage(), MAX_CALL_DISTANCE):
                for call in node.entry.calls:
                    if call.id == self.entry.call_id:
                        return node, call
        return None


def path_of(call: ToolCall) -> str:
    path = call.arguments.get("path") or call.arguments.get("file_path")
    return path if isinstance(path, str) else ""


def whole_text(entry: EntryRecorded) -> str:
    """Everything in an entry as one text: thinking, words and tool calls."""
    return joined(entry.text, entry.thinking, entry.calls)


def joined(text: str, thinking: str, calls: tuple[ToolCall, ...]) -> str:
    parts = [f"(thinking) {thinking}" if thinking else "", text]
    for call in calls:
        arguments = (f"  {name}: {argument_text(value)}" for name, value in call.arguments.items())
        parts += [f"(calls {call.name})", *arguments]
    return "\n".join(filter(None, parts))


def argument_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
