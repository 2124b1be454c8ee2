"""Keeps a ledger level with its stream. A warm read costs the new events only."""

import gc
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, Protocol, TypeVar

from contemplator_events import codec
from contemplator_events.errors import UnreadableEvent
from contemplator_events.redis.log import Appended, Log
from contemplator_events.types.records import Event


class Positioned(Protocol):
    position: int


State = TypeVar("State", bound=Positioned)


class Projector(Generic[State]):
    """Its lock guards the state too: use the state only inside `read` or `cached`."""

    def __init__(
        self, log: Log, stream: str, empty: Callable[[], State], apply: Callable[[State, Event], None]
    ) -> None:
        self.log = log
        self.stream = stream
        self.epoch = ""
        self.size = 0
        """The bytes read so far, as a measure of the memory that the state takes."""
        self._empty, self._apply = empty, apply
        self._state = empty()
        self._lock = threading.RLock()

    @contextmanager
    def read(self) -> Iterator[State]:
        with self._lock:
            self._catch_up()
            yield self._state

    @contextmanager
    def cached(self) -> Iterator[State]:
        """The state as last read, with no round trip."""
        with self._lock:
            yield self._state

    def appended(self, events: Sequence[Event], outcome: Appended) -> None:
        """Fold events that this process has just appended, if nothing else came between."""
        with self._lock:
            follows = outcome.length == self._state.position + len(events) and outcome.written == len(events)
            if outcome.erased:
                self._catch_up()
            elif follows and self.epoch in ("", outcome.epoch):
                self.epoch = outcome.epoch
                for event in events:
                    self._apply(self._state, event)

    def _catch_up(self) -> None:
        while True:
            page = self.log.read(self.stream, self._state.position)
            if self._state.position and (page.epoch != self.epoch or page.length < self._state.position):
                self._reset()
                continue
            self.epoch = page.epoch
            try:
                fold(self._state, self._apply, page.events, self.stream)
            except UnreadableEvent:
                self._reset()  # the event may be half applied
                raise
            self.size += sum(map(len, page.events))
            if self._state.position >= page.length or not page.events:
                return

    def _reset(self) -> None:
        self._state, self.size = self._empty(), 0


def fold(state: State, apply: Callable[[State, Event], None], events: Iterable[bytes], source: str) -> None:
    """Apply stored events. One that cannot be read is reported with its position."""
    with without_collection():
        for position, data in enumerate(events, state.position + 1):
            try:
                apply(state, codec.decode(data))
            except UnreadableEvent as error:
                raise UnreadableEvent(f"event {position} of {source} {error}") from None
            except LookupError as error:
                raise UnreadableEvent(
                    f"event {position} of {source} is damaged: it names the unknown {error}"
                ) from None


@contextmanager
def without_collection() -> Iterator[None]:
    """A fold only allocates, and the cycle collector would walk the growing ledger over and over."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
