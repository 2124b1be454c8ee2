"""What the contemplator is told: a bounded part of the ledger, and nothing of the conversation."""

from collections.abc import Iterator
from itertools import islice

from contemplator.core.ledger import probes
from contemplator.core.ledger.pool import Line, Tier
from contemplator.core.ledger.tree import Node
from contemplator.core.render.state import open_threads
from contemplator.core.text import cues
from contemplator.core.text.lines import plural
from contemplator_workers.agents.agent import AgentInput
from contemplator_workers.agents.excerpts import Excerpt, related

MAX_NEW_TOKENS = 8000
MAX_RULE_TOKENS = 4000
MAX_TASK_TOKENS = 900
MAX_REQUEST_TOKENS = 300
MAX_CONTEXT_TOKENS = 900
MAX_REPLY_TOKENS = 3000  # of the memories of the reply that a look at the finish follows
MAX_LINE_TOKENS = 300
MAX_EARLIER_RUNS = 3
MAX_LINES = 2000


class Briefing:
    """`rules` changes seldom, so that a provider can cache it. `news` holds the memories named in `inputs`."""

    def __init__(self, given: AgentInput, cooldown_turns: int, finish: Node | None) -> None:
        self._given, self._excerpt = given, Excerpt(MAX_LINE_TOKENS)
        branch = given.branch
        rules = self._take(branch.pool.rules(), given.share(10, MAX_RULE_TOKENS))
        project = "\n".join(f"- {rule}" for rule in given.project_rules)
        self.rules = _sections({"The project's rules": project, "The user's rules": rules})

        before = self._excerpt.size
        new = self._new_memories()
        self.inputs = tuple(line.id for line in reversed(new))
        self.size = self._excerpt.size - before
        news, answer = self._excerpt.text(new), branch.digest_line(finish) if finish else None
        threads = (f"[{thread.id}] {thread.text}" for thread in open_threads(given.ledger, branch)[0])
        self.news = _sections(
            {
                "What the user asked for": self._requests(),
                "Earlier memories (a part of them)": self._context(news, finish),
                "Your earlier runs": "\n".join(self._history()),
                "New memories": news,
                "Open threads": "\n".join(threads),
                "The agent's final reply": _whole([answer] if answer else [], MAX_TASK_TOKENS),
                "Limits": "\n".join(self._limits(cooldown_turns)),
            }
        )

    def _take(self, lines: Iterator[Line], budget: int) -> str:
        """The text of as many of the lines as fit, less those that an earlier section has."""
        known = len(self._excerpt.texts)
        self._excerpt.take(lines, budget)
        return self._excerpt.text(list(self._excerpt.texts)[known:])

    def _new_memories(self) -> list[Line]:
        """Digest lines count only around a signal that no model has observed."""
        given, branch, opinion = self._given, self._given.branch, self._given.branch.opinion
        smaller = given.ledger.work.health["contemplator"].max_input_tokens
        limit = min(given.share(6, MAX_NEW_TOKENS), smaller or MAX_NEW_TOKENS)
        known, signals = len(self._excerpt.texts), opinion.unhandled_signals
        fresh = reversed(opinion.sequence[max(opinion.seen, len(opinion.sequence) - MAX_LINES) :])
        self._excerpt.take(reversed(signals), limit // 4)
        self._excerpt.take(
            (line for line in fresh if line.id in branch.pool.lines or line.memory.kind == "review"), limit
        )
        if signals and not branch.covered[signals[-1].depth]:
            self._excerpt.take(branch.pool.newest(stop=signals[-1].depth + 1), limit // 4)
        return list(self._excerpt.texts)[known:]

    def _requests(self) -> str:
        """The latest request in the user's own words, since a mistake is often a misreading of it."""
        branch, retracted = self._given.branch, self._given.ledger.retracted
        asked = (
            node
            for node in islice(branch.path[-1].requests(), 50)
            if not cues.is_acknowledgement(node.entry.text)
        )
        cited_by = self._given.ledger.cited_by
        latest = [
            branch.digest_line(node)
            for node in islice(asked, 1)
            if retracted.isdisjoint(cited_by.get(node.id, ()))
        ]
        task = [line for line in latest if line and line not in self._excerpt.texts]
        said = islice(branch.pool.newest([Tier.USER]), MAX_LINES)
        telling = [
            line for line in said if line not in task and not cues.is_acknowledgement(line.memory.text)
        ]
        parts = [
            self._take(reversed(telling), MAX_REQUEST_TOKENS // 2),  # as it was first set
            self._take((line for line in telling if line.is_constraint), MAX_REQUEST_TOKENS),
            self._take(iter(telling), MAX_REQUEST_TOKENS),
            _whole(task, MAX_TASK_TOKENS),
        ]
        return "\n".join(filter(None, parts))

    def _context(self, news: str, finish: Node | None) -> str:
        pool, known = self._given.branch.pool, len(self._excerpt.texts)
        if finish:
            self._excerpt.take(
                pool.stored(start=finish.request.depth if finish.request else 0), MAX_REPLY_TOKENS
            )
        else:
            self._excerpt.take(pool.stored(), MAX_CONTEXT_TOKENS // 2)
            self._excerpt.take(related(pool.stored(), news), MAX_CONTEXT_TOKENS // 2)
        return self._excerpt.text(list(self._excerpt.texts)[known:])

    def _history(self) -> Iterator[str]:
        ledger, branch, opinion = self._given.ledger, self._given.branch, self._given.branch.opinion
        noted = (run for _, run in reversed(opinion.history[-100:]) if run.note and run.outcome != "stopped")
        for run in reversed(list(islice(noted, MAX_EARLIER_RUNS))):
            yield f"- {run.outcome}: {run.note}"
        for request in list(opinion.reviews.values())[-2:]:
            if not (outcome := ledger.reviewed.get(request.id)):
                yield f"The review of {request.concern[:100]!r} is still to come."
            elif not outcome.proposal:
                yield f"The review of {request.concern[:100]!r} ended with no proposal: {outcome.reason[:200]}"
        if opinion.last_question and opinion.last_question[1].id not in opinion.delivered:
            state = probes.state_of(ledger, branch, opinion.last_question[1])
            yield f"Your last probe has not reached the agent ({state})."
        if unjudged := probes.unjudged(branch):
            arrival, probe = unjudged
            following = list(branch.pool.stored(start=arrival.depth + 1, stop=arrival.depth + 200))[::-1][:6]
            yield f"This probe reached the agent, and awaits your verdict: {probe.text}"
            yield f"What followed: {', '.join(line.id for line in following) or 'nothing worth recording'}."
            yield self._take(iter(following), MAX_REQUEST_TOKENS * 2)

    def _limits(self, cooldown_turns: int) -> Iterator[str]:
        if cooldown_turns:
            yield f"No probe can be sent for {plural(cooldown_turns, 'more turn')}."
        if distrusted := probes.distrusted(self._given.branch, self._given.settings):
            yield f"These kinds of probe were mistaken lately, and are held back: {', '.join(sorted(distrusted))}."


def _whole(lines: list[Line], max_tokens: int) -> str:
    excerpt = Excerpt(max_tokens)
    excerpt.take(lines, 2 * max_tokens)
    return excerpt.text()


def _sections(sections: dict[str, str]) -> str:
    return "\n\n".join(f"{title}:\n{body.strip()}" for title, body in sections.items() if body)
