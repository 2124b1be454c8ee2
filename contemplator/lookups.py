"""Search and recall as an agent's tools: the same bounded text for the primary agent and for ours."""

from contemplator.ledger.branch import Branch
from contemplator.ledger.ledger import Ledger
from contemplator.recall import Passage, describe
from contemplator.search.session import search_memories
from contemplator.search.terms import excerpt
from contemplator.text.lines import one_line, stamp, to_milliseconds

DEFAULT_RESULTS = 8
MOST_RESULTS = 20
HIT_CHARACTERS = 600
NOTHING = "Nothing matches."


def result_limit(given: object) -> int:
    """Models send anything here, and a search is more use than a complaint."""
    number = int(given) if isinstance(given, int) or (isinstance(given, str) and given.isdecimal()) else 0
    return min(number, MOST_RESULTS) if number > 0 else DEFAULT_RESULTS


def memory_hits(ledger: Ledger, branch: Branch, query: str, limit: int) -> list[str]:
    hits = (describe(ledger, branch, line) for line in search_memories(ledger, branch, query, limit))
    return [str(hit).removesuffix(hit.text) + excerpt(hit.text, query, HIT_CHARACTERS) for hit in hits]


def passage_hit(hit: Passage, query: str, characters: int = HIT_CHARACTERS) -> str:
    text = one_line(excerpt(hit.text, query, characters))
    return f"[{hit.id}] {stamp(to_milliseconds(hit.time))} {hit.speaker}: {text}"
