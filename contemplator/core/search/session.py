"""Search of one session's memories and conversation, as seen from a branch."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import islice

from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.pool import Line
from contemplator.core.ledger.tree import Node, searched_text
from contemplator.core.search import terms
from contemplator.core.search.catalogue import catalogue_of
from contemplator.core.search.index import MAX_MATCHES, Matches, bm25
from contemplator.core.search.ranking import Embedder, fuse
from contemplator.core.text.clean import clean
from contemplator_events.errors import BadInput

MAX_EMBEDDED_TEXTS = 5000  # of the latest entries or memories
# An answer often lacks the words of the question before it.
NEIGHBOUR_WEIGHTS = {-1: 0.4, 1: 0.2, -2: 0.2, 2: 0.2, -3: 0.1, 3: 0.1, -4: 0.1, 4: 0.1}


def search_memories(
    ledger: Ledger, branch: Branch, query: str, limit: int, embedder: Embedder | None = None
) -> list[Line]:
    """Consumed and superseded memories are found too. What the user retracted is not."""
    query = checked_query(query, limit)
    corpus = catalogue_of(ledger).memories(ledger, branch)

    def visible(ids: Iterable[str]) -> Iterator[Line]:
        shown = (name for name in ids if name not in ledger.retracted and name not in branch.withdrawn)
        return filter(None, map(branch.find, shown))

    matches, postings = corpus.matches(query)
    recent = list(islice(corpus.latest(None), MAX_EMBEDDED_TEXTS))[::-1] if embedder else []
    postings |= {posting.number: posting for posting in recent}
    texts = [line.memory.text for line in visible(posting.name for posting in recent)]
    similar = {recent[index].number: value for index, value in _similar(embedder, query, texts).items()}
    ranked = fuse(bm25(matches), similar)
    if ranked or terms.phrases(query) or not query:
        return list(islice(visible([query.strip("[]"), *(postings[each].name for each in ranked)]), limit))
    lines = visible(posting.name for posting in corpus.latest(None))
    return list(islice((line for line in lines if query in line.memory.text), limit))


def search_conversation(
    ledger: Ledger, branch: Branch, query: str, limit: int, embedder: Embedder | None = None
) -> list[Node]:
    query = checked_query(query, limit)
    found: Iterator[Node]
    if query and not terms.phrases(query):  # only signs, such as "->"
        found = (node for node in reversed(branch.path) if query in searched_text(node.entry))
    else:
        found = (branch.path[depth] for depth in _ranked_depths(ledger, branch, query, embedder))
    return list(islice((node for node in found if not node.entry.own and node.id not in branch.edits), limit))


def checked_query(query: str, limit: int) -> str:
    if limit < 1:
        raise BadInput(f"the limit must be 1 or more, not {limit}")
    return clean(query).strip()


def _ranked_depths(ledger: Ledger, branch: Branch, query: str, embedder: Embedder | None) -> list[int]:
    by_number, postings = catalogue_of(ledger).entries(ledger, branch).matches(query)
    matches = [
        (rarity, {postings[number].depth: strength for number, strength in strengths.items()})
        for rarity, strengths in by_number
    ]
    # Without embeddings, every hit holds a word of the query.
    eligible = range(len(branch.path)) if embedder else {posting.depth for posting in postings.values()}
    first = max(len(branch.path) - MAX_EMBEDDED_TEXTS, 0)
    texts = [searched_text(node.entry) for node in branch.path[first:]] if embedder else []
    similar = {first + index: value for index, value in _similar(embedder, query, texts).items()}
    return fuse(bm25(_with_neighbours(matches, eligible)), similar)


def _with_neighbours(matches: list[Matches], eligible: Container[int]) -> Iterator[Matches]:
    """An entry is also credited with a part of what the entries around it hold."""
    for rarity, strengths in matches:
        if len(strengths) >= MAX_MATCHES:
            yield rarity, strengths  # so common a phrase is near every entry
            continue
        spread = defaultdict(float, strengths)
        for depth, strength in strengths.items():
            for step, weight in NEIGHBOUR_WEIGHTS.items():
                if depth - step in eligible:
                    spread[depth - step] += weight * strength
        yield rarity, spread


def _similar(embedder: Embedder | None, query: str, texts: list[str]) -> dict[int, float]:
    found = embedder.similarities(query, texts) if embedder else {}
    return {index: value for index, value in found.items() if value > 0}
