"""A ledger's two search indexes, and how far they have read it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.pool import INDEX_BITS, Line
from contemplator.core.ledger.tree import searched_text
from contemplator.core.search import dates
from contemplator.core.search.index import Corpus, Posting, Postings


@dataclass
class Progress:
    """How many entries are indexed. Each branch knows how many of its lines are."""

    entries: int = 0


class Catalogue:
    """New texts go to the first index of each list. Any others hold what was indexed before."""

    def __init__(self, progress: Progress, entries: list[Postings], memories: list[Postings]) -> None:
        self.progress = progress
        self._entries, self._memories = entries, memories

    def entries(self, ledger: Ledger, branch: Branch) -> Corpus:
        """The entries on a branch, numbered by their log position."""
        new = list(islice(reversed(ledger.nodes.values()), len(ledger.nodes) - self.progress.entries))
        self._entries[0].add(
            (node.position, node.depth, "", f"{searched_text(node.entry)}\n{dates.words_of(node.entry.at)}")
            for node in reversed(new)
            if not node.entry.own
        )
        self.progress.entries += len(new)
        size = len(branch.path)
        return Corpus(self._entries, lambda posting: branch.holds_position(posting.number), size, size)

    def memories(self, ledger: Ledger, branch: Branch) -> Corpus:
        """The stored memories and the active digest lines of a branch, less what was taken back."""
        self._memories[0].add(self._unindexed(ledger, branch, branch.arrivals[branch.indexed_arrivals :]))
        branch.indexed_arrivals = len(branch.arrivals)
        verdicts: dict[str, bool] = {}

        def is_visible(posting: Posting) -> bool:
            if (name := posting.name) not in verdicts:
                is_hidden = name in ledger.retracted or name in branch.withdrawn
                verdicts[name] = not is_hidden and (name in branch.memories or name in branch.pool.lines)
            return verdicts[name]

        size = len(branch.memories) + branch.pool.count_digests()
        return Corpus(self._memories, is_visible, size, len(branch.path))

    def _unindexed(
        self, ledger: Ledger, branch: Branch, lines: Iterable[Line]
    ) -> Iterator[tuple[int, int, str, str]]:
        for line in lines:
            if not line.is_digest or line.id in branch.pool.lines:
                first = ledger.line(line.id) or line  # an id that was stored twice has one number
                number = first.position << INDEX_BITS | first.sort_key & (1 << INDEX_BITS) - 1
                if not any(index.has(number) for index in self._memories):
                    memory = first.memory
                    yield number, first.depth, first.id, f"{memory.text}\n{dates.words_of(memory.at)}"


def catalogue_of(ledger: Ledger) -> Catalogue:
    """Unless one was assigned, it is in memory and starts empty."""
    if "catalogue" not in ledger.cache:
        assign(ledger, Catalogue(Progress(), [Postings.in_memory()], [Postings.in_memory()]))
    found: Catalogue = ledger.cache["catalogue"]
    return found


def assign(ledger: Ledger, catalogue: Catalogue) -> None:
    ledger.cache["catalogue"] = catalogue
