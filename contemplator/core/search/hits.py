"""Search and recall as an agent's tools: the same bounded text for the primary agent and for ours."""

from contemplator.core.render.recall import Memory, Passage
from contemplator.core.search.terms import excerpt
from contemplator.core.text.lines import one_line
from contemplator.core.text.times import stamp, to_milliseconds

DEFAULT_RESULTS = 8
MAX_RESULTS = 20
HIT_CHARACTERS = 600
NOTHING = "Nothing matches."


def result_limit(given: object) -> int:
    """Models send anything here, and a search is more use than a complaint."""
    number = int(given) if isinstance(given, int) or (isinstance(given, str) and given.isdecimal()) else 0
    return min(number, MAX_RESULTS) if number > 0 else DEFAULT_RESULTS


def memory_hit(hit: Memory, query: str) -> str:
    return str(hit).removesuffix(hit.text) + one_line(excerpt(hit.text, query, HIT_CHARACTERS))


def passage_hit(hit: Passage, query: str, characters: int = HIT_CHARACTERS) -> str:
    text = one_line(excerpt(hit.text, query, characters))
    return f"[{hit.id}] {stamp(to_milliseconds(hit.time))} {hit.speaker}: {text}"
