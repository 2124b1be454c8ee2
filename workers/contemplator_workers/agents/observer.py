"""The observer: a chunk of entries in, cited observations out."""

import re
from collections.abc import Iterator

from contemplator.core.arguments import as_ids
from contemplator.core.due import entries_to_observe
from contemplator.core.intake import memories
from contemplator.core.ledger import digest
from contemplator.core.ledger.pool import Line, Tier
from contemplator.core.ledger.tree import Node
from contemplator.core.render.render import open_threads
from contemplator.core.text import tokens
from contemplator.core.text.lines import shorten
from contemplator_events.types.records import MemoryRecord, Relevance, Retention
from contemplator_events.types.results import ObservationsRecorded
from contemplator_workers.agents.agent import Agent, AgentInput, Refused
from contemplator_workers.agents.excerpts import Excerpt, related
from contemplator_workers.agents.observer_tools import Observation, RecordObservations, Thread

MAX_CHUNK_TOKENS = 60_000
MAX_EARLIER_TOKENS = 1200
MAX_OBSERVATIONS = 1000
MAX_THREADS = 8
MAX_THREAD_CHARACTERS = 300

_BRACKETED = re.compile(r"\[([^\s\[\]]{1,200})\]")
_ID_LIST = re.compile(r"\s?\[([^\[\]]{1,400})\]")


class Observer(Agent):
    """Reads the next chunk of unobserved entries, and records what is worth remembering."""

    role = "observer"

    def __init__(self, given: AgentInput) -> None:
        super().__init__(given)
        self.offer(RecordObservations, self.record_observations)
        limit = given.settings.observer_chunk_max_tokens or (
            given.share(5, MAX_CHUNK_TOKENS) if given.window else MAX_CHUNK_TOKENS
        )
        limit = min(
            limit, given.window // 2 or limit, given.ledger.work.health[self.role].max_input_tokens or limit
        )
        self._chunk: list[Node] = []
        self._shown: dict[str, Node] = {}
        self._kept: set[str] = set()
        self._mentioned: set[str] = set()
        sources = "\n".join(self._take_chunk(given, limit))
        self.inputs = tuple(node.id for node in self._chunk)
        self._earlier: dict[str, MemoryRecord] = {}
        self._threads_before: dict[str, MemoryRecord] = {}
        self.opening = [
            self._earlier_memory(given, sources, given.share(12, min(MAX_EARLIER_TOKENS, max(limit, 300))))
        ]
        self.closing = [f"New entries:\n{sources}"]
        self.done = not self._shown
        self._observations: dict[str, MemoryRecord] = {}
        self._threads: tuple[MemoryRecord, ...] | None = None
        self._next_action: tuple[MemoryRecord, ...] | None = None

    def record_observations(self, call: RecordObservations) -> str:
        if call.observations is None:
            raise Refused("The argument `observations` is missing. It is a list, which may be empty.")
        candidates, faults = call.observations[:MAX_OBSERVATIONS], []
        for number, candidate in enumerate(candidates, 1):
            try:
                observation = self._observation(candidate)
                self._observations.setdefault(observation.id, observation)
            except Refused as fault:
                faults.append(f"observation {number} {fault}")
        if faults and len(faults) == len(candidates):
            raise Refused(f"Nothing was stored: {'; '.join(faults[:5])}.")
        if call.open_threads is not None:
            self._threads = self._thread_list(call.open_threads[:MAX_THREADS])
        if call.next_action is not None:
            self._next_action = self._thread_list(call.next_action[:1])
        self.done = True
        return "Stored."

    def results(self) -> list[ObservationsRecorded]:
        # An observation of what the agent did about a request does not stand for the request itself.
        quoted = {
            name for seen in self._observations.values() if seen.basis == "user" for name in seen.sources
        }
        kept = self._kept | (self._mentioned - quoted)
        event = ObservationsRecorded(
            anchor=self._chunk[-1].id,
            covers=self.inputs,
            kept=tuple(name for name in self.inputs if name in kept),
            observations=tuple(self._observations.values()),
            threads=self._threads,
            next_action=self._next_action,
        )
        return [event]

    def _take_chunk(self, given: AgentInput, limit: int) -> Iterator[str]:
        ledger = given.ledger

        def unbracket(match: re.Match[str]) -> str:
            looks_like_id = match[1] in ledger.nodes or re.fullmatch(r"[0-9a-f]{8}|[0-9a-f]{12}", match[1])
            return f"({match[1]})" if looks_like_id else match[0]

        source_tokens = 0
        for node in entries_to_observe(ledger, given.branch, given.now):
            if not node.entry.own and node.entry.digest not in ledger.retracted:
                text, cut = digest.source(node, max(limit, 50))
                line = f"[{node.id}] {_BRACKETED.sub(unbracket, text)}"
                size = tokens.count(line) + 1
                # A result stays with its call if there is room for its line.
                if self._shown and (
                    self.size + size > limit or (source_tokens >= limit and node.entry.role != "tool")
                ):
                    return
                self.size += size
                source_tokens += min(node.entry.tokens, limit // 4 + size)
                self._shown[node.id] = node
                if cut and node.entry.role == "user":
                    self._kept.add(node.id)
                yield line
            self._chunk.append(node)

    def _earlier_memory(self, given: AgentInput, sources: str, budget: int) -> str:
        """Only what is anchored at or before the chunk's end, since the result will be anchored there."""
        branch, first, last = given.branch, self._chunk[0].depth, self._chunk[-1].depth

        def earlier(*tiers: Tier) -> Iterator[Line]:
            lines = branch.pool.newest(tiers or Tier, stop=first)
            return (line for line in lines if line.anchor.depth <= last)

        excerpt = Excerpt(max_line_tokens=120)
        excerpt.take(earlier(Tier.USER), budget // 3)
        excerpt.take(earlier(), budget * 2 // 5)
        excerpt.take(related(earlier(), sources), budget - excerpt.size)
        self._earlier = {line.id: line.memory for line in excerpt.texts}
        if branch.threads and branch.threads.depth <= last:
            self._threads_before = {thread.id: thread for thread in open_threads(given.ledger, branch)[0]}
        threads = "\n".join(f"[{thread.id}] {thread.text}" for thread in self._threads_before.values())
        text = (
            f"Earlier memory (a part of it):\n{excerpt.text() or '(none)'}\n\n"
            f"Open threads:\n{threads or '(none)'}"
        )
        return _BRACKETED.sub(
            lambda match: f"({match[1]})" if match[1] in given.ledger.nodes else match[0], text
        )

    def _observation(self, candidate: Observation) -> MemoryRecord:
        content, named = candidate.content, candidate.sources
        if not content or not named:
            raise Refused("needs both `content` and `sourceEntryIds`")
        if unknown := [name for name in named if name not in self._shown]:
            self._kept.update(name for name in named if name in self._shown)
            raise Refused(f"cites {shorten(', '.join(unknown), 80)}, which is not among the new entries")
        nodes = sorted((self._shown[name] for name in named), key=lambda node: node.depth)
        claimed = candidate.basis or None
        basis = memories.checked_basis(claimed, (node.entry for node in nodes))
        # A guess never hides evidence, and only the user overrules the user.
        supersedes = tuple(
            name
            for name in candidate.supersedes
            if name in self._earlier
            and self._earlier[name].kind == "observation"
            and memories.STRENGTH[basis] >= memories.STRENGTH[self._earlier[name].basis]
        )
        if claimed in ("tool", "agent"):
            self._mentioned.update(node.id for node in nodes if node.entry.role == "user")
        return memories.record(
            "observation",
            content,
            max(node.entry.at for node in nodes),
            sources=tuple(node.id for node in nodes),
            supersedes=supersedes,
            basis=basis,
            relevance=memories.one_of(candidate.relevance, Relevance, "medium"),
            retention=memories.one_of(candidate.retention, Retention, "contextual"),
        )

    def _thread_list(self, candidates: list[Thread]) -> tuple[MemoryRecord, ...]:
        threads = filter(None, map(self._thread, candidates))
        return tuple({thread.id: thread for thread in threads}.values())

    def _thread(self, candidate: Thread) -> MemoryRecord | None:
        text = candidate.text
        named = candidate.sources + as_ids(_ID_LIST.findall(text))
        known = self._shown.keys() | self._earlier.keys() | self._threads_before.keys()
        text = _ID_LIST.sub(
            lambda match: "" if known.intersection(as_ids(match[1])) else match[0], text
        ).strip()
        for before in self._threads_before.values():
            if text in (before.id, before.text) or (not text and before.id in named):
                return before
        if not text or re.fullmatch(r"\[?[0-9a-f]{12}\]?", text):
            return None
        sources = tuple(dict.fromkeys(name for name in named if name in self._shown))
        cites = tuple(dict.fromkeys(name for name in named if name in known and name not in self._shown))
        if not sources and not cites:  # it was written from the state of things at the chunk's end
            sources = (next(reversed(self._shown)),)
        at = self._chunk[-1].entry.at
        return memories.record(
            "thread", shorten(text, MAX_THREAD_CHARACTERS), at, sources=sources, cites=cites
        )
