"""Which lines were active on a branch, by the rules that renderer 1 was given them under."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from contemplator.core.ledger.tree import Node
from contemplator.core.text.times import stamp
from contemplator.replay.first_renderer import digest
from contemplator_events.types import results as ev
from contemplator_events.types.conversation import EntryRecorded, MemoryRetracted
from contemplator_events.types.records import Event, MemoryRecord, ToolCall

USER, HIGH, MEDIUM, LOW = range(4)


@dataclass(eq=False)
class Line:
    """A stored memory, or with no `memory` the digest line of `node`."""

    node: Node
    sort_key: tuple[int, int, int]  # depth, position in the log, number in its event
    memory: MemoryRecord | None = None

    @property
    def id(self) -> str:
        return self.memory.id if self.memory else self.node.entry.digest

    @property
    def depth(self) -> int:
        return self.sort_key[0]

    @property
    def at(self) -> int:
        return (self.memory or self.node.entry).at

    @cached_property
    def text(self) -> str:
        answered = _call(self.node)
        return self.memory.text if self.memory else digest.text_of(self.node.entry, answered)

    @cached_property
    def shown(self) -> str:
        label = digest.BASIS[self.node.entry.role]
        if memory := self.memory:
            label = memory.basis if memory.kind in ("observation", "thread") else memory.kind
        return f"[{self.id}] {stamp(self.at)[11:]} {label}: {self.text}"

    @cached_property
    def tier(self) -> int:
        entry, memory = self.node.entry, self.memory
        if memory.basis == "user" if memory else entry.role == "user":
            return USER
        if not memory:
            if entry.is_error or entry.role == "context" or (entry.role == "assistant" and not entry.calls):
                return HIGH
            return MEDIUM if entry.tool in digest.WRITING_TOOLS or entry.role == "shell" else LOW
        if (
            memory.kind != "observation"
            or memory.relevance in ("high", "critical")
            or memory.retention == "durable"
        ):
            return HIGH
        return LOW if memory.relevance == "low" or memory.retention == "ephemeral" else MEDIUM


class History:
    """A session's events, with their ids resolved."""

    def __init__(self) -> None:
        self.position = 0
        self.nodes: dict[str, Node] = {}
        self.digests: dict[str, Line] = {}
        self.results: list[tuple[Node | None, ev.Anchored, list[Line]]] = []
        self.retracted: set[str] = set()
        self._memories: dict[str, Line] = {}

    def apply(self, event: Event) -> None:
        self.position += 1
        if isinstance(event, EntryRecorded):
            node = self.nodes[event.id] = Node(event, self.nodes[event.parent] if event.parent else None, 0)
            self.digests[event.digest] = Line(node, (node.depth, 0, 0))
        elif isinstance(event, MemoryRetracted):
            self.retracted.add(event.id)
        elif isinstance(event, ev.Anchored):
            anchor = self.nodes[event.anchor] if event.anchor else None
            numbered = enumerate(event.memories(), 1)
            lines = [self._line(anchor, memory, number) for number, memory in numbered] if anchor else []
            self.results.append((anchor, event, lines))

    def _line(self, anchor: Node, memory: MemoryRecord, number: int) -> Line:
        cited = (self._memories.get(name) or self.digests.get(name) for name in memory.cites)
        depths = [self.nodes[source].depth for source in memory.sources] + [
            line.depth for line in cited if line
        ]
        depth = min(max(depths, default=anchor.depth), anchor.depth)
        line = Line(anchor, (depth, self.position, number), memory)
        self._memories.setdefault(memory.id, line)
        return line


@dataclass
class Branch:
    """The view from the last node of `path`. The threads and the next action come with their anchors' depths."""

    history: History
    path: list[Node]
    active: dict[str, Line] = field(default_factory=dict)
    threads: tuple[int, tuple[MemoryRecord, ...]] | None = None
    next_action: tuple[int, tuple[MemoryRecord, ...]] | None = None
    read: dict[str, None] = field(default_factory=dict)
    modified: dict[str, None] = field(default_factory=dict)
    _stored: set[str] = field(default_factory=set)
    _superseded: set[str] = field(default_factory=set)
    _withdrawn: set[str] = field(default_factory=set)
    _covered: set[Node] = field(default_factory=set)

    def __post_init__(self) -> None:
        on_path = {None, *self.path}
        for anchor, event, lines in self.history.results:
            if anchor in on_path:
                self._fold(anchor.depth if anchor else -1, event, lines)
        for node in self.path:
            self._use_file(node)
            if node not in self._covered:
                if asker := self._uncovered_asker(node):
                    self.active.pop(asker.entry.digest, None)
                self._show_digest(node)

    def _fold(self, depth: int, event: ev.Anchored, lines: list[Line]) -> None:
        if isinstance(event, ev.ObservationsRecorded):
            return self._observe(depth, event, lines)
        for dropped in event.ids if isinstance(event, ev.MemoriesDropped) else ():
            self.active.pop(dropped, None)
        for line in lines:
            if not line.memory or line.id in self._stored:
                continue
            if not isinstance(event, ev.SummariesRecorded):
                self._admit(line, line.memory)
            elif any(name in self.history.retracted or name in self._withdrawn for name in line.memory.cites):
                self._stored.add(line.id)
                self._withdrawn.add(line.id)
            elif all(used in self._stored and used in self.active for used in line.memory.consumes):
                self._admit(line, line.memory)
        return None

    def _observe(self, depth: int, event: ev.ObservationsRecorded, lines: list[Line]) -> None:
        nodes = [self.history.nodes[name] for name in event.covers]
        if not self._covered.isdisjoint(nodes):
            return
        self._covered.update(nodes)
        cited = {source for memory in event.observations for source in memory.sources}
        for node in nodes:
            self.active.pop(node.entry.digest, None)
        for node in nodes:
            if node.id in event.kept or (node.entry.role == "user" and node.id not in cited):
                self._show_digest(node)
            if asker := self._uncovered_asker(node):
                self._show_digest(asker)
        for line in lines:
            if line.memory and line.memory.kind != "thread" and line.id not in self._stored:
                self._admit(line, line.memory)
        if event.threads is not None and (not self.threads or self.threads[0] <= depth):
            self.threads = depth, event.threads
        if event.next_action is not None and (not self.next_action or self.next_action[0] <= depth):
            self.next_action = depth, event.next_action

    def _admit(self, line: Line, memory: MemoryRecord) -> None:
        self._stored.add(line.id)
        if line.id in self.history.retracted:
            return
        self._superseded.update(memory.supersedes)
        for replaced in (*memory.consumes, *memory.supersedes):
            self.active.pop(replaced, None)
        if line.id not in self._superseded and memory.kind != "review":
            self.active[line.id] = line

    def _show_digest(self, node: Node) -> None:
        name = node.entry.digest
        if not node.entry.own and name not in self.history.retracted and name not in self._superseded:
            self.active.setdefault(name, self.history.digests[name])

    def _uncovered_asker(self, result: Node) -> Node | None:
        """The entry before a result, if it only made the call, and no model has observed it."""
        asker = result.parent
        if not asker or asker in self._covered or asker.entry.text or asker.entry.thinking:
            return None
        answers = result.entry.role == "tool" and any(
            call.id == result.entry.call_id for call in asker.entry.calls
        )
        return asker if answers and not result.entry.own else None

    def _use_file(self, node: Node) -> None:
        tool = node.entry.tool
        if tool in digest.READING_TOOLS | digest.WRITING_TOOLS and not node.entry.is_error:
            call = _call(node)
            if call and (path := digest.path_of(call)):
                files = self.modified if tool in digest.WRITING_TOOLS else self.read
                files.pop(path, None)
                files[path] = None


def _call(node: Node) -> ToolCall | None:
    earlier = islice(node.lineage(), 200) if node.entry.role == "tool" else ()
    return next(
        (call for each in earlier for call in each.entry.calls if call.id == node.entry.call_id), None
    )
