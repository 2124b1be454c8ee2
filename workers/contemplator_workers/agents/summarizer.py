"""The summarizer: old memories in, fewer and shorter ones out, each citing those that it replaces."""

import re
from typing import get_args

from pydantic import AliasChoices, Field

from contemplator.core.arguments import (
    Ids,
    OptionalItems,
    Text,
    TextItem,
    Tool,
)
from contemplator.core.due import READ_PER_FREED, old_pool, tokens_to_summarize
from contemplator.core.intake import memories
from contemplator.core.ledger.pool import CITATION_TOKENS, LINE_OVERHEAD_TOKENS, Line
from contemplator.core.render.rows import CITATION
from contemplator.core.text import tokens
from contemplator.core.text.lines import one_line
from contemplator_events.types.records import MemoryRecord, Relevance
from contemplator_events.types.results import SummariesRecorded
from contemplator_workers.agents.agent import Agent, AgentInput, Refused
from contemplator_workers.agents.excerpts import Excerpt

MAX_SIZE_RATIO = 0.8
MAX_SUMMARIES = 500
MAX_FORCED_TOKENS = 20_000  # of one request, so that a slow model answers in time
REFILL_SHARE = 0.85


class Summary(TextItem):
    """One summary as the model wrote it, with its citations in its text."""

    text: Text = Field("", validation_alias=AliasChoices("content", "text", "summary"))


class Summarize(Tool):
    """Store summaries in place of the memories that they cite."""

    name = "summarize"

    summaries: OptionalItems[Summary]
    keep_verbatim: Ids = []


class Summarizer(Agent):
    """Replaces old memories with summaries, so that the pool stays near its target size."""

    role = "summarizer"

    def __init__(self, given: AgentInput) -> None:
        super().__init__(given)
        self.offer(Summarize, self.summarize)
        branch, settings = given.branch, given.settings
        self._request = branch.summary_request
        boundary, old_tokens = old_pool(branch, settings)
        old = [line for line in branch.pool.summarizable() if self._request or line.sort_key < boundary]
        # Where not all fit, what has never been summarized goes first, so summaries wear down slowly.
        old.sort(key=lambda line: (line.memory.kind == "summary", line.sort_key))
        wanted = settings.summarizer_sampling_threshold_tokens
        limit = given.share(
            3, min(wanted, MAX_FORCED_TOKENS) if self._request else tokens_to_summarize(branch, settings)
        )
        limit = min(limit, given.ledger.work.health[self.role].max_input_tokens or limit)
        excerpt = Excerpt(max_line_tokens=max(limit // 4, 50))
        excerpt.take(old, limit)

        self._offered: dict[str, Line] = {line.id: line for line in excerpt.texts}
        self._sampled = len(self._offered) < len(old)
        self._pool, self._position = branch.observed_tokens, given.ledger.position
        depths = [line.anchor.depth for line in excerpt.texts]
        if self._request and self._request.anchor:
            depths.append(given.ledger.nodes[self._request.anchor].depth)
        self._anchor = branch.path[max(depths, default=-1)].id
        self._summaries: list[MemoryRecord] = []
        self._consumed: set[str] = set()
        self._verbatim: set[str] = set()
        self.inputs, self.size = tuple(self._offered), excerpt.size
        self.done = len(self._offered) < 2

        if self._request:
            aim = "The user asked for a thorough pass: condense all that can be."
            if self._request.focus:
                aim += f" Their focus, to keep in most detail: {one_line(self._request.focus)}"
        else:
            # It goes some way under the target, or the very next observations would need another pass.
            wanted = min(old_tokens - round(settings.old_pool * REFILL_SHARE), excerpt.size * 2 // 3)
            aim = (
                f"These memories take {excerpt.size:,} tokens. Bring them down to about {excerpt.size - wanted:,}, "
                f"which is {(excerpt.size - wanted) * 3 // 5:,} words in all, and no further."
            )
        self.opening = [f"{aim}\n\nMemories:\n{excerpt.text()}"]

    def summarize(self, call: Summarize) -> str:
        if call.summaries is None:
            raise Refused("The argument `summaries` is missing. It is a list of texts, which may be empty.")
        self._verbatim.update(call.keep_verbatim)
        faults = []
        for number, candidate in enumerate(call.summaries[: MAX_SUMMARIES - len(self._summaries)], 1):
            try:
                summary = self._summary(candidate.text)
                if summary:
                    self._summaries.append(summary)
                    self._consumed.update(summary.consumes)
            except Refused as fault:
                faults.append(f"Summary {number} was rejected: {fault}.")
        if faults:
            advice = (
                "Any others were accepted. "
                "Call summarize again with only the mended ones, or with an empty list."
            )
            raise Refused(" ".join([*faults[:20], advice]))
        self.done = True
        return "Stored."

    def give_up(self, reason: str) -> None:
        if not self._summaries:
            super().give_up(reason)

    def results(self) -> list[SummariesRecorded]:
        written = (
            summary.tokens - CITATION_TOKENS * len(summary.cites) + LINE_OVERHEAD_TOKENS
            for summary in self._summaries
        )
        freed = max(sum(self._offered[name].size for name in self._consumed) - sum(written), 0)
        event = SummariesRecorded(
            anchor=self._anchor,
            summaries=tuple(self._summaries),
            request=self._request.id if self._request else "",
            pool=self._pool,
            more=self._sampled and freed * READ_PER_FREED >= self.size > 0,
            position=self._position,
            freed=freed,
        )
        return [event]

    def _summary(self, text: str) -> MemoryRecord | None:
        """None for a repeat of one that was already accepted."""
        if any(one_line(text) == accepted.text for accepted in self._summaries):
            return None
        cites = memories.citations(text)
        if unknown := [name for name in cites if name not in self._offered]:
            raise Refused(f"it cites {', '.join(unknown[:5])}, which is not among the listed memories")
        consumed = [
            self._offered[name].memory for name in cites if name not in self._consumed | self._verbatim
        ]
        if len(consumed) < 2:
            raise Refused("it must cite at least two memories that are not kept verbatim or replaced already")
        # Both sides are measured as a render shows them: with no citations, and with an id for each line.
        size = tokens.count(CITATION.sub("", text)) + LINE_OVERHEAD_TOKENS
        sizes = (tokens.count(CITATION.sub("", memory.text)) + LINE_OVERHEAD_TOKENS for memory in consumed)
        max_size = int(MAX_SIZE_RATIO * sum(sizes))
        if not re.search(r"\w", CITATION.sub("", text)):
            raise Refused("it has citations but says nothing")
        if size > max_size:
            raise Refused(f"it has {size} tokens, and may have {max_size}, 80% of what it replaces")
        return memories.record(
            "summary",
            text,
            max(self._offered[name].memory.at for name in cites),
            cites=tuple(cites),
            consumes=tuple(memory.id for memory in consumed),
            basis=memories.weakest(memory.basis for memory in consumed),
            relevance=max((memory.relevance for memory in consumed), key=get_args(Relevance).index),
        )
