"""The active memories of a branch, kept in order so that the newest of a tier are at hand."""

import re
from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from enum import IntEnum
from heapq import merge
from operator import attrgetter
from typing import Any

from contemplator.core.ledger import digest
from contemplator.core.ledger.tree import Node
from contemplator.core.text import cues, outputs
from contemplator_events.types.records import MemoryRecord

LINE_OVERHEAD_TOKENS = 18  # for a rendered line's id, time and label
CITATION_TOKENS = 9
INDEX_BITS = 12  # of the order: a memory's number in its event. The rest is the event's position.
_ORDER_BITS = 40
_CHECK = re.compile(r"test|check|build|lint|\b(?:tsc|mypy|make|tox)\b")
sort_key = attrgetter("sort_key")


class Tier(IntEnum):
    """The kinds of line among which a render shares its room."""

    USER = 0
    PLAN = 1
    HIGH = 2
    MEDIUM = 3
    EDIT = 4
    LOW = 5


class Standing(IntEnum):
    """How long a line stays in the pool."""

    STORED = 0  # until a later memory takes its place
    KEPT = 1  # likewise, but it is the digest line of an entry that the observer made nothing of
    PROVISIONAL = 2  # until its entry is observed


class Line:
    """A memory in its place: after the entry at `depth`, and visible below `anchor`."""

    __slots__ = ("_memory", "anchor", "cache", "depth", "id", "is_digest", "label", "sort_key", "tier")

    def __init__(self, anchor: Node, depth: int, order: int, memory: MemoryRecord | None = None) -> None:
        self.anchor = anchor
        self.depth = depth
        self.sort_key = depth << _ORDER_BITS | order
        self.is_digest = memory is None
        self.id = memory.id if memory else anchor.entry.digest_id
        self.tier = _tier(memory) if memory else _digest_tier(anchor)
        self.label = label(memory) if memory else digest.author_label(anchor.entry)
        self.cache: dict[object, Any] = {}
        """What renders have worked out about it, such as its forms and their tokens."""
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
    def size(self) -> int:
        """About how many tokens it takes in a render, told without counting."""
        if self.is_digest:
            return min(self.anchor.entry.tokens, 500) + LINE_OVERHEAD_TOKENS
        memory = self.memory
        cited = CITATION_TOKENS * len(memory.cites) if memory.kind == "summary" else 0
        return max(memory.tokens - cited, 0) + LINE_OVERHEAD_TOKENS

    @property
    def is_rule(self) -> bool:
        """True for a rule of the user's that a model recorded. No summary replaces it."""
        return self.tier == Tier.USER and not self.is_digest and self.memory.relevance == "critical"

    @property
    def is_constraint(self) -> bool:
        """True for a user's message, or a critical or durable memory of what the user said."""
        return self.tier == Tier.USER and (
            self.is_digest or self.is_rule or self.memory.retention == "durable"
        )


class DigestLines:
    """Each entry's digest line, made when it is first needed and shared by all branches."""

    def __init__(self) -> None:
        self._by_position: dict[int, Line] = {}

    def __getitem__(self, node: Node) -> Line:
        if not (line := self._by_position.get(node.position)):
            line = self._by_position[node.position] = Line(node, node.depth, 0)
        return line


class Pool:
    """The active lines of a branch. `tokens` is the size of those that a summary could replace."""

    def __init__(self) -> None:
        self.lines: dict[str, Line] = {}
        self.standings: dict[str, Standing] = {}
        self.tokens = 0
        self._rules: list[Line] = []
        self._worded_as_rules: list[Line] = []
        self.lanes: dict[tuple[Tier, Standing], list[Line]] = {
            (tier, standing): [] for tier in Tier for standing in Standing
        }

    def add(self, line: Line, standing: Standing = Standing.STORED) -> None:
        self.lines[line.id], self.standings[line.id] = line, standing
        for lane in self._lanes_of(line, standing):
            if lane and line.sort_key < lane[-1].sort_key:
                insort(lane, line, key=sort_key)
            else:
                lane.append(line)
        if standing != Standing.PROVISIONAL and not line.is_rule:
            self.tokens += line.size

    def discard(self, memory_id: str) -> None:
        if line := self.lines.pop(memory_id, None):
            standing = self.standings.pop(memory_id)
            for lane in self._lanes_of(line, standing):
                del lane[bisect_left(lane, line.sort_key, key=sort_key)]
            if standing != Standing.PROVISIONAL and not line.is_rule:
                self.tokens -= line.size

    def newest(
        self,
        tiers: Iterable[Tier] = tuple(Tier),
        standings: Iterable[Standing] = tuple(Standing),
        *,
        start: int = 0,
        stop: int | None = None,
    ) -> Iterator[Line]:
        """The lines with a depth from `start` up to, but without, `stop`; the newest first."""
        lanes = filter(None, (self.lanes[tier, standing] for tier in tiers for standing in standings))
        runs = [map(lane.__getitem__, reversed(_between(lane, start, stop))) for lane in lanes]
        return runs[0] if len(runs) == 1 else merge(*runs, key=sort_key, reverse=True)

    def stored(self, *, start: int = 0, stop: int | None = None) -> Iterator[Line]:
        """Like `newest`, without the digest."""
        return self.newest(Tier, [Standing.STORED], start=start, stop=stop)

    def rules(self, start: int = 0) -> Iterator[Line]:
        """The user's rules that a model recorded, the newest first."""
        return map(self._rules.__getitem__, reversed(_between(self._rules, start, None)))

    def worded_as_rules(self, start: int = 0, stop: int | None = None) -> Iterator[Line]:
        """The digest lines of messages that sound like rules, the newest first."""
        return map(self._worded_as_rules.__getitem__, reversed(_between(self._worded_as_rules, start, stop)))

    def summarizable(self) -> Iterator[Line]:
        return (line for line in self.newest(Tier, [Standing.STORED, Standing.KEPT]) if not line.is_rule)

    def count(self, start: int = 0, stop: int | None = None) -> int:
        return sum(len(_between(lane, start, stop)) for lane in self.lanes.values() if lane)

    def count_digests(self, start: int = 0, stop: int | None = None) -> int:
        lanes = (lane for (_, standing), lane in self.lanes.items() if lane and standing != Standing.STORED)
        return sum(len(_between(lane, start, stop)) for lane in lanes)

    def _lanes_of(self, line: Line, standing: Standing) -> list[list[Line]]:
        lanes = [self.lanes[line.tier, standing]]
        if line.is_rule:
            lanes.append(self._rules)
        elif line.is_digest and line.tier == Tier.USER and cues.rules_in(line.anchor.entry.text):
            lanes.append(self._worded_as_rules)
        return lanes


def label(memory: MemoryRecord) -> str:
    """The word before a memory's text that says where it comes from."""
    return memory.basis if memory.kind in ("observation", "thread") else memory.kind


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
    if node.is_request:
        return Tier.USER
    if node.is_answer or entry.role == "context":
        return Tier.HIGH
    if entry.role == "assistant":
        return Tier.LOW if cues.is_narration(entry.text) else Tier.MEDIUM
    if not (answered := node.call()):
        return Tier.MEDIUM
    call = answered[1]
    if entry.is_error:
        return Tier.LOW if outputs.is_silent(entry.text) else Tier.HIGH if call.kind == "run" else Tier.MEDIUM
    if call.kind == "delegate" or "git commit" in call.command or digest.reads_instructions(call):
        return Tier.HIGH
    if call.kind in ("plan", "write"):
        return Tier.PLAN if call.kind == "plan" else Tier.EDIT
    is_check = call.kind == "run" and _CHECK.search(call.command[:200]) and not outputs.is_silent(entry.text)
    return Tier.MEDIUM if call.written or is_check else Tier.LOW
