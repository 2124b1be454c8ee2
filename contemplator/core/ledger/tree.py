"""The entries of a session, as a tree."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice

from contemplator_events.types.conversation import EntryRecorded
from contemplator_events.types.records import RecordedCall

MAX_CALL_DISTANCE = 200  # entries between a call and its result


class Node:
    """An entry in its place. From the root down to it, `total` counts the tokens to observe and `turns` the replies."""

    __slots__ = ("depth", "entry", "parent", "position", "request", "total", "turns")

    def __init__(self, entry: EntryRecorded, parent: "Node | None", position: int) -> None:
        self.entry = entry
        self.parent = parent
        self.position = position
        self.depth: int = parent.depth + 1 if parent else 0
        self.total: int = (parent.total if parent else 0) + (0 if entry.own else entry.tokens)
        self.turns: int = (parent.turns if parent else 0) + (entry.role == "assistant")
        earlier = parent.request if parent else None
        self.request: Node | None = parent if parent and parent.is_request else earlier
        """The nearest entry above it in which the user spoke."""

    @property
    def id(self) -> str:
        return self.entry.id

    @property
    def is_request(self) -> bool:
        """True for the words of the user, or of an agent that delegated this session."""
        return self.entry.author in ("user", "delegator")

    @property
    def is_answer(self) -> bool:
        """True for a reply with which the agent ended its turn."""
        return self.entry.role == "assistant" and not self.entry.calls and bool(self.entry.text)

    def requests(self) -> Iterator["Node"]:
        """The requests at or above this node, the latest first."""
        node = self if self.is_request else self.request
        while node:
            yield node
            node = node.request

    def lineage(self) -> Iterator["Node"]:
        """This node, its parent, and so on to the root."""
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    def descends_from(self, other: "Node") -> bool:
        return next(node for node in self.lineage() if node.depth <= other.depth) is other

    def call(self) -> "tuple[Node, RecordedCall] | None":
        """The call that this result answers, and the entry that made it."""
        return find_call(self.parent, self.entry.call_id) if self.entry.role == "tool" else None


def find_call(node: Node | None, call_id: str) -> tuple[Node, RecordedCall] | None:
    """A call at or before a node. Call ids repeat in some sessions, so the nearest one counts."""
    for earlier in islice(node.lineage(), MAX_CALL_DISTANCE) if node else ():
        for call in earlier.entry.calls:
            if call.id == call_id:
                return earlier, call
    return None


def whole_text(entry: EntryRecorded) -> str:
    """Everything in an entry as one text: thinking, words and tool calls."""
    return joined(entry.text, entry.thinking, entry.calls, entry.attached)


def searched_text(entry: EntryRecorded) -> str:
    """What search sees of an entry: all but our own output, and the agent's calls of our tools."""
    calls = (call for call in entry.calls if call.kind != "own")
    return "" if entry.own else joined(entry.text, entry.thinking, calls, entry.attached)


def joined(text: str, thinking: str, calls: Iterable[RecordedCall], attached: str) -> str:
    parts = [
        f"(thinking) {thinking}" if thinking else "",
        text,
        f"(the skill's text) {attached}" if attached else "",
    ]
    for call in calls:
        arguments = (f"  {name}: {argument_text(value)}" for name, value in call.arguments.items())
        parts += [f"(calls {call.name})", *arguments]
    return "\n".join(filter(None, parts))


def argument_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
