"""A BM25 index over numbered texts, on SQLite FTS5."""

import sqlite3
import weakref
from collections.abc import Iterable

from contemplator.search import terms

DATE_WEIGHT = 0.5


class Index:
    def __init__(self) -> None:
        self.size = 0
        self._db = sqlite3.connect(":memory:", check_same_thread=False)  # its owner's lock guards it
        weakref.finalize(self, self._db.close)
        self._db.execute(
            "CREATE VIRTUAL TABLE texts USING fts5(text, date, content='', "
            "tokenize='porter unicode61 remove_diacritics 2')"
        )

    def add(self, texts: Iterable[tuple[str, str]]) -> None:
        """Texts with their dates. They are numbered from 0, in the order of adding."""
        rows = [(number, terms.indexed(text), date) for number, (text, date) in enumerate(texts, self.size)]
        with self._db:
            self._db.executemany("INSERT INTO texts(rowid, text, date) VALUES (?, ?, ?)", rows)
        self.size += len(rows)

    def scores(self, query: str) -> dict[int, float]:
        """The score of each text that matches, higher for a better match."""
        match = " OR ".join(f'"{phrase}"' for phrase in terms.phrases(query))
        if not match:
            return {}
        select = "SELECT rowid, -bm25(texts, 1.0, ?) FROM texts WHERE texts MATCH ?"
        return dict(self._db.execute(select, (DATE_WEIGHT, match)))
