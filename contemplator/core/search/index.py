"""BM25 over numbered texts, on SQLite FTS5. A query's cost has a bound, however many visible texts match."""

import math
import sqlite3
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from heapq import merge
from itertools import groupby, islice
from typing import NamedTuple

from contemplator.core.search import terms

MAX_MATCHES = 400  # of one phrase
SATURATION = 1.2  # BM25's k1
LENGTH_PENALTY = 0.25  # BM25's b; in a conversation, the short texts are the empty ones
_TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* M* Co'"


class Posting(NamedTuple):
    """What an index knows of a text. A later text has a higher `number`, and `depth` is its place on its branch."""

    number: int
    depth: int
    length: int
    name: str


Matches = tuple[float, dict[int, float]]
"""How rare a phrase is, and how strongly each text holds it."""


class Postings:
    """The words of texts, in two tables of a database. The texts themselves are not stored."""

    def __init__(self, db: sqlite3.Connection | None, name: str) -> None:
        self._db, self._words, self._texts = db, f"{name}_words", f"{name}_texts"

    @classmethod
    def in_memory(cls) -> "Postings":
        """Its database is made for the first text. Beside an index on disk, there is often none."""
        return cls(None, "own")

    def create(self) -> sqlite3.Connection:
        if not self._db:
            self._db = sqlite3.connect(":memory:", check_same_thread=False)  # its owner's lock guards it
            weakref.finalize(self, self._db.close)
        self._db.execute(
            f"CREATE VIRTUAL TABLE {self._words} USING "
            f"""fts5(text, content='', columnsize=0, tokenize="{_TOKENIZER}")"""
        )
        self._db.execute(f"CREATE TABLE {self._texts} (number INTEGER PRIMARY KEY, depth, length, name)")
        return self._db

    def add(self, texts: Iterable[tuple[int, int, str, str]]) -> None:
        """Each is a number, a depth, a name and the text. A number that is already there is passed over."""
        for number, depth, name, text in texts:
            db, words = self._db or self.create(), terms.indexed(text)
            row = (number, depth, len(words), name)
            if db.execute(f"INSERT OR IGNORE INTO {self._texts} VALUES (?, ?, ?, ?)", row).rowcount:
                db.execute(f"INSERT INTO {self._words} (rowid, text) VALUES (?, ?)", (number, words))

    def has(self, number: int) -> bool:
        query = f"SELECT 1 FROM {self._texts} WHERE number = ?"
        return bool(self._db and self._db.execute(query, (number,)).fetchall())

    def latest(self, match: str | None) -> Iterator[Posting]:
        """The texts that match an FTS5 query, or else all, the latest first."""
        if not self._db:
            return
        if match is None:
            rows = self._db.execute(f"SELECT * FROM {self._texts} ORDER BY number DESC")
        else:
            rows = self._db.execute(
                f"SELECT t.* FROM {self._words} w CROSS JOIN {self._texts} t ON t.number = w.rowid "
                f"WHERE {self._words} MATCH ? ORDER BY w.rowid DESC",
                (match,),
            )
        with closing(rows):
            yield from map(Posting._make, rows)


class Corpus:
    """The `size` texts of some indexes that a reader can see, at depths below `span`.

    The other texts have no effect on a score, so it does not matter what else the indexes hold.
    """

    def __init__(
        self, indexes: Iterable[Postings], is_visible: Callable[[Posting], bool], size: int, span: int
    ) -> None:
        self._indexes, self._is_visible, self._size, self._span = list(indexes), is_visible, size, span

    def latest(self, match: str | None) -> Iterator[Posting]:
        merged = merge(*(index.latest(match) for index in self._indexes), reverse=True)
        return filter(self._is_visible, (posting for posting, _ in groupby(merged)))

    def matches(self, query: str) -> tuple[list[Matches], dict[int, Posting]]:
        """The matches of each phrase, and the texts by number.

        A rare phrase is found wherever it stands. A common one is found in its latest texts, and in older ones
        that also have a rare phrase, or else all the other common ones.
        """
        latest = {f'"{phrase}"': self._some(f'"{phrase}"') for phrase in terms.searched(query)}
        rare = [phrase for phrase, found in latest.items() if 0 < len(found) < MAX_MATCHES]
        common = [phrase for phrase, found in latest.items() if len(found) == MAX_MATCHES]
        held = [(float(len(latest[phrase])), latest[phrase]) for phrase in rare]
        with_all = self._some(" AND ".join(common)) if len(common) > 1 else []
        for phrase in common:
            with_rare = self._some(f"{phrase} AND ({' OR '.join(rare)})") if rare else []
            # FTS5's own bm25() would walk all the matches, only to count them.
            reach = self._span - min(posting.depth for posting in latest[phrase])
            estimate = min(MAX_MATCHES * self._span / reach, self._size)
            held.append((estimate, [*latest[phrase], *with_all, *with_rare]))
        texts = {posting.number: posting for _, postings in held for posting in postings}
        if not texts:
            return [], {}
        usual = sum(posting.length for posting in texts.values()) / len(texts)
        strengths = {number: _strength(posting.length / usual) for number, posting in texts.items()}
        matches = [
            (self._rarity(holders), {posting.number: strengths[posting.number] for posting in postings})
            for holders, postings in held
        ]
        return matches, texts

    def _some(self, match: str) -> list[Posting]:
        return list(islice(self.latest(match), MAX_MATCHES))

    def _rarity(self, holders: float) -> float:
        return math.log1p((self._size - holders + 0.5) / (holders + 0.5))


class Index:
    """An index in memory, of texts that are numbered from 0 in the order of adding."""

    def __init__(self) -> None:
        self._postings = Postings.in_memory()
        self._size = 0

    def add(self, texts: Iterable[str]) -> None:
        rows = [(number, number, "", text) for number, text in enumerate(texts, self._size)]
        self._postings.add(rows)
        self._size += len(rows)

    def scores(self, query: str) -> dict[int, float]:
        """The score of each text that matches, higher for a better match."""
        return bm25(Corpus([self._postings], lambda _: True, self._size, self._size).matches(query)[0])

    def shared_words(self, words: Iterable[str]) -> Counter[int]:
        """For each text, how many of the words it has."""
        holders = (islice(self._postings.latest(f'"{word}"'), MAX_MATCHES) for word in words)
        return Counter(posting.number for postings in holders for posting in postings)


def bm25(matches: Iterable[Matches]) -> dict[int, float]:
    total: defaultdict[int, float] = defaultdict(float)
    for rarity, strengths in matches:
        for number, strength in strengths.items():
            total[number] += rarity * strength / (strength + SATURATION)
    return total


def _strength(relative_length: float) -> float:
    return 1 / (1 + LENGTH_PENALTY * (relative_length - 1))
