"""The tools that a host gives its agent: their schemas, and their bounded answers.

`python -m contemplator.engine.tools` prints the schemas. `make schema` writes them to pi/src/tools.json,
since Pi must know them before a bridge has started.
"""

import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field

from contemplator.core.arguments import Count, Text, Tool
from contemplator.core.project import lookup
from contemplator.core.render.recall import Memory, Passage
from contemplator.core.search import hits
from contemplator.core.search.terms import excerpt
from contemplator.engine import curating
from contemplator.engine.live import LiveSession
from contemplator.engine.prompts import recalls_project
from contemplator.engine.session import SessionStream
from contemplator_events.errors import BadInput, NotFound

RECALL_CHARACTERS = 16_000

Hit = TypeVar("Hit", Memory, Passage)
Scope = Annotated[
    Literal["session", "project"], BeforeValidator(lambda value: value if value == "project" else "session")
]


class Lookup(Tool):
    """A tool that we answer. The host itself answers the others."""

    @abstractmethod
    def answer(self, live: LiveSession) -> str:
        """The text for the agent."""


class RecallTool(Lookup):
    """Read a memory with its exact sources and its links, or an entry of the conversation, by id.
    Use it before you rely on a remembered detail.
    """

    name = "recall"
    id: Text = Field(description="An id from memory or from a search.")
    offset: Count = Field(None, description="Read a long result in pages, from this character on.")

    def answer(self, live: LiveSession) -> str:
        try:
            found = live.recall(self.id)
        except NotFound as error:
            return f"Not found: {error}. Use {live.settings().tool_name('search_memories')} to find an id."
        whole = str(found)
        if self.offset is not None:
            end = self.offset + RECALL_CHARACTERS
            more = f"\n\n(The next page is at offset {end}, of {len(whole)}.)" if end < len(whole) else ""
            return whole[self.offset : end] + more
        if len(whole) <= RECALL_CHARACTERS:
            return whole
        return f"{found.format(RECALL_CHARACTERS)}\n\n(Shortened. To read all of it in pages, add offset: 0.)"


class Search(Lookup):
    query: Text = Field(description="Keywords, identifiers or paths.")
    limit: Count = Field(None, description="How many results: 8 by default, 20 at most.")


class ScopedSearch(Search):
    scope: Scope = Field("session", description='"project" takes in its past sessions too.')

    def spans_project(self, live: LiveSession) -> bool:
        return self.scope == "project" and recalls_project(live)

    def sessions(self, live: LiveSession) -> Iterator[SessionStream]:
        yield live.session
        yield from live.past_sessions() if self.spans_project(live) else ()


class SearchMemories(ScopedSearch):
    """Search the memories of this session, including those that were condensed away."""

    name = "search_memories"

    def answer(self, live: LiveSession) -> str:
        query, limit = self.query, hits.result_limit(self.limit)
        found: list[Sequence[Memory]] = (
            [live.project.search(query, limit)] if self.spans_project(live) else []
        )
        found += [session.search(query, limit) for session in self.sessions(live)]
        return "\n".join(hits.memory_hit(hit, query) for hit in _best(found, query, limit))


class MemorySearch(Search):
    """Search the lasting notes of this project: preferences, lessons and decisions."""

    name = "memory_search"

    def answer(self, live: LiveSession) -> str:
        found = (
            live.project.search(self.query, hits.result_limit(self.limit)) if recalls_project(live) else []
        )
        return "\n".join(hits.memory_hit(hit, self.query) for hit in found)


class ConversationSearch(ScopedSearch):
    """Search the whole conversation and its tool output, including what was compacted."""

    name = "conversation_search"

    def answer(self, live: LiveSession) -> str:
        query, limit = self.query, hits.result_limit(self.limit)
        found = [session.search_conversation(query, limit) for session in self.sessions(live)]
        return "\n".join(hits.passage_hit(hit, query) for hit in _best(found, query, limit))


class Remember(Lookup):
    """Store a lasting note about this project, for later sessions: a lesson, a decision or a fact that was hard
    to find. It is kept as your word, not the user's.
    """

    name = "remember"
    text: Text = Field(description="One or two sentences that make sense on their own.")

    def answer(self, live: LiveSession) -> str:
        return f"Stored as your note [{curating.remember(live.project, self.text, by_agent=True).id}]."


class CompactContext(Tool):
    """Replace your context with its memory, then carry on. Use it between tasks, when the context is full of
    detail that you no longer need.
    """

    name = "compact_context"
    short_continuation_prompt: Text = Field(description="A sentence or two that tell you what to do next.")


LOOKUPS: dict[str, type[Lookup]] = {
    tool.name: tool for tool in (RecallTool, SearchMemories, MemorySearch, ConversationSearch)
}
WITH_REMEMBER = LOOKUPS | {Remember.name: Remember}


def definitions() -> list[dict[str, Any]]:
    """Each tool's name, description and JSON Schema."""
    return [*(tool.definition() for tool in LOOKUPS.values()), CompactContext.definition()]


def answer(
    live: LiveSession, name: str, arguments: dict[str, Any], offered: Mapping[str, type[Lookup]] = LOOKUPS
) -> str:
    if name not in offered:
        raise BadInput(f"there is no tool {name[:60]!r}")
    return offered[name].model_validate(arguments).answer(live) or hits.NOTHING


def _best(found: Sequence[Sequence[Hit]], query: str, limit: int) -> list[Hit]:
    """Scores from different indexes cannot be compared, so the hits are ranked again together."""
    if len(found) == 1:
        return list(found[0])
    merged: list[Hit] = list({hit.id: hit for part in found for hit in part}.values())
    ranked: list[int] = lookup.rank([excerpt(hit.text, query, 2000) for hit in merged], query, None)
    order: list[int] = list(dict.fromkeys([*ranked, *range(len(merged))]))
    return [merged[number] for number in order[:limit]]


if __name__ == "__main__":
    print(json.dumps(definitions(), indent=2))
