"""A session event by event: what each one says, and which memories changed state with it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from contemplator.core.ledger import digest
from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.pool import Line, sort_key
from contemplator.core.ledger.probes import OUTCOME_WORDS
from contemplator.core.ledger.tree import Node, whole_text
from contemplator.core.render import recall
from contemplator.core.render.state import open_threads
from contemplator.core.text.lines import plural, shorten
from contemplator.replay.branches import Branches
from contemplator.replay.source import Recording
from contemplator_events.types import conversation as said
from contemplator_events.types import opinion, results, work
from contemplator_events.types.records import Event

CAPTION_CHARACTERS = 110


@dataclass(frozen=True, slots=True)
class Change:
    """A memory's new state on the current branch. `before` is "" at first, and `by` what took its place."""

    line: Line
    before: str
    state: str
    by: tuple[str, ...]

    @property
    def sign(self) -> int:
        """1 if it entered the active memory, and -1 if it left."""
        return (self.state == "active") - (self.before == "active")


@dataclass(frozen=True, slots=True)
class Step:
    position: int
    event: Event
    branch: Branch
    changes: list[Change]


def walk(
    recording: Recording, ledger: Ledger, stop: int | None = None, *, elsewhere: bool = True
) -> Iterator[Step]:
    """Play the events after the ledger's position into it. While a branch grows, a step costs its changes.

    One move can take thousands of memories to another branch, or back. Without `elsewhere` that is no change: a
    memory keeps the state that it had when it was last on the current branch.
    """
    states = _States(ledger) if elsewhere else _LastStates(ledger)
    for event in recording.play(ledger, stop):
        changes = states.after(event)
        yield Step(ledger.position, event, states.branch, changes)


def fate(ledger: Ledger, branch: Branch, line: Line) -> tuple[str, tuple[str, ...]]:
    """A memory's state, and the memories that took its place."""
    state = recall.state_of(ledger, branch, line)
    by: Iterable[str] = ()
    if state in ("consumed", "superseded"):
        by = [(branch.consumed_by if state == "consumed" else branch.superseded_by)[line.id]]
    elif state == "withdrawn":
        by = (name for name in line.memory.cites if name in ledger.retracted or name in branch.withdrawn)
    elif state == "replaced" and branch.covered[line.depth]:
        citing = (branch.memories.get(name) for name in ledger.cited_by.get(line.anchor.id, ()))
        by = (other.id for other in citing if other and other.memory.kind == "observation")
    elif state == "replaced":  # by the line of the result that it asked for
        following = branch.path[line.depth + 1 : line.depth + 2]
        by = (node.entry.digest for node in following if not line.anchor.entry.own)
    elif state == "stored" and line.memory.kind != "review":
        state = "dropped"
    return state, tuple(by)


def caption(event: Event) -> str:
    """An event on one line."""
    return shorten(_caption(event), CAPTION_CHARACTERS)


class _States:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._branches = Branches(ledger)
        self.branch = self._branches.current
        self._arrived = len(self.branch.arrivals)
        self._states: dict[str, str] = {}
        self._ranks: dict[str, int] = {}  # in the order of first sight
        self._anchored_at: defaultdict[str, set[str]] = defaultdict(set)
        self._pooled: dict[str, None] = {}  # in the order of coming
        self._threads: list[str] = []
        digests = (name for name, node in ledger.digests.items() if not node.entry.own)
        self._update([*digests, *ledger.memories])

    def after(self, event: Event) -> list[Change]:
        branch = self._branches.after(event)
        names = [memory.id for memory in event.memories()] if isinstance(event, results.Anchored) else []
        if branch is not self.branch:
            differing = {*self._differing(branch), *self._threads, *_thread_ids(self._ledger, branch)}
            if isinstance(event, said.MemoryRetracted):
                differing.add(event.id)
            names = [*self._in_order(branch, differing), *names]
        else:
            names += [line.id for line in branch.arrivals[self._arrived :]]
            if isinstance(event, results.Anchored):
                names += [name for memory in event.memories() for name in memory.supersedes]
                names += self._threads
        self.branch, self._arrived = branch, len(branch.arrivals)
        changes = self._update(names)
        # What leaves the pool is mostly recent, so the search from the end is short.
        left = (name for name in reversed(self._pooled) if name not in branch.pool.lines)
        return changes + self._update(list(islice(left, len(self._pooled) - len(branch.pool.lines)))[::-1])

    def _differing(self, new: Branch) -> set[str]:
        """The memories whose state may differ on another branch."""
        old = self.branch
        names = old.withdrawn ^ new.withdrawn
        for before, after in (
            (old.pool.lines, new.pool.lines),
            (old.memories, new.memories),
            (old.consumed_by, new.consumed_by),
            (old.superseded_by, new.superseded_by),
        ):
            names |= set(before).symmetric_difference(after)
        for one, other in ((old, new), (new, old)):
            for node in reversed(one.path):
                if other.holds(node):
                    break
                names.update(self._anchored_at.get(node.id, ()))
        return names

    def _in_order(self, new: Branch, names: set[str]) -> list[str]:
        """Those seen before, and then the new ones."""
        seen = sorted((name for name in names if name in self._ranks), key=self._ranks.__getitem__)
        unseen = (
            new.pool.lines[name] for name in names if name in new.pool.lines and name not in self._ranks
        )
        return [*seen, *(line.id for line in sorted(unseen, key=sort_key))]

    def _update(self, names: Iterable[str]) -> list[Change]:
        ledger, branch, changes = self._ledger, self.branch, []
        for name in names:
            if not (line := branch.find(name) or ledger.line(name)):
                continue
            self._ranks.setdefault(name, len(self._ranks))
            self._anchored_at[line.anchor.id].add(name)
            if name in branch.pool.lines:
                self._pooled[name] = None
            else:
                self._pooled.pop(name, None)
            state, by = fate(ledger, branch, line)
            if state != (before := self._states.get(name, "")) and self._take(line, before, state):
                changes.append(Change(line, before, state, by))
        self._threads = _thread_ids(ledger, branch)
        return changes

    def _take(self, line: Line, before: str, state: str) -> bool:
        """Records a new state, and says whether it counts as a change."""
        self._states[line.id] = state
        return True


class _LastStates(_States):
    """A move is held against each memory's last state, so those that only leave or come back cost no work."""

    def __init__(self, ledger: Ledger) -> None:
        self._having: defaultdict[str, set[str]] = defaultdict(set)  # by state
        self._anchors: dict[str, Node] = {}
        super().__init__(ledger)

    def _differing(self, new: Branch) -> set[str]:
        having = self._having
        self._pooled = dict.fromkeys(new.pool.lines)
        names = having["on another branch"] | having["skipped"] | having["dropped"]
        for state, ids in (
            ("active", new.pool.lines),
            ("consumed", new.consumed_by),
            ("superseded", new.superseded_by),
            ("withdrawn", new.withdrawn),
        ):
            names |= having[state].symmetric_difference(ids)
        return {name for name in names if name in new.memories or new.holds(self._anchors.get(name))}

    def _take(self, line: Line, before: str, state: str) -> bool:
        if before and state == "on another branch":
            return False
        self._having[before].discard(line.id)
        self._having[state].add(line.id)
        self._anchors[line.id] = self._ledger.nodes[(self._ledger.line(line.id) or line).anchor.id]
        return super()._take(line, before, state)


def _thread_ids(ledger: Ledger, branch: Branch) -> list[str]:
    return [record.id for part in open_threads(ledger, branch) for record in part]


def _caption(event: Event) -> str:
    match event:
        case said.EntryRecorded():
            return f"entry {event.id}, {digest.speaker(event)}: {whole_text(event)[:1000]}"
        case said.SessionOpened():
            return f"session opened as a fork of {event.parent}" if event.parent else "session opened"
        case said.SessionConfigured() | results.SettingsChanged():
            whose = "session" if isinstance(event, said.SessionConfigured) else "branch"
            return f"{whose} settings: " + ", ".join(
                f"{name}={value}" for name, value in event.values.items()
            )
        case said.LeafMoved():
            return f"leaf moved to {event.leaf or 'the start'}"
        case said.MemoryRetracted():
            return f"the user retracted {event.id}"
        case said.CompactionRecorded():
            return f"compaction of position {event.position}, in at most {event.cap:,} tokens"
        case results.ObservationsRecorded():
            entries = plural(len(event.covers), "entry", "entries")
            return f"{plural(len(event.observations), 'observation')} of {entries}"
        case results.SummariesRecorded():
            consumed = plural(sum(len(summary.consumes) for summary in event.summaries), "memory", "memories")
            return f"{plural(len(event.summaries), 'summary', 'summaries')} of {consumed}"
        case results.EntryEdited():
            return f"the host {'replaced' if event.text else 'removed'} entry {event.target}"
        case results.HostSummarized():
            return f"the host's own compaction: {event.summary.text}"
        case opinion.SignalRaised():
            return f"signal: {event.signal.text}"
        case opinion.ContemplationRecorded():
            verdicts = "".join(
                f"; probe {name}: {OUTCOME_WORDS[word]}" for name, word in event.verdicts.items()
            )
            look = "the look at the finish" if event.finish else "contemplation"
            return f"{look} ended in {event.outcome}{verdicts}" + (f": {event.note}" if event.note else "")
        case opinion.ProbeRaised():
            return f"{'probe' if event.kind == 'probe' else 'review notice'} {event.id}: {event.text}"
        case opinion.ProbeDelivered():
            return f"probe {event.id} delivered"
        case opinion.ReviewRequested():
            return f"{event.scope} review {event.id} requested: {event.concern}"
        case opinion.ReviewConcluded():
            return (
                f"review {event.request} concluded: {event.proposal.text if event.proposal else event.reason}"
            )
        case work.JobStarted():
            return f"{event.role} run {event.run} started"
        case work.JobFinished():
            return f"run {event.run} finished"
        case work.JobFailed():
            return f"run {event.run} failed: {event.cause}"
        case work.CallStarted():
            return f"run {event.run} called {event.model}"
        case work.CallFinished():
            usage = f"{event.usage.input:,} tokens in, {event.usage.output:,} out"
            return f"call failed: {event.error}" if event.error else f"call answered: {usage}"
    return event.type.replace("_", " ")
