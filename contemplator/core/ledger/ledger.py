"""`apply(ledger, event)`: one session's events, folded."""

from typing import Any

from contemplator.core.ledger import digest
from contemplator.core.ledger.branch import Branch, FileUse, Result
from contemplator.core.ledger.branches import Branches
from contemplator.core.ledger.jobs import Jobs
from contemplator.core.ledger.pool import INDEX_BITS, DigestLines, Line
from contemplator.core.ledger.tree import Node
from contemplator.core.settings import SessionSettings
from contemplator_events.errors import NotFound
from contemplator_events.ids import fingerprint
from contemplator_events.types import conversation as said
from contemplator_events.types import opinion
from contemplator_events.types import results as ev
from contemplator_events.types.records import Event, MemoryRecord


class Ledger:
    """What a session's events add up to: its tree, the results on every branch, and its jobs."""

    def __init__(self) -> None:
        self.position = 0
        self.opened: said.SessionOpened | None = None
        self.configured: dict[str, Any] = {}
        self.nodes: dict[str, Node] = {}
        self.leaf: Node | None = None
        self.results: list[Result] = []
        self.memories: dict[str, Line] = {}
        """Every stored memory, on any branch, skipped or not."""
        self.digests: dict[str, Node] = {}
        self.cited_by: dict[str, list[str]] = {}
        """For a memory id or an entry id, the memories that cite it."""
        self.retracted: set[str] = set()
        self.compactions: list[said.CompactionRecorded] = []
        self.signals: dict[str, opinion.SignalRaised] = {}
        """By the id of the entry that completed the loop."""
        self.reviewed: dict[str, opinion.ReviewConcluded] = {}
        self.left_behind: set[str] = set()
        """Probes whose branch was left before they were delivered."""
        self.observed_source_tokens = 0
        """Of the entries that a model has read, on any branch."""
        self.work = Jobs()
        self.files: list[FileUse] = []
        self.digest_lines = DigestLines()
        self.branches = Branches()
        self.cache: dict[str, Any] = {}
        """What readers have worked out from it. A projection on disk leaves this out."""
        self._awaiting_delivery: dict[str, Node] = {}
        self._linked_at: dict[str, int] = {}
        """Where in the log a memory was first cited or consumed, or first took another's place."""

    def apply(self, event: Event) -> None:
        """Fold the next event of the stream into the ledger, in place."""
        self.position += 1
        if type(event) is said.EntryRecorded:
            self._add_entry(event)
            return
        match event:
            case ev.Anchored():
                self._add_result(event)
            case said.LeafMoved():
                self.leaf = self.nodes[event.leaf] if event.leaf else None
                self._leave_probes_behind()
            case said.SessionOpened():
                self.opened = event
            case said.SessionConfigured():
                self.configured = event.values
                self.work.start_afresh()
            case said.MemoryRetracted():
                self.retracted.add(event.id)
                self.branches.retract(event.id, self._linked_at.get(event.id, self.position))
            case said.CompactionRecorded():
                self.compactions.append(event)
            case _:
                self.work.apply(event)

    def adopt(self, other: "Ledger") -> None:
        """Take the tree and the memory of another fold of the same events. Readers may hold on to the jobs."""
        vars(self).update(vars(other), work=self.work, cache=self.cache)

    def node(self, entry_id: str) -> Node:
        if entry_id not in self.nodes:
            raise NotFound(f"this session has no entry {entry_id!r}")
        return self.nodes[entry_id]

    def line(self, memory_id: str) -> Line | None:
        """A stored memory or a digest line, wherever it is."""
        if memory_id in self.digests and memory_id not in self.memories:
            return self.digest_lines[self.digests[memory_id]]
        return self.memories.get(memory_id)

    def current(self) -> Branch:
        return self.branch(self.leaf)

    def through(self, node: Node | None) -> Branch:
        """The current branch if the node is on it, or else the node's own."""
        current = self.current()
        return current if current.holds(node) else self.branch(node)

    def branch(self, leaf: Node | None) -> Branch:
        """The view from a leaf. One that has only grown since its last use costs the new events alone."""
        return self.branches.at(self, leaf)

    def settings(self, branch: Branch) -> SessionSettings:
        values = self.configured | branch.overrides
        known: tuple[dict[str, Any], SessionSettings] | None = self.cache.get("settings")
        if not known or known[0] != values:
            known = self.cache["settings"] = values, SessionSettings.of_stored(values)
        return known[1]

    def _add_entry(self, entry: said.EntryRecorded) -> None:
        node = Node(entry, self.nodes[entry.parent] if entry.parent else None, self.position)
        moved = node.parent is not self.leaf
        self.leaf = self.nodes[entry.id] = self.digests[entry.digest] = node
        if moved:
            self._leave_probes_behind()
        self.work.client_wrote()
        if entry.role == "tool" or entry.nested:
            answered = node.call()
            # A command may well have written its files before it failed.
            worked = answered and (not entry.is_error or answered[1].kind == "run")
            for call in (answered[1], *entry.nested) if answered and worked else entry.nested:
                self.files += (FileUse(node, path, call.kind != "read") for path in call.paths)

    def _add_result(self, event: ev.Anchored) -> None:
        run = self.work.runs.get(event.run)
        as_of = run.started.position if run else self.position
        result = Result(self.position, as_of, event, self.nodes[event.anchor] if event.anchor else None)
        if result.anchor:
            for order, memory in enumerate(event.memories(), 1):
                result.lines.append(
                    self._add_memory(memory, result.anchor, self.position << INDEX_BITS | order)
                )
        match event:
            case ev.ObservationsRecorded():
                self._resolve_coverage(result, event)
                self.observed_source_tokens += result.covered_tokens
            case ev.EntryEdited():
                result.replacement = self._replacement(self.nodes[event.target], event.text)
                self.branches.undo_from(self.nodes[event.target].position)
            case ev.SettingsChanged():
                self.work.start_afresh()
            case opinion.SignalRaised() if event.anchor:
                self.signals[event.anchor] = event
            case opinion.ReviewConcluded():
                self.reviewed[event.request] = event
            case opinion.ProbeRaised() if result.anchor:
                self._awaiting_delivery[event.id] = result.anchor
                self._leave_probes_behind()
            case opinion.ProbeDelivered():
                self._awaiting_delivery.pop(event.id, None)
        self.results.append(result)

    def _replacement(self, node: Node, text: str | None) -> Node:
        """An entry with other words, or with none, in the same place."""
        digest_id = fingerprint("edited", node.id, text or "")
        changes = {"text": text or "", "thinking": "", "attached": "", "calls": (), "digest": digest_id}
        entry = node.entry.model_copy(update=changes | {"own": node.entry.own or not text})
        return self.digests.setdefault(digest_id, Node(entry, node.parent, self.position))

    def _leave_probes_behind(self) -> None:
        for probe_id, anchor in list(self._awaiting_delivery.items()):
            if not self.leaf or not self.leaf.descends_from(anchor):
                self.left_behind.add(probe_id)
                del self._awaiting_delivery[probe_id]

    def _add_memory(self, memory: MemoryRecord, anchor: Node, order: int) -> Line:
        depths = [self.nodes[source].depth for source in memory.sources]
        depths += [cited.depth for cited in map(self.line, memory.cites) if cited]
        line = Line(anchor, min(max(depths, default=anchor.depth), anchor.depth), order, memory)
        if memory.kind == "observation" and memory.sources:
            labels = {digest.author_label(self.nodes[source].entry) for source in memory.sources}
            line.label = labels.pop() if len(labels) == 1 and labels.isdisjoint(digest.BASIS) else line.label
        replacing = [memory.id] if memory.consumes or memory.supersedes else []
        for linked in {*memory.cites, *memory.consumes, *replacing}:
            self._linked_at.setdefault(linked, self.position)
        if self.memories.setdefault(memory.id, line) is line:
            for cited_id in (*memory.sources, *memory.cites):
                self.cited_by.setdefault(cited_id, []).append(memory.id)
        return line

    def _resolve_coverage(self, result: Result, event: ev.ObservationsRecorded) -> None:
        # An observation of what the agent did about a request does not stand for the request itself.
        cited = {
            source for memory in event.observations if memory.basis == "user" for source in memory.sources
        }
        for node in map(self.nodes.__getitem__, event.covers):
            entry = node.entry
            result.covers.append(node.depth)
            if not entry.own:
                result.covered_tokens += entry.tokens
                result.covered_entries += 1
            if entry.id in event.kept or (node.is_request and entry.id not in cited):
                result.kept.append(node)


apply = Ledger.apply
