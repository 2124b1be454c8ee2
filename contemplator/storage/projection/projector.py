"""A session's projector that starts from the projection on disk, and asks for that to be kept level."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from contemplator.core.ledger.ledger import Ledger, apply
from contemplator.storage.projection.folder import Projections, discard
from contemplator.storage.projection.snapshot import Snapshot
from contemplator.storage.projector import Projector, fold
from contemplator_events.errors import Unavailable, UnreadableEvent
from contemplator_events.redis.log import Appended, Log
from contemplator_events.types.records import Event

MIN_EVENTS = 2000  # a shorter session is folded about as fast as a process starts
MAX_LAG_EVENTS = 200
LOAD_COST = 4  # loading an event's objects takes about so many times as long as folding it
FEW_EVENTS = 1000  # that are loaded in any case
OPEN_FILE_BYTES = 2 << 20  # what an open projection counts as, for a cache that is bounded by size


class SessionProjector(Projector[Ledger]):
    """Unless it `builds`, it only uses a projection that others keep. `host_file` is read ahead by the builder too."""

    def __init__(self, log: Log, stream: str, projections: Projections, *, builds: bool = True) -> None:
        super().__init__(log, stream, Ledger, apply)
        self.snapshot: Snapshot | None = None
        self.host_file = ""
        self._projections, self._builds = projections, builds
        self._requested = self._branches_made = 0
        self._on_disk = 0  # the position up to which the ledger's objects have to be loaded

    @contextmanager
    def read(self) -> Iterator[Ledger]:
        with self.cached():
            self._catch_up()
            yield self._state
            self._keep_level()

    @contextmanager
    def cached(self) -> Iterator[Ledger]:
        with self._lock:
            try:
                yield self._state
            except sqlite3.DatabaseError as error:
                if not self.snapshot:
                    raise
                self.distrust()
                raise Unavailable(
                    f"the copy of {self.stream} on this disk was damaged ({error}), and is being rebuilt "
                    "from the log: try again"
                ) from None

    def appended(self, events: Sequence[Event], outcome: Appended) -> None:
        with self._lock:
            try:
                super().appended(events, outcome)
                self._fold_if_far()
            except sqlite3.DatabaseError:
                self.distrust()
                self._catch_up()
            self._keep_level()

    def request_projection(self) -> None:
        """Have the projection brought level now, however short the session is."""
        with self._lock:
            self._requested, self._branches_made = self._state.position, self._state.branches.made
            self._projections.request(self.stream, self.host_file)

    @property
    def lag(self) -> int:
        """The events that the projection lacks, and has not been asked to take in."""
        return self._state.position - self._requested

    def distrust(self) -> None:
        """Delete the projection, and start again from the log."""
        with self._lock:
            if self.snapshot:
                discard(self.snapshot.path)
            self._reset()

    def _catch_up(self) -> None:
        if not self._state.position and (found := self._projections.open(self.stream)):
            self.snapshot, saved = found
            self._state, self.epoch, self.size = saved.ledger, self.snapshot.epoch, OPEN_FILE_BYTES
            self._requested, self._branches_made = saved.ledger.position, saved.ledger.branches.made
            self._on_disk = saved.ledger.position
            if self.snapshot.was_level:
                return
        snapshot = self.snapshot
        try:
            super()._catch_up()
            self._fold_if_far()
        except (sqlite3.DatabaseError, UnreadableEvent):
            if not snapshot:
                raise
            discard(snapshot.path)  # if the log is at fault, the next fold says so
            self._reset()
            super()._catch_up()

    def _fold_if_far(self) -> None:
        """After a far move, a fold from zero is quicker than loading the branch. The search indexes stay in use."""
        state, affordable = self._state, max(self._on_disk // LOAD_COST, FEW_EVENTS)
        if self._on_disk <= affordable or not state.leaf or state.leaf.depth < affordable:
            return
        if state.branches.has_start(state.leaf, self._on_disk - affordable):
            return
        fresh, size = Ledger(), 0
        while fresh.position < state.position:
            page = self.log.read(self.stream, fresh.position)
            if page.epoch != self.epoch or not page.events:
                return  # the next read starts again
            fold(fresh, apply, page.events[: state.position - fresh.position], self.stream)
            size += sum(map(len, page.events))
        state.adopt(fresh)
        self.size, self._on_disk, self._branches_made = size, 0, 0

    def _reset(self) -> None:
        super()._reset()
        self.snapshot, self._requested, self._branches_made, self._on_disk = None, 0, 0, 0

    def _keep_level(self) -> None:
        """After a move in the tree even a short lag counts, since each cold start would make the new branch again."""
        if self._builds and self.lag and (self.snapshot or self._state.position >= MIN_EVENTS):
            has_moved = self._state.branches.made > self._branches_made
            if has_moved or self.lag >= MAX_LAG_EVENTS:
                self.request_projection()
