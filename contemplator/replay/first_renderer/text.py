"""Counting and shortening text, as renderer 1 did."""

import re
from functools import lru_cache

from contemplator.core.text.tokens import encoding

_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@lru_cache(10_000)
def count(text: str) -> int:
    return sum(
        len(encoding().encode_ordinary(text[start : start + 4000])) for start in range(0, len(text), 4000)
    )


def one_line(text: str) -> str:
    text = _COLOURS.sub("", text).replace("\r\n", "\n")
    return " ".join(_CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text).split())


def clip(text: str, limit: int) -> str:
    """About `limit` characters at most: the head and the tail, and how much lay between."""
    if len(text) <= limit + 30:
        return text
    tail = limit // 3
    return f"{text[: limit - tail]} …({len(text) - limit:,} more characters)… {text[len(text) - tail :]}"


def clip_tokens(text: str, limit: int) -> str:
    """Like `clip`, with a limit in tokens."""
    size = min(len(text), limit * 8)
    while (used := count(clipped := clip(text, size))) > limit and size > 0:
        size = min(size * limit // used, size * 9 // 10)
    return clipped


def shorten(text: str, limit: int) -> str:
    """The start of a text, on one line."""
    line = one_line(text[: limit * 4])
    return line if len(line) <= limit and len(text) <= limit * 4 else line[:limit].rstrip() + "…"


def plural(number: int, singular: str, several: str = "") -> str:
    return f"{number:,} {singular if number == 1 else several or singular + 's'}"
