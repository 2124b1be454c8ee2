"""The ledger as seen from one leaf: its path, and the results anchored on it, folded in log order."""

from collections.abc import Iterable, Iterator, MutableMapping, MutableSequence, MutableSet, Set
from copy import copy
from dataclasses import dataclass, field
from typing import Any, TypeVar

from contemplator.core.ledger import digest
from contemplator.core.ledger.opinion import Opinion
from contemplator.core.ledger.pool import DigestLines, Line, Pool, Standing
from contemplator.core.ledger.tree import Node
from contemplator_events.types import results as ev
from contemplator_events.types.opinion import SignalRaised

Part = TypeVar("Part")


@dataclass(slots=True)
class Result:
    """An anchored event with its ids resolved, so that folding it again on another branch is cheap.

    `as_of` is the log position that its model saw. An edit has the `replacement` of its entry.
    """

    position: int
    as_of: int
    event: ev.Anchored
    anchor: Node | None
    lines: list[Line] = field(default_factory=list)
    covers: list[int] = field(default_factory=list)  # depths
    covered_tokens: int = 0
    covered_entries: int = 0
    kept: list[Node] = field(default_factory=list)
    replacement: Node | None = None

    @property
    def depth(self) -> int:
        return self.anchor.depth if self.anchor else -1


@dataclass(slots=True)
class FileUse:
    node: Node
    path: str
    modified: bool


class Branch:
    """What is known at one leaf. It only grows: another leaf, a retraction or an edit needs a new one."""

    def __init__(self, retracted: Set[str], digest_lines: DigestLines) -> None:
        self.path: list[Node] = []
        self.leaf: Node | None = None
        self.pool = Pool()
        self.memories: dict[str, Line] = {}
        """Every stored memory on the branch, active or not."""
        self.kinds: dict[str, int] = {}
        """How many of those there are of each kind."""
        self.arrivals: list[Line] = []
        """Every line that was ever on the branch, in the order of coming, for readers that keep a cursor."""
        self.indexed_arrivals = 0
        """The cursor of the ledger's search index. It is kept here so that a copy takes it along."""
        self.consumed_by: dict[str, str] = {}
        self.superseded_by: dict[str, str] = {}
        self.withdrawn: set[str] = set()
        """Memories that rest on a retracted memory, or on an entry that the host has edited since."""
        self.edits: dict[str, Result] = {}
        """The host's latest edit of each entry that it has edited."""
        self.covered = bytearray()
        """1 at the depth of each entry that a model has observed."""
        self.covered_tokens = 0
        self.backlog_entries = 0
        """How many entries no model has observed, less our own."""
        self.passes: list[Node] = []
        """The last entry of each chunk that a model has observed, in log order."""
        self.threads: Result | None = None
        self.next_action: Result | None = None
        self.read_files: dict[str, int] = {}
        self.modified_files: dict[str, int] = {}
        """Each file with the depth of its last use, oldest first."""
        self.overrides: dict[str, Any] = {}
        self.observe_through = -1
        self.observed_tokens = 0
        self.summary_request: ev.SummaryRequested | None = None
        self.last_summaries: ev.SummariesRecorded | None = None
        self.opinion = Opinion()
        self._retracted = retracted
        self._digest_lines = digest_lines
        self._host_summary: Line | None = None
        self._first_uncovered = 0
        self._positions = bytearray()  # 1 at the log position of each entry on the path

    @property
    def backlog_tokens(self) -> int:
        return (self.leaf.total if self.leaf else 0) - self.covered_tokens

    def holds(self, node: Node | None) -> bool:
        return node is None or (node.depth < len(self.path) and self.path[node.depth] is node)

    def holds_position(self, position: int) -> bool:
        """Whether the event at that log position is an entry on the path."""
        return position < len(self._positions) and bool(self._positions[position])

    def find(self, memory_id: str) -> Line | None:
        return self.pool.lines.get(memory_id) or self.memories.get(memory_id)

    def as_edited(self, node: Node) -> Node:
        """An entry as the agent now sees it. One that the host removed is empty, and marked as our own."""
        edit = self.edits.get(node.id) if self.edits else None
        return edit.replacement if edit and edit.replacement else node

    def digest_line(self, node: Node) -> Line | None:
        """An entry's digest line, in the pool or not, unless it may never be shown."""
        node = self.as_edited(node)
        line_id = node.entry.digest_id
        hidden = node.entry.own or line_id in self._retracted or line_id in self.superseded_by
        return None if hidden else self._digest_lines[node]

    def uncovered(self) -> Iterator[Node]:
        """The entries that no model has observed, oldest first."""
        depth = self.covered.find(0, self._first_uncovered)
        self._first_uncovered = depth if depth >= 0 else len(self.covered)
        while depth >= 0:
            yield self.path[depth]
            depth = self.covered.find(0, depth + 1)

    def copy(self) -> "Branch":
        """It has containers of its own. The lines, nodes and events in them never change, and are shared."""
        twin = _with_own_containers(self)
        twin.pool, twin.opinion = _with_own_containers(self.pool), _with_own_containers(self.opinion)
        twin.pool.lanes = {key: copy(lane) for key, lane in self.pool.lanes.items()}
        return twin

    def retract_unlinked(self, memory_id: str) -> None:
        """Become what it would be had the memory always been retracted. It may have had no effect on another."""
        self._retracted = frozenset({*self._retracted, memory_id})
        self.pool.discard(memory_id)

    def advance(self, nodes: list[Node], results: Iterable[Result], files: Iterable[FileUse]) -> None:
        """Extend the path, then fold what was logged since the last call."""
        start = len(self.path)
        self.path += nodes
        self.leaf = nodes[-1] if nodes else self.leaf
        self.covered += bytes(len(nodes))
        self.backlog_entries += sum(not node.entry.own for node in nodes)
        for node in nodes:
            self._positions += bytes(node.position - len(self._positions)) + b"\1"
        visible = [result for result in results if self.holds(result.anchor)]
        self.edits |= {result.replacement.id: result for result in visible if result.replacement}
        for result in visible:
            self._fold(result)
        for use in files:
            if self.holds(use.node):
                used = self.modified_files if use.modified else self.read_files
                used.pop(use.path, None)
                used[use.path] = use.node.depth
        depth = self.covered.find(0, start)
        while depth >= 0:
            self._stand_in(depth)
            depth = self.covered.find(0, depth + 1)

    def _fold(self, result: Result) -> None:
        match result.event:
            case ev.ObservationsRecorded() as event:
                self._observe(result, event)
            case ev.SummariesRecorded() as event:
                for line in result.lines:
                    self._summarize(line)
                self.last_summaries = event
                if self.summary_request and self.summary_request.id == event.request:
                    self.summary_request = None
            case ev.HostSummarized() if result.lines:
                self._take_host_summary(result)
            case ev.ObservationRequested():
                self.observe_through = max(self.observe_through, result.depth)
            case ev.SummaryRequested() as event:
                self.summary_request = event
                self.observe_through = max(self.observe_through, result.depth)
            case ev.SettingsChanged(values=values):
                merged = self.overrides | values
                self.overrides = {name: value for name, value in merged.items() if value is not None}
            case ev.MemoriesDropped(ids=ids):
                for memory_id in ids:
                    self.pool.discard(memory_id)
            case event if result.anchor:
                if isinstance(event, SignalRaised):
                    self.observe_through = max(self.observe_through, result.depth)
                for line in result.lines:
                    if line.id not in self.memories:
                        self._admit(line)
                self.opinion.fold(result.anchor, event)

    def _observe(self, result: Result, event: ev.ObservationsRecorded) -> None:
        if any(map(self.covered.__getitem__, result.covers)):
            return
        for depth in result.covers:
            self.covered[depth] = 1
            self.pool.discard(self.as_edited(self.path[depth]).entry.digest_id)
        self.covered_tokens += result.covered_tokens
        self.backlog_entries -= result.covered_entries
        self.passes += [result.anchor] if result.anchor else []
        if self._host_summary and self.covered[self._host_summary.depth]:
            self.pool.discard(self._host_summary.id)
        for node in result.kept:
            self._show_digest(node, Standing.KEPT)
            self.observed_tokens += self._digest_lines[node].size
        for depth in result.covers:
            if depth and not self.covered[depth - 1] and self._only_asks(depth - 1):
                self._show_digest(self.path[depth - 1], Standing.PROVISIONAL)
        for line in result.lines:
            if self._is_outdated(line.memory.sources, result):
                self._withdraw_outdated(line)
            elif line.memory.kind != "thread" and line.id not in self.memories:  # imported ids can repeat
                self.observed_tokens += line.memory.tokens
                self._admit(line)
        # A retry of old entries says nothing about what is open now.
        if event.threads is not None and (not self.threads or self.threads.depth <= result.depth):
            self.threads = result
        if event.next_action is not None and (not self.next_action or self.next_action.depth <= result.depth):
            self.next_action = result

    def _is_outdated(self, entry_ids: Iterable[str], result: Result) -> bool:
        edits = filter(None, map(self.edits.get, entry_ids)) if self.edits else ()
        return any(edit.position > result.as_of for edit in edits)

    def _withdraw_outdated(self, line: Line) -> None:
        """It may repeat words that the host has since edited out. Digest lines stand in for its sources."""
        self.withdrawn.add(line.id)
        if line.memory.kind != "thread":
            self._store(line)
            sources = set(line.memory.sources)
            for node in line.anchor.lineage():
                if node.id in sources:
                    self._show_digest(node, Standing.KEPT)
                    sources.remove(node.id)
                if not sources:
                    break

    def _summarize(self, line: Line) -> None:
        summary, standings = line.memory, self.pool.standings
        if summary.id in self.memories:
            return
        if any(cited in self._retracted or cited in self.withdrawn for cited in summary.cites):
            self._store(line)
            self.withdrawn.add(summary.id)
        elif all(standings.get(used) in (Standing.STORED, Standing.KEPT) for used in summary.consumes):
            self._admit(line)

    def _take_host_summary(self, result: Result) -> None:
        """It takes in the host's earlier summaries, and like the digest it gives way to observations."""
        line = result.lines[0]
        if line.id in self.memories:
            return
        self._store(line)
        self.arrivals.append(line)
        if not self._host_summary or self._host_summary.depth < line.depth:
            self.pool.discard(self._host_summary.id if self._host_summary else "")
            self._host_summary = line
            if not self.covered[line.depth] and line.id not in self._retracted:
                self.pool.add(line, Standing.PROVISIONAL)

    def _store(self, line: Line) -> None:
        if line.id not in self.memories:
            self.kinds[line.memory.kind] = self.kinds.get(line.memory.kind, 0) + 1
        self.memories[line.id] = line

    def _admit(self, line: Line) -> None:
        self._store(line)
        self.arrivals.append(line)
        self.opinion.add_memory(line)
        if line.id in self._retracted:
            return  # so what it had consumed or superseded stays active
        for consumed in line.memory.consumes:
            self.consumed_by[consumed] = line.id
            self.pool.discard(consumed)
        for superseded in line.memory.supersedes:
            self.superseded_by[superseded] = line.id
            self.pool.discard(superseded)
        if line.id not in self.superseded_by and line.memory.kind != "review":  # a review is never injected
            self.pool.add(line)

    def _stand_in(self, depth: int) -> None:
        if depth and not self.covered[depth - 1] and self._only_asks(depth - 1):
            self.pool.discard(self.as_edited(self.path[depth - 1]).entry.digest_id)
        self._show_digest(self.path[depth], Standing.PROVISIONAL)

    def _show_digest(self, node: Node, standing: Standing) -> None:
        if (line := self.digest_line(node)) and line.id not in self.pool.lines:
            self.arrivals.append(line)
            self.pool.add(line, standing)

    def _only_asks(self, depth: int) -> bool:
        """Whether an entry says nothing but its calls, and the next one answers one of them."""
        asked, result = self.as_edited(self.path[depth]).entry, self.path[depth + 1].entry
        calls = (
            call
            for call in asked.calls
            if call.id == result.call_id and (call.kind == "own" or not result.own)
        )
        return result.role == "tool" and any(calls) and digest.only_calls(asked)


def _with_own_containers(part: Part) -> Part:
    twin = object.__new__(part.__class__)
    for name, value in vars(part).items():
        is_container = isinstance(value, MutableMapping | MutableSequence | MutableSet)
        setattr(twin, name, copy(value) if is_container else value)
    return twin
