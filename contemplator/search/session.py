"""Search of one session's memories and conversation, as seen from a branch."""

from collections.abc import Iterable
from itertools import islice
from weakref import WeakKeyDictionary

from contemplator.ledger.branch import Branch
from contemplator.ledger.ledger import Ledger
from contemplator.ledger.pool import Line
from contemplator.ledger.tree import Node, whole_text
from contemplator.search import terms
from contemplator.search.index import Index
from contemplator.text.clean import clean
from contemplator.text.lines import to_datetime
from contemplator_events.errors import BadInput

NEIGHBOUR_WEIGHTS = (0.5, 0.25)  # an answer often lacks the words of the question before it
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905


class _Indexes:
    def __init__(self) -> None:
        self.memories, self.entries = Index(), Index()
        self.memory_ids: list[str] = []
        self.nodes: list[Node] = []
        self.known: set[str] = set()
        self.branch_read: tuple[Branch, int] | None = None


_indexes: WeakKeyDictionary[Ledger, _Indexes] = WeakKeyDictionary()


def search_memories(ledger: Ledger, branch: Branch, query: str, limit: int) -> list[Line]:
    """Consumed and superseded memories are found too. What the user retracted is not."""
    query = _checked(query, limit)
    indexes = _indexes_of(ledger)
    _index_memories(indexes, branch)

    def visible(ids: Iterable[str]) -> list[Line]:
        hidden = ledger.retracted | branch.withdrawn
        return list(islice(filter(None, (branch.find(name) for name in ids if name not in hidden)), limit))

    scores = indexes.memories.scores(query)
    ranked = sorted(scores, key=lambda number: (scores[number], number), reverse=True)
    if ranked or terms.phrases(query) or not query:
        return visible([query.strip("[]"), *(indexes.memory_ids[number] for number in ranked)])
    lines = map(branch.find, reversed(indexes.memory_ids))
    return visible(line.id for line in lines if line and query in line.memory.text)


def search_conversation(ledger: Ledger, branch: Branch, query: str, limit: int) -> list[Node]:
    query = _checked(query, limit)
    if query and not terms.phrases(query):  # only signs, such as "->"
        nodes = (node for node in reversed(branch.path) if not node.entry.own)
        return list(islice((node for node in nodes if query in whole_text(node.entry)), limit))
    indexes = _indexes_of(ledger)
    new = list(islice(reversed(ledger.nodes.values()), len(ledger.nodes) - len(indexes.nodes)))[::-1]
    indexes.entries.add(
        ("", "") if node.entry.own else (whole_text(node.entry), _date(node.entry.at)) for node in new
    )
    indexes.nodes += new
    matches = ((indexes.nodes[number], score) for number, score in indexes.entries.scores(query).items())
    own = {node.depth: score for node, score in matches if branch.holds(node)}

    def with_neighbours(depth: int) -> tuple[float, int]:
        near = (weight * max(own.get(depth - step, 0), own.get(depth + step, 0))
                for step, weight in enumerate(NEIGHBOUR_WEIGHTS, 1))  # fmt: skip
        return own[depth] + sum(near), depth

    return [branch.path[depth] for depth in sorted(own, key=with_neighbours, reverse=True)[:limit]]


def _indexes_of(ledger: Ledger) -> _Indexes:
    return _indexes.get(ledger) or _indexes.setdefault(ledger, _Indexes())


def _index_memories(indexes: _Indexes, branch: Branch) -> None:
    read = indexes.branch_read[1] if indexes.branch_read and indexes.branch_read[0] is branch else 0
    lines = {line.id: line for line in branch.arrivals[read:] if line.id not in indexes.known}
    fresh = [line for line in lines.values() if not line.is_digest or line.id in branch.pool.lines]
    indexes.memories.add((line.memory.text, _date(line.memory.at)) for line in fresh)
    indexes.memory_ids += [line.id for line in fresh]
    indexes.known.update(line.id for line in fresh)
    indexes.branch_read = branch, len(branch.arrivals)


def _checked(query: str, limit: int) -> str:
    if limit < 1:
        raise BadInput(f"the limit must be 1 or more, not {limit}")
    return clean(query).strip()


def _date(at: int) -> str:
    time = to_datetime(at)
    return f"{time.day} {_MONTHS[time.month - 1]} {time.year}"
