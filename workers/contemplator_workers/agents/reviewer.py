"""The reviewer: one request in; one proposal, or an honest "no proposal", out."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import re2

from contemplator.core.intake import memories
from contemplator.core.ledger import probes
from contemplator.core.ledger.pool import Tier
from contemplator.core.ledger.tree import whole_text
from contemplator.core.render.recall import bare_id, passage
from contemplator.core.search import hits as lookups
from contemplator.core.text import tokens
from contemplator.core.text.lines import clip, one_line, shorten
from contemplator.core.text.patterns import compile_pattern
from contemplator_events.ids import fingerprint
from contemplator_events.types.opinion import ProbeRaised, ReviewConcluded
from contemplator_events.types.records import Event, Usage
from contemplator_workers.agents.agent import AgentInput, Refused
from contemplator_workers.agents.excerpts import Excerpt
from contemplator_workers.agents.reading import ReadingAgent, SearchMemories, checked_citations
from contemplator_workers.agents.reviewer_tools import (
    NoProposal,
    ReadChatHistory,
    RecallWithLinks,
    SearchChatHistory,
    SoftwareProposal,
    WorkflowProposal,
)
from contemplator_workers.models import replies

MAX_FIELD_CHARACTERS = 1900  # so that all of a proposal fits one memory
MAX_REPLY_TOKENS = 8000
MIN_REPLY_TOKENS = 100


class Reviewer(ReadingAgent):
    """Investigates the oldest open request for a review. It resumes where an earlier attempt stopped."""

    role = "reviewer"
    corrections = 4
    investigates = True

    def __init__(self, given: AgentInput) -> None:
        ledger, branch = given.ledger, given.branch
        self._request = request = probes.open_reviews(ledger, branch)[0]
        super().__init__(given, max_read_tokens=40_000, scope=request.scope)
        self.offer(SearchMemories, self.search_memories)
        self.offer(RecallWithLinks, self.recall)
        self.offer(SearchChatHistory, self.search_chat_history)
        self.offer(ReadChatHistory, self.read_chat_history)
        if request.scope == "workflow":
            self.offer(WorkflowProposal, self.submit_proposal)
        else:
            self.offer(SoftwareProposal, self.submit_proposal)
        self.offer(NoProposal, self.conclude_without_proposal)
        self.inputs = (request.id,)
        self._now = given.now
        self.output_budget = given.settings.reviewer_output_budget_tokens
        self.max_output = min(self.max_output, MAX_REPLY_TOKENS, self.output_budget)
        self._events: list[Event] = []
        self._resume(given)

        excerpt = Excerpt()
        excerpt.take(filter(None, map(ledger.line, request.cites)), given.share(10, 3000))
        cited = list(excerpt.texts)
        excerpt.take(
            (line for line in branch.pool.newest([Tier.USER]) if line.is_constraint), given.share(16, 1500)
        )
        sections = {
            "Concern": request.concern,
            "Grounds": request.grounds,
            "Focus": request.focus,
            "Constraints": request.constraints,
            "The cited memories": excerpt.text(cited),
            "The user's rules": excerpt.text(list(excerpt.texts)[len(cited) :]),
            "Turns": f"You have {given.settings.agent_max_turns}, the last of them for the outcome.",
        }
        self.opening = ["\n\n".join(f"{title}:\n{body}" for title, body in sections.items() if body)]

    def search_chat_history(self, call: SearchChatHistory) -> str:
        try:
            pattern = compile_pattern(call.pattern[:2000], call.case_sensitive)
        except re2.error as error:
            return f"That is not an RE2 pattern (there are no look-arounds or back-references): {error}"
        with self.looking() as (_, branch):
            path = list(branch.path)

        def hits() -> Iterator[str]:
            for node in reversed(path):
                if not node.entry.own and (match := pattern.search(whole_text(node.entry))):
                    yield lookups.passage_hit(passage(node), match.group()[:200], 300)

        return self.answer("\n".join(islice(hits(), lookups.result_limit(call.limit))))

    def read_chat_history(self, call: ReadChatHistory) -> str:
        before, after = call.context_before, call.context_after
        with self.looking() as (ledger, branch):
            node = ledger.nodes.get(bare_id(call.entry_id))
            if not node or not branch.holds(node):
                return "There is no such entry on this branch."
            nodes = branch.path[max(node.depth - before, 0) : node.depth + after + 1]
        shown = (
            passage(near).format(4000 if near is node else 4000 // len(nodes))
            for near in nodes
            if not near.entry.own
        )
        return self.answer("\n\n".join(shown))

    def submit_proposal(self, call: WorkflowProposal | SoftwareProposal) -> str:
        parts = {name: one_line(text) for name, text in call}
        if missing := [name for name, text in parts.items() if not text]:
            raise Refused(f"The proposal lacks: {', '.join(missing)}.")
        if any("```" in text for text in parts.values()):
            raise Refused("A proposal is conceptual. Leave out the code.")
        with self.looking() as (ledger, branch):
            cites = checked_citations(ledger, branch, " ".join(parts.values())) or self._request.cites
            standing = tuple(name for name in cites if probes.stands(ledger, branch, name))
            at = branch.path[-1].entry.at
        title, scope = shorten(parts.pop("title"), 150).rstrip("."), self._request.scope
        body = (
            f"{name.replace('_', ' ').capitalize()}: {clip(text, MAX_FIELD_CHARACTERS)}"
            for name, text in parts.items()
        )
        proposal = memories.record("review", f"{title} ({scope} proposal). {' '.join(body)}", at, cites=cites)
        notice = ProbeRaised(
            anchor=self.deepest,
            id=fingerprint("notice", proposal.id),
            at=self._now,
            kind="review",
            text=f"A background {scope} review proposes: {title} [{proposal.id}]\n"
            f"{shorten(parts['summary'], 800)}\n"
            f"This is advice only. If it bears on your work, recall {proposal.id} for the whole proposal.",
            cites=(proposal.id, *standing),
        )
        return self._end([notice], proposal=proposal)

    def conclude_without_proposal(self, call: NoProposal) -> str:
        labelled = {
            "": call.reason,
            "Reviewed: ": call.evidence_reviewed,
            "Reconsider if: ": call.reconsider_if,
        }
        parts = (label + shorten(text, 1000) for label, text in labelled.items() if text)
        return self._end([], reason=" ".join(parts) or "The reviewer gave no reason.")

    def charge(self, usage: Usage) -> None:
        self.output_budget -= usage.output
        self.max_output = min(self.max_output, self.output_budget)
        if self.output_budget < MIN_REPLY_TOKENS:
            self.exhausted = "its output budget was spent"

    def give_up(self, reason: str) -> None:
        self._end([], reason=f"The review was stopped before it reached a conclusion: {reason}", stopped=True)

    def results(self) -> list[Event]:
        return self._events

    def _end(self, notices: list[Event], **outcome: Any) -> str:
        if self.done:
            raise Refused("The review already has its outcome.")
        concluded = ReviewConcluded(anchor=self.deepest, request=self._request.id, at=self._now, **outcome)
        self._events, self.done = [concluded, *notices], True
        return "Recorded."

    def _resume(self, given: AgentInput) -> None:
        """Take up the transcript and the spend of earlier attempts at this review.

        The log has no signed reasoning, so the model is told of these calls as text: see `Transcript`.
        """
        runs = (run for run in given.ledger.work.runs.values() if run.started.inputs == self.inputs)
        for call in (call for run in runs for call in run.calls):
            self.history += call.started.added
            self.read_tokens_left -= sum(tokens.count(message.text) for message in call.started.added)
            if call.finished and call.finished.reply and not call.finished.error:
                self.history.append(replies.for_history(call.finished.reply))
            self.charge(call.usage)
