"""Recall: one memory with its links both ways and its exact sources."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from contemplator.core.ledger import digest
from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.pool import Line, sort_key
from contemplator.core.ledger.tree import Node, whole_text
from contemplator.core.render import ranges
from contemplator.core.render.render import range_line
from contemplator.core.render.rows import rows_of
from contemplator.core.render.state import open_threads
from contemplator.core.text.lines import clip, plural, shorten
from contemplator.core.text.times import stamp, to_datetime, to_milliseconds
from contemplator_events.errors import NotFound
from contemplator_events.ids import MEMORY_ID

MAX_SOURCES = 200
MAX_RANGE_LINES = 80


@dataclass(frozen=True)
class Memory:
    """A memory, and its `state` on the branch. `sources` are entry ids and `cites` are memory ids."""

    id: str
    kind: str
    text: str
    time: datetime
    state: str
    basis: str = "agent"
    relevance: str = "medium"
    retention: str = "contextual"
    sources: tuple[str, ...] = ()
    cites: tuple[str, ...] = ()
    digest: bool = False

    def __str__(self) -> str:
        label = self.basis if self.kind == "observation" else self.kind
        state = "" if self.state == "active" else f" ({self.state})"
        return f"[{self.id}] {stamp(to_milliseconds(self.time))} {label}{state}: {self.text}"


@dataclass(frozen=True)
class Passage:
    """An entry of the conversation. `text` has all of it, thinking and tool calls included."""

    id: str
    role: str
    speaker: str
    text: str
    time: datetime

    def __str__(self) -> str:
        return self.format(len(self.text))

    def format(self, limit: int) -> str:
        return (
            f"entry {self.id}, {stamp(to_milliseconds(self.time))}, {self.speaker}:\n{clip(self.text, limit)}"
        )


@dataclass(frozen=True)
class Recall:
    """What an id stands for. `memory` is None where the id is an entry's."""

    id: str
    memory: Memory | None
    sources: tuple[Passage, ...] = ()
    cites: tuple[Memory, ...] = ()
    cited_by: tuple[Memory, ...] = ()
    supersedes: tuple[Memory, ...] = ()
    superseded_by: tuple[Memory, ...] = ()
    more_sources: int = 0

    def __str__(self) -> str:
        return self.format(None)

    def format(self, limit: int | None) -> str:
        """The text, in about `limit` characters at most."""
        parts = [str(self.memory)] if self.memory else []
        for title, linked in (
            ("Holds" if self.memory and self.memory.kind == "range" else "Cites", self.cites),
            ("Supersedes", self.supersedes),
            ("Superseded by", self.superseded_by),
            ("Cited by", self.cited_by),
        ):
            if linked:
                parts.append("\n".join([f"{title}:", *(clip(str(memory), 1000) for memory in linked)]))
        links = "\n\n".join(parts)
        if limit is None:
            sources = [str(source) for source in self.sources]
        else:
            links = clip(links, limit // 2 if self.sources else limit)
            sources = _share(self.sources, limit - len(links))
        if left_out := self.more_sources + len(self.sources) - len(sources):
            sources.append(f"({plural(left_out, 'more source')}: recall the memories above)")
        return "\n\n".join(filter(None, [links, *(f"Source {source}" for source in sources)]))


def state_of(ledger: Ledger, branch: Branch, line: Line) -> str:
    for state, ids in (
        ("retracted", ledger.retracted),
        ("active", branch.pool.lines),
        ("consumed", branch.consumed_by),
        ("superseded", branch.superseded_by),
        ("withdrawn", branch.withdrawn),
    ):
        if line.id in ids:
            return state
    if not branch.holds(ledger.nodes[line.anchor.id]):
        return "on another branch"
    if line.is_digest or (line.memory.kind == "summary" and not line.memory.cites and line.memory.sources):
        return "replaced"
    if line.memory.kind == "thread":
        return "active" if any(line.memory in part for part in open_threads(ledger, branch)) else "closed"
    if line.id not in branch.memories:
        return "skipped"
    return "stored" if line.memory.kind == "review" else "dropped"


def describe(ledger: Ledger, branch: Branch, line: Line) -> Memory:
    memory = line.memory
    return Memory(
        memory.id, memory.kind, memory.text, to_datetime(memory.at), state_of(ledger, branch, line),
        memory.basis, memory.relevance, memory.retention, memory.sources, memory.cites, line.is_digest,
    )  # fmt: skip


def passage(node: Node) -> Passage:
    entry = node.entry
    return Passage(entry.id, entry.role, digest.speaker(entry), whole_text(entry), to_datetime(entry.at))


def all_memories(ledger: Ledger, branch: Branch) -> list[Memory]:
    lines = (branch.memories | branch.pool.lines).values()
    return [describe(ledger, branch, line) for line in sorted(lines, key=sort_key)]


def bare_id(written: str) -> str:
    """An id as people and models write it: in brackets, or a memory's in capitals."""
    some_id = written.strip().removeprefix("[").removesuffix("]")
    return some_id.lower() if re.fullmatch(r"[0-9A-F]{12}", some_id) else some_id


def recall(ledger: Ledger, branch: Branch, written_id: str) -> Recall:
    some_id = written_id if written_id in ledger.nodes else bare_id(written_id)

    def linked(ids: Iterable[str], anywhere: bool = True) -> tuple[Memory, ...]:
        lines = (branch.find(name) or (ledger.line(name) if anywhere else None) for name in ids)
        return tuple(describe(ledger, branch, line) for line in lines if line)

    citers = ledger.cited_by.get(some_id, [])
    if line := branch.find(some_id) or ledger.line(some_id):
        run = _run_before(branch, line)
        nodes = sorted(
            {node for each in (*run, line) for node in evidence(ledger, each)}, key=lambda node: node.position
        )
        return Recall(
            some_id,
            describe(ledger, branch, line),
            sources=tuple(passage(branch.as_edited(node)) for node in nodes[:MAX_SOURCES]),
            more_sources=len(nodes[MAX_SOURCES:]),
            cites=linked([*line.memory.cites, *(each.id for each in run)]),
            cited_by=linked(citers, anywhere=not branch.holds(line.anchor)),
            supersedes=linked(line.memory.supersedes),
            superseded_by=linked([branch.superseded_by.get(some_id, "")]),
        )
    if node := ledger.nodes.get(some_id):
        return Recall(
            some_id,
            None,
            (passage(branch.as_edited(node)),),
            cited_by=linked([node.entry.digest, *citers], False),
        )
    if re.fullmatch(MEMORY_ID, some_id) and (span := ranges.resolve(ledger, some_id)):
        return _recall_range(ledger, span)
    raise NotFound(f"this session has no memory or entry {shorten(written_id, 60)!r}")


def evidence(ledger: Ledger, line: Line) -> list[Node]:
    """The entries that a memory rests on, through any depth of citation. The nearest 1,000 memories count."""
    lines, seen = [line], {line.id}
    for current in lines:
        for cited in current.memory.cites:
            if cited not in seen and len(seen) < 1000 and (found := ledger.line(cited)):
                seen.add(cited)
                lines.append(found)
    nodes = {ledger.nodes[source] for found in lines for source in found.memory.sources}
    return sorted(nodes, key=lambda node: node.position)


def _run_before(branch: Branch, line: Line) -> list[Line]:
    """The earlier digest lines that a render merges into this one, the oldest first."""
    if not line.is_digest or line.id not in branch.pool.lines:
        return []
    lines = branch.pool.newest([line.tier], [branch.pool.standings[line.id]], stop=line.depth + 1)
    return list(reversed(next(rows_of(lines)).earlier))


def _recall_range(ledger: Ledger, span: ranges.Range) -> Recall:
    branch = ledger.through(span.last)

    def summary(part: ranges.Range) -> Memory:
        size = plural(branch.pool.count(part.start, part.stop), "memory", "memories")
        text = range_line(branch, part, size).partition(" ")[2]
        return Memory(part.id, "range", text, to_datetime(branch.path[part.start].entry.at), "active")

    if span.level and branch.pool.count(span.start, span.stop) > MAX_RANGE_LINES:
        parts = ranges.divide(branch, span.start, span.stop, 16)
        return Recall(span.id, summary(span), cites=tuple(map(summary, parts)))
    lines = sorted(branch.pool.newest(start=span.start, stop=span.stop), key=sort_key)
    nodes = [node for node in branch.path[span.start : span.stop] if not node.entry.own or node.entry.calls]
    return Recall(
        span.id,
        summary(span),
        cites=tuple(describe(ledger, branch, line) for line in lines),
        sources=tuple(passage(branch.as_edited(node)) for node in nodes[:MAX_SOURCES]),
        more_sources=len(nodes[MAX_SOURCES:]),
    )


def _share(sources: tuple[Passage, ...], room: int) -> list[str]:
    """As many sources as can have 300 characters each. Short ones leave their share to the long ones."""
    chosen = sources[: max(1, room // 400)]
    limits = {}
    for index, source in enumerate(sorted(chosen, key=lambda source: len(source.text))):
        limits[source.id] = min(len(source.text), max(room // (len(chosen) - index) - 100, 200))
        room -= limits[source.id] + 100
    return [source.format(limits[source.id]) for source in chosen]
