"""The observer: a chunk of entries in, cited observations out."""

import math
import re
from collections.abc import Iterator

from contemplator.core.arguments import as_ids
from contemplator.core.due import entries_to_observe
from contemplator.core.intake import memories
from contemplator.core.ledger.tree import Node
from contemplator.core.text import tokens
from contemplator.core.text.lines import clip_tokens, shorten
from contemplator.core.text.times import stamp
from contemplator_events.types.records import MemoryRecord, Relevance, Retention
from contemplator_events.types.results import ObservationsRecorded
from contemplator_workers.agents.agent import Agent, AgentInput, Refused
from contemplator_workers.agents.earlier import Earlier
from contemplator_workers.agents.observer_tools import Observation, RecordObservations, Thread
from contemplator_workers.agents.sources import Sources

MAX_CHUNK_TOKENS = 20_000  # as the observer reads them; a slow model must answer in time
MAX_CHUNK_ENTRIES = 250
STEP_TOKENS = 10_000  # of conversation
EARLIER_TOKENS_PER_STEP = 4500
MIN_EARLIER_TOKENS = 1600
MAX_EARLIER_TOKENS = 16_000
MAX_OBSERVATIONS = 1000
MAX_THREADS = 12
MAX_THREAD_CHARACTERS = 300

_BRACKETED = re.compile(r"\[([^\s\[\]]{1,200})\]")
_ID_LIST = re.compile(r"\s?\[([^\[\]]{1,400})\]")


class Observer(Agent):
    """Reads the next chunk of unobserved entries, and records what is worth remembering."""

    role = "observer"

    def __init__(self, given: AgentInput) -> None:
        super().__init__(given)
        self.offer(RecordObservations, self.record_observations)
        limit = given.settings.observer_chunk_max_tokens or given.share(5, MAX_CHUNK_TOKENS)
        limit = min(
            limit, given.window // 3 or limit, given.ledger.work.health[self.role].max_input_tokens or limit
        )
        self._chunk: list[Node] = []
        self._shown: dict[str, Node] = {}
        self._kept: set[str] = set()
        self._entry_ids = given.ledger.nodes
        sources = "\n".join(self._take_chunk(given, limit))
        self.inputs = tuple(node.id for node in self._chunk)
        earlier = Earlier(
            given, self._chunk[0].depth, self._chunk[-1].depth, sources, self._earlier_budget(given, limit)
        )
        self._earlier, self._threads_before = earlier.memories, earlier.threads
        self.opening = list(map(self._without_entry_ids, earlier.stable))
        self.closing = [self._without_entry_ids(earlier.changing), f"New entries:\n{sources}"]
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
        event = ObservationsRecorded(
            anchor=self._chunk[-1].id,
            covers=self.inputs,
            kept=tuple(name for name in self.inputs if name in self._kept),
            observations=tuple(self._observations.values()),
            threads=self._threads,
            next_action=self._next_action,
        )
        return [event]

    def _take_chunk(self, given: AgentInput, limit: int) -> Iterator[str]:
        """The entries' lines, with the time on a line of its own wherever it has moved on."""
        ledger, branch = given.ledger, given.branch
        sources, time, source_tokens = None, "", 0
        max_source_tokens = given.settings.observer_chunk_max_tokens or math.inf
        for node in entries_to_observe(ledger, branch, given.now):
            sources, edited = sources or Sources(branch, node), branch.as_edited(node)
            is_hidden = edited.entry.own or edited.entry.digest_id in ledger.retracted
            if not is_hidden and (whole := sources.line(edited)):
                text = clip_tokens(whole, max(limit, 50))
                line = f"[{node.id}] {_BRACKETED.sub(self._unbracket, text)}"
                size = tokens.count(line) + 1
                # A result stays with its call if there is room for its line.
                is_full = source_tokens >= max_source_tokens or len(self._shown) >= MAX_CHUNK_ENTRIES
                if self._shown and (self.size + size > limit or (is_full and node.entry.role != "tool")):
                    return
                self.size += size
                source_tokens += min(node.entry.tokens, limit // 4 + size)
                self._shown[node.id] = node
                if text != whole and node.is_request:
                    self._kept.add(node.id)
                if time != (now := stamp(node.entry.at)):
                    yield f"At {now[11:] if time[:10] == now[:10] else now}:"
                    time = now
                yield line
            self._chunk.append(node)

    def _earlier_budget(self, given: AgentInput, limit: int) -> int:
        """It grows with the chunk, so that a short pass costs little. It does so in steps, for the cache."""
        steps = (sum(node.entry.tokens for node in self._chunk) + STEP_TOKENS // 5) // STEP_TOKENS
        wanted = max(steps * EARLIER_TOKENS_PER_STEP, MIN_EARLIER_TOKENS)
        return given.share(6, min(wanted, MAX_EARLIER_TOKENS, max(limit, 300)))

    def _unbracket(self, match: re.Match[str]) -> str:
        looks_like_id = match[1] in self._entry_ids or re.fullmatch(r"[0-9a-f]{8}|[0-9a-f]{12}", match[1])
        return f"({match[1]})" if looks_like_id else match[0]

    def _without_entry_ids(self, text: str) -> str:
        return _BRACKETED.sub(
            lambda match: f"({match[1]})" if match[1] in self._entry_ids else match[0], text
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
