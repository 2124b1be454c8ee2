"""What the contemplator is told: a bounded part of the ledger, and nothing of the conversation."""

from collections.abc import Iterator
from itertools import islice

from contemplator.core.ledger import probes
from contemplator.core.ledger.pool import Line, Tier
from contemplator.core.render.state import open_threads
from contemplator.core.text.lines import plural
from contemplator.core.text.times import stamp
from contemplator_workers.agents.agent import AgentInput
from contemplator_workers.agents.excerpts import Excerpt, related

MAX_NEW_TOKENS = 8000
MAX_RULE_TOKENS = 4000
MAX_REQUEST_TOKENS = 400
MAX_CONTEXT_TOKENS = 500
MAX_FOLLOWING_TOKENS = 300
MAX_EARLIER_RUNS = 4
MAX_FOLLOWING_LINES = 6
MAX_LINES = 2000
MAX_ACTIVE_GAP_MS = 300_000  # a gap between two entries counts this long at most, as active time


def briefing(given: AgentInput, cooldown_turns: int) -> tuple[str, tuple[str, ...], int]:
    """The text, the ids of the new memories in it, and their tokens."""
    ledger, branch, opinion = given.ledger, given.branch, given.branch.opinion
    limit = min(
        given.share(6, MAX_NEW_TOKENS), ledger.work.health["contemplator"].max_input_tokens or MAX_NEW_TOKENS
    )
    excerpt = Excerpt()

    # Digest lines count as memory only where they stand in for good, or around a signal.
    horizon = opinion.unhandled_signals[-1].depth if opinion.unhandled_signals else -1
    fresh = reversed(opinion.sequence[max(opinion.seen, len(opinion.sequence) - MAX_LINES) :])
    excerpt.take(reversed(opinion.unhandled_signals), limit // 4)
    excerpt.take(
        (line for line in fresh if line.id in branch.pool.lines or line.memory.kind == "review"), limit
    )
    if opinion.unhandled_signals and not branch.covered[horizon]:
        excerpt.take(branch.pool.newest(stop=horizon + 1), limit // 4)
    new, size = list(excerpt.texts), excerpt.size

    user_lines = list(islice(branch.pool.newest([Tier.USER]), MAX_LINES))
    excerpt.take(
        (line for line in user_lines if line.is_constraint and not line.is_digest),
        given.share(10, MAX_RULE_TOKENS),
    )
    excerpt.take(reversed(user_lines), MAX_REQUEST_TOKENS // 2)  # the task, as it was first set
    excerpt.take(user_lines, MAX_REQUEST_TOKENS)
    from_user = list(excerpt.texts)[len(new) :]

    history = list(_history(given, excerpt))
    excerpt.take(related(branch.pool.stored(), excerpt.text(new)), MAX_CONTEXT_TOKENS * 3 // 5)
    excerpt.take(branch.pool.stored(), MAX_CONTEXT_TOKENS * 2 // 5)
    sections = {
        "The user's rules and requests": excerpt.text(from_user),
        "Earlier memories (a part of them)": excerpt.text(list(excerpt.texts)[len(new) + len(from_user) :]),
        "Your earlier runs": "\n".join(history),
        "New memories": excerpt.text(new),
        "Open threads": "\n".join(
            f"[{thread.id}] {thread.text}" for thread in open_threads(ledger, branch)[0]
        ),
        "Activity since your last run (context, not proof)": _activity(given),
        "Cooldown": f"No probe can be sent for {plural(cooldown_turns, 'more turn')}."
        if cooldown_turns
        else "",
    }
    text = "\n\n".join(f"{title}:\n{body}" for title, body in sections.items() if body)
    return text, tuple(line.id for line in reversed(new)), size


def _history(given: AgentInput, excerpt: Excerpt) -> Iterator[str]:
    ledger, branch, opinion = given.ledger, given.branch, given.branch.opinion
    noted = (run for _, run in reversed(opinion.history[-100:]) if run.note and run.outcome != "stopped")
    for run in reversed(list(islice(noted, MAX_EARLIER_RUNS))):
        yield f"- {run.outcome}: {run.note}"
    for request in list(opinion.reviews.values())[-2:]:
        if not (outcome := ledger.reviewed.get(request.id)):
            yield f"The review of {request.concern[:100]!r} is still to come."
        elif not outcome.proposal:
            yield f"The review of {request.concern[:100]!r} ended with no proposal: {outcome.reason[:200]}"
    if opinion.last_question:
        probe = opinion.last_question[1]
        if not (arrival := opinion.delivered.get(probe.id)):
            yield f"Your last probe has not reached the agent ({probes.state_of(ledger, branch, probe)})."
            return
        following = _first_after(given, arrival.depth)
        excerpt.take(following, MAX_FOLLOWING_TOKENS)
        ids = (
            ", ".join(line.id for line in following if line in excerpt.texts)
            or "nothing that is recorded yet"
        )
        yield f"Your last probe reached the agent at {stamp(arrival.entry.at)[11:]}. What followed: {ids}."


def _first_after(given: AgentInput, depth: int) -> list[Line]:
    """The first memories after a depth, oldest first."""
    newest_first = list(given.branch.pool.stored(start=depth + 1, stop=depth + 200))
    return list(reversed(newest_first[-MAX_FOLLOWING_LINES:]))


def _activity(given: AgentInput) -> str:
    history = given.branch.opinion.history
    nodes = given.branch.path[history[-1][0].depth + 1 if history else 0 :]
    replies = [node.entry for node in nodes if node.entry.role == "assistant"]
    gaps = (
        node.entry.at - node.parent.entry.at for node in nodes if node.parent and node.entry.role != "user"
    )
    minutes = sum(min(max(gap, 0), MAX_ACTIVE_GAP_MS) for gap in gaps) // 60_000
    return (
        f"{plural(len(replies), 'turn')}, {plural(sum(len(entry.calls) for entry in replies), 'tool call')}, "
        f"{plural(sum(entry.tokens for entry in replies), 'output token')}, {plural(minutes, 'active minute')}."
    )
