"""`due(ledger, now)`: the jobs that a session needs. Workers and `wait` ask the same question."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from contemplator.ledger.branch import Branch
from contemplator.ledger.ledger import Ledger
from contemplator.ledger.pool import Line
from contemplator.ledger.tree import Node
from contemplator.ledger.work import Health
from contemplator.settings import SessionSettings
from contemplator_events.records import Role

MOST_ROUNDS = 6  # after this many, an input that the model fails on keeps its digest for good
MOST_UNHEEDED_RESTS = 12  # a session that nobody writes to stops retrying


@dataclass(frozen=True)
class Job:
    """Work that may start at `at`. It is `awaited` unless the digest is standing in until then."""

    role: Role
    at: int
    awaited: bool


def due(ledger: Ledger, now: int) -> list[Job]:
    branch = ledger.current()
    settings = ledger.settings(branch)
    jobs = []
    for role, wanted_at in _WANTED.items():
        health = ledger.work.health[role]
        if ledger.work.open_run(role):
            jobs.append(Job(role, now, awaited=True))  # running, or its worker has died
        elif settings.models(role) and health.unheeded_rests < MOST_UNHEEDED_RESTS:
            at = wanted_at(ledger, branch, settings)
            if at is not None:
                at = max(at, health.rest_until)
                jobs.append(
                    Job(role, max(at, health.not_before, now), awaited=at <= now and _soon(health, now))
                )
    return jobs


def _soon(health: Health, now: int) -> bool:
    return health.not_before - now <= 30_000


def entries_to_observe(ledger: Ledger, branch: Branch, now: int) -> Iterator[Node]:
    """The observer's next input, oldest first. What it has failed on comes after all that is fresh."""
    aside = ledger.work.health["observer"].aside
    if _fresh_entries_are_due(ledger, branch, ledger.settings(branch)):
        return (node for node in branch.uncovered() if node.id not in aside)
    return (node for node, until in _set_aside(ledger, branch) if until <= now)


def old_pool(branch: Branch, settings: SessionSettings) -> tuple[int, int]:
    """The place where the protected new pool starts, and the tokens before it that could be summarized."""
    protected, boundary = 0, len(branch.path) << 64
    for line in summarizable(branch):
        if protected + line.memory.tokens > settings.new_pool:
            break
        protected, boundary = protected + line.memory.tokens, line.place
    return boundary, branch.pool.tokens - protected


def summarizable(branch: Branch) -> Iterator[Line]:
    return (line for line in branch.pool.newest(digests=False) if line.can_be_summarized)


def _set_aside(ledger: Ledger, branch: Branch) -> list[tuple[Node, int]]:
    aside = ledger.work.health["observer"].aside
    nodes = ((ledger.nodes[name], mark.until) for name, mark in aside.items() if mark.rounds < MOST_ROUNDS)
    waiting = (item for item in nodes if branch.holds(item[0]) and not branch.covered[item[0].depth])
    return sorted(waiting, key=lambda item: item[0].depth)


def _fresh_entries_are_due(ledger: Ledger, branch: Branch, settings: SessionSettings) -> bool:
    aside = ledger.work.health["observer"].aside
    size = 0
    for node in branch.uncovered():
        if node.id not in aside and not node.entry.own:
            size += node.entry.tokens
            if node.depth <= branch.observe_through or size >= settings.observe_after_tokens:
                return True
    return False


def _observer(ledger: Ledger, branch: Branch, settings: SessionSettings) -> int | None:
    if _fresh_entries_are_due(ledger, branch, settings):
        return 0
    return min((until for _, until in _set_aside(ledger, branch)), default=None)


def _summarizer(ledger: Ledger, branch: Branch, settings: SessionSettings) -> int | None:
    if branch.summary_request:
        return 0
    last = branch.last_summaries
    if last and not last.more and branch.observed_tokens - last.pool < settings.summarizer_retrigger_tokens:
        return None
    if branch.pool.tokens <= settings.old_pool:
        return None
    return 0 if old_pool(branch, settings)[1] > settings.old_pool else None


_WANTED: dict[Role, Callable[[Ledger, Branch, SessionSettings], int | None]] = {
    "observer": _observer,
    "summarizer": _summarizer,
}
