"""The earlier memory that the observer is given, laid out so that a provider can cache most of it.

First come the user's rules. Then come the latest memories in the order in which they were stored, in blocks
that later passes repeat byte for byte. All that changes from pass to pass comes after those.
"""

from collections.abc import Iterable, Iterator

from contemplator.core.ledger.pool import Line, Tier
from contemplator.core.render.rows import show
from contemplator.core.render.state import open_threads
from contemplator.core.text.lines import clip_tokens
from contemplator_events.types.records import MemoryRecord
from contemplator_workers.agents.agent import AgentInput
from contemplator_workers.agents.excerpts import Excerpt, related

BLOCK_LINES = 16
MAX_LINE_TOKENS = 400
MAX_RULE_TOKENS = 12_000
MAX_BLOCKS_BACK = 64


class Earlier:
    """Only what is anchored at or before the chunk's `last` depth, since the result will be anchored there."""

    def __init__(self, given: AgentInput, first: int, last: int, sources: str, budget: int) -> None:
        branch = given.branch
        self._pool, self._first, self._last = branch.pool, first, last
        excerpt = Excerpt(MAX_LINE_TOKENS)
        excerpt.take(self._visible(branch.pool.rules()), given.share(5, MAX_RULE_TOKENS))
        excerpt.take(self._visible(branch.pool.worded_as_rules()), budget // 8)
        self.stable = [f"The user's rules:\n{excerpt.text() or '(none)'}"]
        """Texts that the next pass is likely to start with too."""

        rules = set(excerpt.texts)
        *full, tail = self._blocks(branch.opinion.sequence, budget * 3 // 4)
        self.stable += [f"Earlier memory:\n{_text(block)}" for block in full if block]
        listed = {*rules, *tail, *(line for block in full for line in block)}

        more = Excerpt(MAX_LINE_TOKENS // 2)
        for lines, share in (
            (branch.pool.newest(stop=first), 16),
            (branch.pool.newest([Tier.USER], stop=first), 16),
            (related(branch.pool.newest(stop=first), sources), 8),
        ):
            more.take((line for line in self._visible(lines) if line not in listed), budget // share)
        self.memories: dict[str, MemoryRecord] = {line.id: line.memory for line in (*listed, *more.texts)}
        self.threads: dict[str, MemoryRecord] = {}
        if branch.threads and branch.threads.depth <= last:
            self.threads = {thread.id: thread for thread in open_threads(given.ledger, branch)[0]}
        threads = "\n".join(f"[{thread.id}] {thread.text}" for thread in self.threads.values())
        sections = {"Earlier memory": _text(tail), "Other memory that may bear on this": more.text()}
        parts = [f"{title}:\n{body}" for title, body in sections.items() if body]
        self.changing = "\n\n".join([*parts, f"Open threads:\n{threads or '(none)'}"])

    def _visible(self, lines: Iterable[Line]) -> Iterator[Line]:
        active = self._pool.lines
        return (
            line
            for line in lines
            if line.depth < self._first and line.anchor.depth <= self._last and line.id in active
        )

    def _blocks(self, sequence: list[Line], budget: int) -> list[list[Line]]:
        """The latest blocks that fit, the last one unfinished. The first moves on two at a time, for the cache."""
        blocks: list[list[Line]] = []
        newest = len(sequence) // BLOCK_LINES
        for number in range(newest, max(newest - MAX_BLOCKS_BACK, -1), -1):
            lines = self._visible(sequence[number * BLOCK_LINES : (number + 1) * BLOCK_LINES])
            block = [line for line in lines if not line.is_rule]
            if (budget := budget - sum(min(line.size, MAX_LINE_TOKENS) for line in block)) < 0:
                return (blocks[1:] if number % 2 == 0 and len(blocks) > 2 else blocks) or [[]]
            blocks.insert(0, block)
        return blocks


def _text(lines: list[Line]) -> str:
    return "\n".join(clip_tokens(show(line.memory, line.label), MAX_LINE_TOKENS) for line in lines)
