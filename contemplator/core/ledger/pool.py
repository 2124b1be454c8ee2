"""The active memories of a branch, kept in order so that the newest of a tier are at hand."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from enum import IntEnum
from heapq import merge
from operator import attrgetter

from contemplator.core.ledger import digest
from contemplator.core.ledger.tree import Node
from contemplator_events.types.records import MemoryRecord

_ORDER_BITS = 40
INDEX_BITS = 12  # of the order: a memory's number in its event. The rest is the event's position.
sort_key = attrgetter("sort_key")


class Tier(IntEnum):
    """The order in which memories are kept when they do not all fit."""

    USER = 0
    HIGH = 1
    MEDIUM = 2
    LOW = 3


class Line:
    """A memory in its place: after the entry at `depth`, and visible below `anchor`."""

    __slots__ = ("_memory", "anchor", "depth", "id", "is_digest", "shown", "sort_key", "tier")

    def __init__(self, anchor: Node, depth: int, order: int, memory: MemoryRecord | None = None) -> None:
        self.anchor = anchor
        self.depth = depth
        self.sort_key = depth << _ORDER_BITS | order
        self.is_digest = memory is None
        self.id = memory.id if memory else anchor.entry.digest
        self.tier = _tier(memory) if memory else _digest_tier(anchor)
        self.shown: tuple[str, int] | None = None  # the rendered line and its tokens, once known
        self._memory = memory

    @property
    def memory(self) -> MemoryRecord:
        if self._memory is None:
            self._memory = digest.memory(self.anchor)
        return self._memory

    @property
    def position(self) -> int:
        """Where in the log it came to be."""
        return (
            self.anchor.position if self.is_digest else (self.sort_key & (1 << _ORDER_BITS) - 1) >> INDEX_BITS
        )

    @property
    def is_constraint(self) -> bool:
        """True for a user's message, or a critical or durable memory of what the user said."""
        if self.tier != Tier.USER:
            return False
        return self.is_digest or self.memory.relevance == "critical" or self.memory.retention == "durable"

    @property
    def can_be_summarized(self) -> bool:
        """No summary replaces a digest line, or a rule that the user set."""
        return not self.is_digest and not (self.tier == Tier.USER and self.memory.relevance == "critical")


class DigestLines(dict[Node, Line]):
    """Each entry's digest line, made when it is first needed and shared by all branches."""

    def __missing__(self, node: Node) -> Line:
        return self.setdefault(node, Line(node, node.depth, 0))


class Pool:
    """The active lines of a branch. `tokens` counts the memories that a summary could replace."""

    def __init__(self) -> None:
        self.lines: dict[str, Line] = {}
        self.tokens = 0
        self._stored: list[list[Line]] = [[] for _ in Tier]
        self._digests: list[list[Line]] = [[] for _ in Tier]

    def add(self, line: Line) -> None:
        self.lines[line.id] = line
        lane = self._lane(line)
        if lane and line.sort_key < lane[-1].sort_key:
            insort(lane, line, key=sort_key)
        else:
            lane.append(line)
        if line.can_be_summarized:
            self.tokens += line.memory.tokens

    def discard(self, memory_id: str) -> None:
        if line := self.lines.pop(memory_id, None):
            lane = self._lane(line)
            del lane[bisect_left(lane, line.sort_key, key=sort_key)]
            if line.can_be_summarized:
                self.tokens -= line.memory.tokens

    def newest(
        self,
        tiers: Iterable[Tier] = tuple(Tier),
        *,
        digests: bool = True,
        start: int = 0,
        stop: int | None = None,
    ) -> Iterator[Line]:
        """The lines with a depth from `start` up to, but without, `stop`; the newest first."""
        lanes = [self._stored[tier] for tier in tiers] + [self._digests[tier] for tier in tiers if digests]
        runs = (map(lane.__getitem__, reversed(_between(lane, start, stop))) for lane in lanes)
        return merge(*runs, key=sort_key, reverse=True)

    def count(self, start: int = 0, stop: int | None = None) -> int:
        return sum(len(_between(lane, start, stop)) for lane in (*self._stored, *self._digests))

    def count_digests(self, start: int = 0, stop: int | None = None) -> int:
        return sum(len(_between(lane, start, stop)) for lane in self._digests)

    def _lane(self, line: Line) -> list[Line]:
        return (self._digests if line.is_digest else self._stored)[line.tier]


def _between(lane: list[Line], start: int, stop: int | None) -> range:
    end = len(lane) if stop is None else bisect_left(lane, stop << _ORDER_BITS, key=sort_key)
    return range(bisect_left(lane, start << _ORDER_BITS, key=sort_key), end)


def _tier(memory: MemoryRecord) -> Tier:
    if memory.basis == "user":
        return Tier.USER
    if (
        memory.kind != "observation"
        or memory.relevance in ("high", "critical")
        or memory.retention == "durable"
    ):
        return Tier.HIGH
    return Tier.LOW if memory.relevance == "low" or memory.retention == "ephemeral" else Tier.MEDIUM


def _digest_tier(node: Node) -> Tier:
    entry = node.entry
    if digest.BASIS[entry.author] == "user":
        return Tier.USER
    if entry.is_error or entry.role == "context" or (entry.role == "assistant" and not entry.calls):
        return Tier.HIGH  # failures, and what the agent told the user at the end of its turn
    answered = node.call()
    return Tier.MEDIUM if (answered and answered[1].kind == "write") or entry.role == "shell" else Tier.LOW
