"""An agent that can look things up in memory, and whose citations are checked against the branch."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from contemplator.core.arguments import (
    Count,
    Text,
    Tool,
)
from contemplator.core.intake import memories
from contemplator.core.ledger import probes
from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.render.recall import describe, evidence, recall
from contemplator.core.search import hits as lookups
from contemplator.core.search.session import search_memories
from contemplator.core.text import tokens
from contemplator.core.text.lines import clip_tokens
from contemplator_events.errors import NotFound
from contemplator_events.ids import MEMORY_ID
from contemplator_workers.agents.agent import Agent, AgentInput, Refused

MAX_EVIDENCE_ENTRIES = 300
_BRACKETED_ID = re.compile(r"\[([0-9a-f]{8,40})\]", re.IGNORECASE)


class SearchMemories(Tool):
    """Search all memories by keywords."""

    name = "search_memories"

    query: Text
    limit: Count = None


class Recall(Tool):
    """Read a memory with its sources."""

    name = "recall"

    id: Text


class ReadingAgent(Agent):
    """An agent with handlers that search and recall memories, within a budget of tokens."""

    def __init__(self, given: AgentInput, max_read_tokens: int, **switches: bool | str) -> None:
        """`max_read_tokens` is the tokens that all its look-ups together may return."""
        super().__init__(given, **switches)
        self.leaf = self.deepest = given.branch.path[-1].id
        """`deepest` is the last entry that a look-up could have seen."""
        self.read_tokens_left = given.share(3, max_read_tokens)
        self._max_answer_tokens = given.share(16, 3000)
        self._read = given.read

    def search_memories(self, call: SearchMemories) -> str:
        query, limit = call.query, lookups.result_limit(call.limit)
        with self.looking() as (ledger, branch):
            hits = [describe(ledger, branch, line) for line in search_memories(ledger, branch, query, limit)]
        return self.answer("\n".join(lookups.memory_hit(hit, query) for hit in hits))

    def recall(self, call: Recall) -> str:
        with self.looking() as (ledger, branch):
            try:
                found = recall(ledger, branch, call.id)
            except NotFound:
                return "There is no such memory."
            if not all(branch.holds(ledger.nodes[source.id]) for source in found.sources):
                return "There is no such memory on this branch."
        return self.answer(found.format(3 * self._max_answer_tokens))

    @contextmanager
    def looking(self) -> Iterator[tuple[Ledger, Branch]]:
        """The job's own branch as it is now. It may have grown, or the user may have left it."""
        with self._read() as ledger:
            branch = ledger.through(ledger.node(self.deepest))
            self.deepest = branch.path[-1].id
            yield ledger, branch

    def answer(self, text: str) -> str:
        if self.read_tokens_left < 100:
            raise Refused("You have read all that there is room for. End with an outcome now.")
        text = clip_tokens(text or lookups.NOTHING, min(self._max_answer_tokens, self.read_tokens_left))
        self.read_tokens_left -= tokens.count(text)
        return text


def checked_citations(ledger: Ledger, branch: Branch, text: str) -> tuple[str, ...]:
    """The memories that a text cites. It is refused if one is not on the branch."""

    def on_branch(name: str) -> bool:
        line = branch.find(name) or ledger.line(name)
        can_be_unlisted = line and (line.is_digest or line.memory.kind == "thread")
        return bool(branch.find(name) or (line and can_be_unlisted and branch.holds(line.anchor)))

    cited = memories.citations(text)
    others = (name.lower() for name in _BRACKETED_ID.findall(text))
    entries = {name for name in others if name not in cited}
    unknown = [name for name in cited if not on_branch(name)]
    unknown += [
        name for name in sorted(entries) if name not in ledger.nodes or not branch.holds(ledger.nodes[name])
    ]
    if unknown:
        raise Refused(
            f"There is no memory {', '.join(unknown[:5])} on this branch. Cite only ids that you were shown."
        )
    unbracketed = [name for name in re.findall(rf"\b{MEMORY_ID}\b", text) if on_branch(name)]
    return tuple(dict.fromkeys(cited + unbracketed))


def standing_citations(ledger: Ledger, branch: Branch, text: str) -> tuple[str, ...]:
    """Like `checked_citations`, but the text must rest on a memory, and on no superseded or retracted one."""
    cites = checked_citations(ledger, branch, text)
    if not cites:
        raise Refused("Cite the memories that show this, by their ids in square brackets.")
    if withdrawn := [name for name in cites if not probes.stands(ledger, branch, name)]:
        raise Refused(f"Memory {withdrawn[0]} has been superseded or retracted, so nothing can rest on it.")
    return cites


def entries_behind(ledger: Ledger, cites: tuple[str, ...]) -> tuple[str, ...]:
    nodes = {node for line in map(ledger.line, cites) if line for node in evidence(ledger, line)}
    return tuple(node.id for node in sorted(nodes, key=lambda node: node.position)[-MAX_EVIDENCE_ENTRIES:])
