"""A heap's rows in SQLite. Each save is a generation, and adds rows without changing what earlier ones see."""

import sqlite3
import zlib
from collections.abc import Iterator
from typing import Any

BATCH_ROWS = 256

_SCHEMA = (
    "CREATE TABLE {0}_head (generation, numbers, data, checksum)",
    "CREATE TABLE {0}_objects (number, born, data, checksum, UNIQUE (number, born))",
    "CREATE TABLE {0}_items (owner, key, born, died, place, data, checksum, PRIMARY KEY (owner, key, born)) "
    "WITHOUT ROWID",
    "CREATE INDEX {0}_places ON {0}_items (owner, place)",
)
_ALIVE = "born <= :generation AND (died IS NULL OR died > :generation)"


class Tables:
    """Reads the generation that was the latest when it was made, and writes the next. All data is JSON text.

    Every failure, a wrong checksum too, is a `sqlite3.DatabaseError`.
    """

    def __init__(self, db: sqlite3.Connection, name: str) -> None:
        self._db, self._name = db, name
        head = next(iter(db.execute(f"SELECT * FROM {name}_head").fetchall()), None)
        self._generation: int = head[0] if head else 0
        self._numbers: int = head[1] if head else 0
        self.root = _checked(*head[2:]) if head else "null"

    @staticmethod
    def create(db: sqlite3.Connection, name: str) -> None:
        for statement in _SCHEMA:
            db.execute(statement.format(name))

    def new_number(self) -> int:
        """Each is higher than all before it."""
        self._numbers += 1
        return self._numbers

    def get_object(self, number: int) -> str:
        found = self._row(
            f"SELECT data, checksum FROM {self._name}_objects "
            "WHERE number = :number AND born <= :generation ORDER BY born DESC LIMIT 1",
            number=number,
        )
        if not found:
            raise sqlite3.DatabaseError("an object is missing")
        return _checked(*found)

    def item(self, owner: int, key: str) -> str | None:
        query = (
            f"SELECT data, checksum FROM {self._name}_items WHERE owner = :owner AND key = :key AND {_ALIVE}"
        )
        found = self._row(query, owner=owner, key=key)
        return _checked(found[0], found[1], key) if found else None

    def items(self, owner: int, backwards: bool) -> Iterator[tuple[str, str]]:
        """Keys and data. They come in batches, since an open cursor would hold up the writer's checkpoints."""
        beyond, order, place = ("<", "DESC", 1 << 62) if backwards else (">", "ASC", 0)
        query = (
            f"SELECT place, key, data, checksum FROM {self._name}_items INDEXED BY {self._name}_places "
            f"WHERE owner = :owner AND place {beyond} :place AND {_ALIVE} ORDER BY place {order} LIMIT {BATCH_ROWS}"
        )
        while rows := self._rows(query, owner=owner, place=place):
            yield from ((key, _checked(data, checksum, key)) for _, key, data, checksum in rows)
            place = rows[-1][0]

    def put_object(self, number: int, data: str) -> None:
        row = (number, self._generation + 1, data, _checksum(data))
        self._db.execute(f"INSERT INTO {self._name}_objects VALUES (?, ?, ?, ?)", row)

    def add_item(self, owner: int, key: str, data: str, place: int = 0) -> None:
        """Without a `place`, it comes last."""
        row = (owner, key, self._generation + 1, place or self.new_number(), data, _checksum(key + data))
        self._db.execute(f"INSERT INTO {self._name}_items VALUES (?, ?, ?, NULL, ?, ?, ?)", row)

    def replace_item(self, owner: int, key: str, data: str) -> None:
        query = f"SELECT place, data FROM {self._name}_items WHERE owner = :owner AND key = :key AND {_ALIVE}"
        [(place, before)] = self._rows(query, owner=owner, key=key)
        if before != data:
            self.remove_item(owner, key)
            self.add_item(owner, key, data, place)

    def remove_item(self, owner: int, key: str) -> None:
        query = f"UPDATE {self._name}_items SET died = :generation + 1 WHERE owner = :owner AND key = :key AND {_ALIVE}"
        self._rows(query, owner=owner, key=key)

    def put_root(self, data: str) -> None:
        self._db.execute(f"DELETE FROM {self._name}_head")
        row = (self._generation + 1, self._numbers, data, _checksum(data))
        self._db.execute(f"INSERT INTO {self._name}_head VALUES (?, ?, ?, ?)", row)

    def _rows(self, query: str, **values: object) -> list[Any]:
        values["generation"] = self._generation
        return self._db.execute(query, values).fetchall()

    def _row(self, query: str, **values: object) -> Any:
        return next(iter(self._rows(query, **values)), None)


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def _checked(data: object, checksum: object, key: object = "") -> str:
    if not isinstance(data, str) or not isinstance(key, str) or _checksum(key + data) != checksum:
        raise sqlite3.DatabaseError("a row is damaged")
    return data
