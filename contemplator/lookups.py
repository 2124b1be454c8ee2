"""Search and recall as an agent's tools: the same bounded text for the primary agent and for ours."""

from contemplator.recall import Memory, Passage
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


def memory_hit(hit: Memory, query: str) -> str:
    return str(hit).removesuffix(hit.text) + one_line(excerpt(hit.text, query, HIT_CHARACTERS))


def passage_hit(hit: Passage, query: str, characters: int = HIT_CHARACTERS) -> str:
    text = one_line(excerpt(hit.text, query, characters))
    return f"[{hit.id}] {stamp(to_milliseconds(hit.time))} {hit.speaker}: {text}"
