"""What must hold of a session's log after the faults. Each check yields its violations."""

from collections import Counter
from dataclasses import dataclass

from benchmarks.chaos.talker import TIGHT_BUDGET, Talker
from contemplator.core.ledger.ledger import Ledger
from contemplator.replay.source import Recording
from contemplator.replay.verify import verify
from contemplator_events.types import work
from contemplator_events.types.opinion import ReviewConcluded
from contemplator_events.types.results import ObservationsRecorded


@dataclass
class Outcome:
    """`billed` is the model server's own count of tokens, and `counted` is that of the budget guard."""

    talker: Talker
    recording: Recording
    witnessed: list[bytes]
    billed: int
    counted: int

    def __post_init__(self):
        self.ledger = Ledger()
        self.events = list(self.recording.play(self.ledger))

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


def nothing_acknowledged_is_lost(outcome):
    for entry in outcome.talker.entries.values():
        node = outcome.ledger.nodes.get(entry.id)
        if not node or (node.entry.text, node.entry.parent) != (entry.text, entry.parent):
            yield f"entry {entry.id} is missing or changed"
    for compaction in outcome.talker.compactions:
        if compaction not in outcome.ledger.compactions:
            yield f"the compaction at {compaction.position} is missing"
    if outcome.recording.events[: len(outcome.witnessed)] != outcome.witnessed:
        yield "events that were read before Redis was killed have changed"
    for key, count in Counter(event.key() for event in outcome.events).items():
        if key and count > 1:
            yield f"the event {key} is stored {count} times"


def nothing_is_covered_twice(outcome):
    ledger, results = outcome.ledger, outcome.of(ObservationsRecorded)
    for index, result in enumerate(results):
        leaf = ledger.nodes[ledger.work.runs[result.run].started.leaf]
        for earlier in results[:index]:
            if set(earlier.covers) & set(result.covers) and leaf.descends_from(ledger.nodes[earlier.anchor]):
                yield f"run {result.run} observed what run {earlier.run} had observed on its branch"
    parents = {node.parent for node in ledger.nodes.values()}
    for leaf in (node for node in ledger.nodes.values() if node not in parents):
        memories = [line.memory for line in ledger.branch(leaf).memories.values()]
        # The scripted observer makes one observation for each entry.
        uses = Counter(
            source for memory in memories if memory.kind == "observation" for source in memory.sources
        )
        uses.update(consumed for memory in memories for consumed in memory.consumes)
        yield from (
            f"{name} is used {count} times below {leaf.id}" for name, count in uses.items() if count > 1
        )


def no_reviews_overlapped(outcome):
    """Nor any other role's jobs: all that a run writes lies between its start and its end."""
    running = {}
    for event in outcome.events:
        if isinstance(event, work.JobStarted):
            if event.role in running.values():
                yield f"{event.role} run {event.run} began inside another"
            running[event.run] = event.role
        elif isinstance(event, work.JobFailed) and event.kind == "stalled":
            continue  # it takes back the end of a run
        elif run := getattr(event, "run", ""):
            if run not in running:
                yield f"run {run} wrote {event.type} after its end"
            if isinstance(event, work.JobFinished | work.JobFailed):
                running.pop(run, None)


def no_budget_is_exceeded(outcome):
    budget, spent, reserved = outcome.talker.budget, 0, {}
    for event in outcome.events:
        if isinstance(event, work.CallStarted):
            spent += reserved.setdefault(event.call, event.reserved.tokens)
        elif isinstance(event, work.CallFinished):
            spent += event.usage.tokens - reserved[event.call]
        if spent > budget:
            yield f"{spent:,} tokens were spent or reserved, of {budget:,}"
    if outcome.billed > budget:
        yield f"the model billed {outcome.billed:,} tokens, of {budget:,}"
    if outcome.counted != spent:
        yield f"the guard counted {outcome.counted:,} tokens, and the log has {spent:,}"


def nothing_is_spent_without_progress(outcome):
    """A role's next run has other inputs, or else a failure with a backoff came between."""
    last = {}
    for run in outcome.ledger.work.runs.values():
        before, last[run.started.role] = last.get(run.started.role), run
        if not before or not before.calls or not run.calls:
            continue
        same = (before.started.inputs, before.started.leaf) == (run.started.inputs, run.started.leaf)
        if same and isinstance(before.ended, work.JobFinished):
            yield f"{run.started.role} run {run.started.run} repeated {before.started.run}, which had succeeded"
        if isinstance(before.ended, work.JobFailed) and run.started.at < before.ended.not_before:
            yield f"{run.started.role} run {run.started.run} began within a backoff"


def every_replay_verifies(outcome):
    yield from (str(check) for check in verify(outcome.recording) if check.outcome != "verified")


def all_work_is_done(outcome):
    if outcome.talker.budget == TIGHT_BUDGET:
        return
    branch = outcome.ledger.current()
    if branch.backlog_tokens:
        yield f"{branch.backlog_tokens:,} tokens were never observed"
    if left := set(branch.opinion.reviews) - {event.request for event in outcome.of(ReviewConcluded)}:
        yield f"{len(left)} reviews were never concluded"


CHECKS = (
    nothing_acknowledged_is_lost,
    nothing_is_covered_twice,
    no_reviews_overlapped,
    no_budget_is_exceeded,
    nothing_is_spent_without_progress,
    every_replay_verifies,
    all_work_is_done,
)
