"""A memory under examination, and the one cap that holds for all of them."""

from bisect import bisect_right
from dataclasses import dataclass, field

from contemplator.core.text.tokens import count


@dataclass
class Spend:
    """Cached calls count as well, so this is what the memory costs and not what this run paid."""

    calls: int = 0
    input_tokens: int = 0


@dataclass(frozen=True)
class Memory:
    text: str
    observer: Spend = field(default_factory=Spend)
    summarizer: Spend = field(default_factory=Spend)


def within_cap(text: str, cap: int) -> str:
    """The text, less whatever comes after `cap` tokens."""
    if count(text) <= cap:
        return text
    return text[: bisect_right(range(len(text)), cap, key=lambda end: count(text[:end])) - 1]
