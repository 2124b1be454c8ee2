"""One projection's file: a ledger as it was at some position of one epoch, with its search indexes."""

import gc
import hashlib
import importlib
import pkgutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from weakref import WeakSet

import contemplator_events.types
from contemplator.core import ledger as ledger_package
from contemplator.core.ledger.ledger import Ledger, apply
from contemplator.core.search import catalogue
from contemplator.core.search.catalogue import Catalogue, Progress
from contemplator.core.search.index import Postings
from contemplator.storage.projection.heap import Heap, classes_of
from contemplator.storage.projection.tables import Tables
from contemplator.storage.projector import fold, without_collection
from contemplator_events.errors import StreamRebuilt
from contemplator_events.redis.log import Log

STEP_EVENTS = 20_000  # that are folded in memory before they are saved
BUSY_SECONDS = 2
COLLECTED_FILES = 50  # that may be open before those that nobody uses are looked for
_HEAPS = ("ledger", "host")
_INDEXES = ("entries", "memories")


class _Database(sqlite3.Connection):
    """It stays open for as long as an object might still be loaded from it."""

    def __del__(self) -> None:
        self.close()


_open: WeakSet[_Database] = WeakSet()


@dataclass
class Saved:
    """`last_event` is the hash of the event at the ledger's position, and `log_bytes` the size of all up to it."""

    ledger: Ledger
    indexed: Progress
    last_event: str = ""
    log_bytes: int = 0


class Snapshot:
    """Any number of processes may read it while one advances it. Its methods raise `sqlite3.DatabaseError`."""

    def __init__(self, path: Path, epoch: str) -> None:
        self.path, self.epoch = path, epoch
        self.was_level = False
        """True if the log had no later event when the two were compared."""
        if len(_open) % COLLECTED_FILES == COLLECTED_FILES - 1:
            gc.collect()  # a heap is a cycle, and a process may have few files open
        self._db = db = sqlite3.connect(
            f"{path.absolute().as_uri()}?mode=rw",
            timeout=BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            factory=_Database,
            uri=True,
        )
        _open.add(db)
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA journal_size_limit = 0")

    @classmethod
    def create(cls, path: Path, epoch: str) -> "Snapshot":
        """An empty one. It gets its name only once it has its tables, or a reader would take it for damaged."""
        draft = path.with_name(f"{path.name}.draft")
        with closing(sqlite3.connect(draft, isolation_level=None)) as db:
            db.execute("BEGIN")
            for name in _HEAPS:
                Tables.create(db, name)
            for name in _INDEXES:
                Postings(db, name).create()
            db.execute("COMMIT")
            db.execute("PRAGMA journal_mode = WAL")
        return cls(draft.replace(path), epoch)

    def load(self) -> Saved | None:
        """The ledger, to be used and changed like any other. What it then indexes stays in memory."""
        saved: Saved | None = self._ledger_heap().root()
        if saved:
            entries, memories = ([Postings.in_memory(), Postings(self._db, name)] for name in _INDEXES)
            catalogue.assign(saved.ledger, Catalogue(saved.indexed, entries, memories))
        return saved

    def host_heap(self, classes: Mapping[str, type], outside: Mapping[str, object]) -> Heap:
        """A second heap, for how far the host's own file has been read. It must hold no text of that file."""
        return Heap(Tables(self._db, "host"), classes, outside)

    def advance(self, log: Log, stream: str) -> None:
        """Bring it level with the log. Each step is one transaction, so a kill loses only that step."""
        is_level = False
        while not is_level:
            with self.transaction(), without_collection():
                is_level = self._step(log, stream)
            gc.collect()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def _ledger_heap(self) -> Heap:
        return Heap(Tables(self._db, "ledger"), _classes())

    def _step(self, log: Log, stream: str) -> bool:
        heap = self._ledger_heap()
        saved: Saved = heap.root() or Saved(Ledger(), Progress())
        ledger, start = saved.ledger, saved.ledger.position
        is_level = False
        while not is_level and ledger.position - start < STEP_EVENTS:
            page = log.read(stream, ledger.position)
            if page.epoch != self.epoch or page.length < ledger.position:
                raise StreamRebuilt(f"{stream} was rebuilt or deleted while it was being projected")
            fold(ledger, apply, page.events, stream)
            if page.events:
                saved.last_event = event_hash(page.events[-1])
                saved.log_bytes += sum(map(len, page.events))
            is_level = ledger.position >= page.length or not page.events
        if ledger.position > start:
            entries, memories = ([Postings(self._db, name)] for name in _INDEXES)
            indexes, branch = Catalogue(saved.indexed, entries, memories), ledger.current()
            indexes.entries(ledger, branch)
            for each in (*ledger.branches.checkpoints(ledger, branch), branch):
                indexes.memories(ledger, each)
            heap.save(saved)
        return is_level


def event_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@cache
def _classes() -> dict[str, type]:
    modules = [
        importlib.import_module(f"{package.__name__}.{module.name}")
        for package in (ledger_package, contemplator_events.types)
        for module in pkgutil.iter_modules(package.__path__)
    ]
    return classes_of(modules) | {"Saved": Saved, "Progress": Progress}
