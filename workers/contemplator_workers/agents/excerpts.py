"""Bounded selections of memory for a request."""

import re
from collections.abc import Iterable
from itertools import islice

from contemplator.core.ledger.pool import Line, sort_key
from contemplator.core.render.rows import show
from contemplator.core.text import tokens
from contemplator.core.text.lines import clip_tokens

MAX_LINE_TOKENS = 200
MAX_COMPARED_LINES = 1000
_RARE_WORD = re.compile(r"\w[\w./-]{4,60}\w")


class Excerpt:
    """Lines gathered from several sources, each with its own budget, and shown once in time order."""

    def __init__(self, max_line_tokens: int = MAX_LINE_TOKENS) -> None:
        self.texts: dict[Line, str] = {}
        self.size = 0
        self._max_line_tokens = max_line_tokens

    def take(self, lines: Iterable[Line], budget: int) -> None:
        for line in lines:
            if line not in self.texts:
                text = clip_tokens(show(line.memory, line.label), self._max_line_tokens)
                size = tokens.count(text) + 1
                if size > budget:
                    return
                self.texts[line] = text
                self.size += size
                budget -= size

    def text(self, lines: Iterable[Line] | None = None) -> str:
        return "\n".join(
            self.texts[line] for line in sorted(self.texts if lines is None else lines, key=sort_key)
        )


def related(lines: Iterable[Line], text: str) -> list[Line]:
    """Those of the newest lines that share the rarest words with a text, the closest first."""
    wanted = set(_RARE_WORD.findall(text.lower()))
    holders: dict[str, list[Line]] = {}
    for line in islice(lines, MAX_COMPARED_LINES):
        for word in wanted.intersection(_RARE_WORD.findall(line.memory.text[:2000].lower())):
            holders.setdefault(word, []).append(line)
    scores: dict[Line, int] = {}
    for sharing in holders.values():
        for line in sharing:
            scores[line] = scores.get(line, 0) + MAX_COMPARED_LINES // len(sharing)
    return sorted(scores, key=lambda line: (scores[line], line.sort_key), reverse=True)
