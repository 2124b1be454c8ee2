"""Keywords and embeddings, fused by reciprocal rank."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Protocol

RANK_OFFSET = 20
EMBEDDING_WEIGHT = 0.5  # alone, a small model finds less than keywords do
MAX_FUSED_RESULTS = 200


class Embedder(Protocol):
    def similarities(self, query: str, texts: Sequence[str]) -> dict[int, float]:
        """The cosine of the query with each text, by its number. It is empty where embedding fails."""


def best_first(scores: Mapping[int, float]) -> list[int]:
    """Of two equal scores, the later text wins."""
    return sorted(scores, key=lambda number: (scores[number], number), reverse=True)


def fuse(keywords: Mapping[int, float], similarities: Mapping[int, float]) -> list[int]:
    if not similarities:
        return best_first(keywords)
    fused: defaultdict[int, float] = defaultdict(float)
    for scores, weight in ((keywords, 1), (similarities, EMBEDDING_WEIGHT)):
        for rank, number in enumerate(best_first(scores)[:MAX_FUSED_RESULTS], RANK_OFFSET + 1):
            fused[number] += weight / rank
    return best_first(fused)
