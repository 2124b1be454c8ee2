"""`due(ledger, now)`: the jobs that a session needs. Workers and `wait` ask the same question."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from contemplator.core.ledger import moments, probes
from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.jobs import Jobs, Spend
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.tree import Node
from contemplator.core.settings import HostModel, Model, SessionSettings
from contemplator_events.types.records import Role

MAX_ROUNDS = 6  # after this many, an input that the model fails on keeps its digest for good
MAX_COOLDOWNS_SINCE_WRITE = 12  # a session that nobody writes to stops retrying
MAX_AWAITED_BACKOFF_MS = 30_000

SUMMARIZER_SHARE = 0.45  # of the tokens that have been observed
SUMMARIZER_ALLOWANCE_TOKENS = 50_000  # so that a short session with a small cap is summarized too
MAX_PASS_TOKENS = 10_000
MIN_PASS_TOKENS = 2500
READ_PER_FREED = 6
PROMPT_TOKENS = 1000


@dataclass(frozen=True)
class Job:
    """Work that may start at `at`. It is `awaited` unless the digest is standing in until then."""

    role: Role
    at: int
    awaited: bool
    models: tuple[Model, ...] = ()

    @property
    def needs_host(self) -> bool:
        return bool(self.models) and isinstance(self.models[0], HostModel)


def due(ledger: Ledger, now: int) -> list[Job]:
    branch = ledger.current()
    settings = ledger.settings(branch)
    wanted = (
        job_for(role, ledger.work, settings, partial(at, ledger, branch, settings), now)
        for role, at in _WANTED.items()
    )
    jobs = {job.role: job for job in wanted if job}
    observer = jobs.get("observer")
    if _signal_awaits(branch, settings) and not ledger.work.open_run("contemplator"):
        thinker = jobs.get("contemplator")
        if not thinker or not thinker.awaited:
            jobs["contemplator"] = Job("contemplator", now, True)  # with no model: a plain question
        elif observer and observer.awaited and not branch.covered[branch.opinion.unhandled_signals[0].depth]:
            del jobs["contemplator"]  # until it can be told what led to the loop
    catching_up = observer and observer.awaited and branch.covered.find(0, 0, branch.observe_through + 1) >= 0
    if branch.summary_request and catching_up and not ledger.work.open_run("summarizer"):
        jobs.pop("summarizer", None)  # a forced pass takes in all that was said before it was asked for
    return list(jobs.values())


def job_for(
    role: Role, work: Jobs, settings: SessionSettings, wanted_at: Callable[[], int | None], now: int
) -> Job | None:
    """A role's job, if it has a model and work to do, held back by how it has fared."""
    health, models = work.health[role], settings.models(role)
    if work.open_run(role):
        return Job(role, now, True)  # running, or its worker has died
    if (
        not models
        or health.cooldowns_since_last_write >= MAX_COOLDOWNS_SINCE_WRITE
        or (at := wanted_at()) is None
    ):
        return None
    at = max(at, health.rest_until)
    awaited = at <= now and health.not_before - now <= MAX_AWAITED_BACKOFF_MS
    return Job(role, max(at, health.not_before, now), awaited, models)


def entries_to_observe(ledger: Ledger, branch: Branch, now: int) -> Iterator[Node]:
    """The observer's next input, oldest first. What it has failed on comes after all that is fresh."""
    deferred_inputs = ledger.work.health["observer"].deferred_inputs
    if _fresh_entries_are_due(ledger, branch, ledger.settings(branch)):
        return (node for node in branch.uncovered() if node.id not in deferred_inputs)
    return (node for node, until in _set_aside(ledger, branch) if until <= now)


def old_pool(branch: Branch, settings: SessionSettings) -> tuple[int, int]:
    """The sort key at which the protected new pool starts, and the tokens before it that could be summarized."""
    protected, boundary = 0, len(branch.path) << 64
    for line in branch.pool.summarizable():
        if protected + line.size > settings.new_pool:
            break
        protected, boundary = protected + line.size, line.sort_key
    return boundary, branch.pool.tokens - protected


def tokens_to_summarize(branch: Branch, settings: SessionSettings) -> int:
    """How much the next pass that nobody asked for may read. After a pass that freed little, that is little."""
    freed = branch.last_summaries.freed if branch.last_summaries else None
    earned = MAX_PASS_TOKENS if freed is None else max(MIN_PASS_TOKENS, READ_PER_FREED * freed)
    return min(earned, MAX_PASS_TOKENS, settings.summarizer_sampling_threshold_tokens)


def _set_aside(ledger: Ledger, branch: Branch) -> list[tuple[Node, int]]:
    deferred_inputs = ledger.work.health["observer"].deferred_inputs
    nodes = (
        (ledger.nodes[name], mark.until) for name, mark in deferred_inputs.items() if mark.rounds < MAX_ROUNDS
    )
    waiting = (item for item in nodes if branch.holds(item[0]) and not branch.covered[item[0].depth])
    return sorted(waiting, key=lambda item: item[0].depth)


def pending_finish(branch: Branch, settings: SessionSettings) -> Node | None:
    """The reply that is waiting for its look at the finish."""
    return moments.unreviewed_finish(branch) if settings.finish_look and _can_look(settings) else None


def finish_to_look_at(branch: Branch, settings: SessionSettings) -> Node | None:
    """Likewise, once the observer has read it."""
    finish = pending_finish(branch, settings)
    return finish if finish and branch.covered[finish.depth] else None


def _can_look(settings: SessionSettings) -> bool:
    has_models = settings.models("observer") and settings.models("contemplator")
    return bool(has_models) and settings.observer_mode != "blocking"


def _fresh_entries_are_due(ledger: Ledger, branch: Branch, settings: SessionSettings) -> bool:
    deferred_inputs = ledger.work.health["observer"].deferred_inputs
    fresh, size = [], 0
    for node in branch.uncovered():
        if node.depth > branch.observe_through and settings.observer_mode == "blocking":
            break
        if node.id not in deferred_inputs and not node.entry.own:
            fresh.append(node)
            size += node.entry.tokens
            if node.depth <= branch.observe_through or size >= settings.observe_after_tokens:
                return True
    if not fresh or not _can_look(settings):
        return False
    if (finish := pending_finish(branch, settings)) and fresh[0].depth <= finish.depth:
        return True
    cue = moments.first_cue(fresh) if settings.wake_on_cues else None
    return cue is not None and moments.can_afford(branch, cue)


def _observer(ledger: Ledger, branch: Branch, settings: SessionSettings) -> int | None:
    if _fresh_entries_are_due(ledger, branch, settings):
        return 0
    return min((until for _, until in _set_aside(ledger, branch)), default=None)


def _summarizer(ledger: Ledger, branch: Branch, settings: SessionSettings) -> int | None:
    if branch.summary_request:
        return 0
    last = branch.last_summaries
    growth = min(settings.summarizer_retrigger_tokens, max(settings.cap // 8, 1))
    if last and not last.more and branch.observed_tokens - last.pool < growth:
        return None
    if branch.pool.tokens <= settings.old_pool or (old := old_pool(branch, settings)[1]) <= settings.old_pool:
        return None
    # Whatever it replies, it reads only a share of the conversation. A run may need a second request.
    next_run = 2 * (min(old, tokens_to_summarize(branch, settings)) + PROMPT_TOKENS)
    allowed = max(SUMMARIZER_ALLOWANCE_TOKENS, SUMMARIZER_SHARE * ledger.observed_source_tokens)
    return 0 if ledger.work.spend.get("summarizer", Spend()).input + next_run <= allowed else None


def _signal_awaits(branch: Branch, settings: SessionSettings) -> bool:
    return (
        bool(branch.opinion.unhandled_signals)
        and settings.is_on("contemplator")
        and not probes.cooldown_left(branch, settings)
    )


def _contemplator(ledger: Ledger, branch: Branch, settings: SessionSettings) -> int | None:
    opinion = branch.opinion
    if _signal_awaits(branch, settings):
        return 0
    if finish_to_look_at(branch, settings):
        return 0
    if opinion.seen == len(opinion.sequence):
        return None
    # While a backlog is being observed the leaf stands still, but the memories move on through the turns.
    turns = branch.path[-1].turns - (opinion.history[-1][0].turns if opinion.history else 0)
    caught_up = opinion.sequence[-1].anchor.turns - (
        opinion.sequence[opinion.seen - 1].anchor.turns if opinion.seen else 0
    )
    if max(turns, caught_up) < settings.contemplator_min_turns:
        return None
    new = Counter(line.memory.kind for line in opinion.sequence[opinion.seen :])
    enough = (
        new["observation"] >= settings.contemplator_min_new_observations
        or new["summary"] >= (settings.contemplator_min_new_summaries or math.inf)
        or new["review"]
    )
    return 0 if enough else None


def _reviewer(ledger: Ledger, branch: Branch, settings: SessionSettings) -> int | None:
    return 0 if probes.open_reviews(ledger, branch) else None


_WANTED: dict[Role, Callable[[Ledger, Branch, SessionSettings], int | None]] = {
    "observer": _observer,
    "summarizer": _summarizer,
    "contemplator": _contemplator,
    "reviewer": _reviewer,
}
