"""Search of one session's memories and conversation, as seen from a branch."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import islice
from weakref import WeakKeyDictionary

from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.pool import Line
from contemplator.core.ledger.tree import Node, searched_text
from contemplator.core.search import terms
from contemplator.core.search.index import MAX_MATCHES, Index, Matches, bm25
from contemplator.core.search.ranking import Embedder, fuse
from contemplator.core.text.clean import clean
from contemplator.core.text.times import to_datetime
from contemplator_events.errors import BadInput

MAX_EMBEDDED_TEXTS = 5000  # of the latest entries or memories
# An answer often lacks the words of the question before it.
NEIGHBOUR_WEIGHTS = {-1: 0.4, 1: 0.2, -2: 0.2, 2: 0.2, -3: 0.1, 3: 0.1, -4: 0.1, 4: 0.1}
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905


class _Indexes:
    def __init__(self) -> None:
        self.memories, self.entries = Index(), Index()
        self.memory_ids: list[str] = []
        self.nodes: list[Node] = []
        self.known: set[str] = set()
        self.branch_read: tuple[Branch, int] | None = None


_indexes: WeakKeyDictionary[Ledger, _Indexes] = WeakKeyDictionary()


def search_memories(
    ledger: Ledger, branch: Branch, query: str, limit: int, embedder: Embedder | None = None
) -> list[Line]:
    """Consumed and superseded memories are found too. What the user retracted is not."""
    query = checked_query(query, limit)
    indexes = _indexes_of(ledger)
    _index_memories(indexes, branch)

    def visible(ids: Iterable[str]) -> list[Line]:
        hidden = ledger.retracted | branch.withdrawn
        return list(islice(filter(None, (branch.find(name) for name in ids if name not in hidden)), limit))

    first = max(len(indexes.memory_ids) - MAX_EMBEDDED_TEXTS, 0)
    texts = (
        [line.memory.text for line in map(ledger.line, indexes.memory_ids[first:]) if line]
        if embedder
        else []
    )
    ranked = fuse(indexes.memories.scores(query), _similar(embedder, query, texts, first))
    if ranked or terms.phrases(query) or not query:
        return visible([query.strip("[]"), *(indexes.memory_ids[number] for number in ranked)])
    lines = map(branch.find, reversed(indexes.memory_ids))
    return visible(line.id for line in lines if line and query in line.memory.text)


def search_conversation(
    ledger: Ledger, branch: Branch, query: str, limit: int, embedder: Embedder | None = None
) -> list[Node]:
    query = checked_query(query, limit)
    if query and not terms.phrases(query):  # only signs, such as "->"
        return list(
            islice(
                (
                    node
                    for node in reversed(branch.path)
                    if query in searched_text(node.entry) and node.id not in branch.edits
                ),
                limit,
            )
        )
    indexes = _indexes_of(ledger)
    new = list(islice(reversed(ledger.nodes.values()), len(ledger.nodes) - len(indexes.nodes)))[::-1]
    indexes.entries.add(
        "" if node.entry.own else _dated(searched_text(node.entry), node.entry.at) for node in new
    )
    indexes.nodes += new
    nodes = indexes.nodes
    matches = [
        (
            rarity,
            {
                nodes[number].depth: strength
                for number, strength in strengths.items()
                if branch.holds(nodes[number])
            },
        )
        for rarity, strengths in indexes.entries.matches(query)
    ]
    # Without embeddings, every hit holds a word of the query.
    eligible = (
        range(len(branch.path)) if embedder else {depth for _, strengths in matches for depth in strengths}
    )
    keywords = bm25(_with_neighbours(matches, eligible))
    first = max(len(branch.path) - MAX_EMBEDDED_TEXTS, 0)
    texts = [searched_text(node.entry) for node in branch.path[first:]] if embedder else []
    ranked = fuse(keywords, _similar(embedder, query, texts, first))
    found = (branch.path[depth] for depth in ranked)
    return list(islice((node for node in found if not node.entry.own and node.id not in branch.edits), limit))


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


def _similar(embedder: Embedder | None, query: str, texts: list[str], first: int) -> dict[int, float]:
    found = embedder.similarities(query, texts) if embedder else {}
    return {first + number: value for number, value in found.items() if value > 0}


def _indexes_of(ledger: Ledger) -> _Indexes:
    return _indexes.get(ledger) or _indexes.setdefault(ledger, _Indexes())


def _index_memories(indexes: _Indexes, branch: Branch) -> None:
    read = indexes.branch_read[1] if indexes.branch_read and indexes.branch_read[0] is branch else 0
    lines = {line.id: line for line in branch.arrivals[read:] if line.id not in indexes.known}
    fresh = [line for line in lines.values() if not line.is_digest or line.id in branch.pool.lines]
    indexes.memories.add(_dated(line.memory.text, line.memory.at) for line in fresh)
    indexes.memory_ids += [line.id for line in fresh]
    indexes.known.update(line.id for line in fresh)
    indexes.branch_read = branch, len(branch.arrivals)


def checked_query(query: str, limit: int) -> str:
    if limit < 1:
        raise BadInput(f"the limit must be 1 or more, not {limit}")
    return clean(query).strip()


def _dated(text: str, at: int) -> str:
    time = to_datetime(at)
    return f"{text}\n{_MONTHS[time.month - 1]} {time.year}, {time.day}"
