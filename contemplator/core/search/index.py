"""A BM25 index over numbered texts, on SQLite FTS5. A query's cost has a bound, however many texts there are."""

import math
import sqlite3
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterable

from contemplator.core.search import terms

MAX_MATCHES = 400  # of one phrase
SATURATION = 1.2  # BM25's k1
LENGTH_PENALTY = 0.25  # BM25's b; in a conversation, the short texts are the empty ones
_LATEST = "SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY rowid DESC LIMIT ?"

Matches = tuple[float, dict[int, float]]
"""How rare a phrase is, and how strongly each text holds it."""


class Index:
    def __init__(self) -> None:
        self._lengths: list[int] = []
        self._total = 0
        self._db = sqlite3.connect(":memory:", check_same_thread=False)  # its owner's lock guards it
        weakref.finalize(self, self._db.close)
        self._db.execute(
            "CREATE VIRTUAL TABLE texts USING fts5(text, content='', tokenize='porter unicode61 remove_diacritics 2')"
        )

    def add(self, texts: Iterable[str]) -> None:
        """Texts are numbered from 0, in the order of adding."""
        if rows := list(enumerate(map(terms.indexed, texts), len(self._lengths))):
            with self._db:
                self._db.executemany("INSERT INTO texts(rowid, text) VALUES (?, ?)", rows)
            self._lengths += [len(text) for _, text in rows]
            self._total += sum(len(text) for _, text in rows)

    def scores(self, query: str) -> dict[int, float]:
        """The score of each text that matches, higher for a better match."""
        return bm25(self.matches(query))

    def matches(self, query: str) -> list[Matches]:
        """A rare phrase is found wherever it stands. A common one is found in its latest texts, and in
        older ones that also have a rare phrase, or else all the other common ones.
        """
        latest = {f'"{phrase}"': self._latest(f'"{phrase}"') for phrase in terms.phrases(query)}
        rare = [phrase for phrase, numbers in latest.items() if 0 < len(numbers) < MAX_MATCHES]
        common = [phrase for phrase, numbers in latest.items() if len(numbers) == MAX_MATCHES]
        size = len(self._lengths)
        found = [self._weighed(latest[phrase], len(latest[phrase])) for phrase in rare]
        with_all = self._latest(" AND ".join(common)) if len(common) > 1 else []
        for phrase in common:
            with_rare = self._latest(f"{phrase} AND ({' OR '.join(rare)})") if rare else []
            # FTS5's own bm25() would walk all the matches, only to count them.
            estimate = MAX_MATCHES * size / (size - latest[phrase][-1])
            found.append(self._weighed([*latest[phrase], *with_all, *with_rare], estimate))
        return found

    def shared_words(self, words: Iterable[str]) -> Counter[int]:
        """For each text, how many of the words it has."""
        return Counter(number for word in words for number in self._latest(f'"{word}"'))

    def _latest(self, match: str) -> list[int]:
        return [number for (number,) in self._db.execute(_LATEST, (match, MAX_MATCHES))]

    def _weighed(self, numbers: list[int], holders: float) -> Matches:
        size = len(self._lengths)
        per_character = LENGTH_PENALTY * size / self._total
        strengths = {
            number: 1 / (1 - LENGTH_PENALTY + per_character * self._lengths[number]) for number in numbers
        }
        return math.log1p((size - holders + 0.5) / (holders + 0.5)), strengths


def bm25(matches: Iterable[Matches]) -> dict[int, float]:
    total: defaultdict[int, float] = defaultdict(float)
    for rarity, strengths in matches:
        for number, strength in strengths.items():
            total[number] += rarity * strength / (strength + SATURATION)
    return total
