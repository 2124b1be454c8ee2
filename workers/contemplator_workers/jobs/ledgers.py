"""The ledgers that a worker keeps warm, within a bound on memory."""

import threading
from typing import Any

from contemplator.storage.kinds import KINDS, kind_of
from contemplator.storage.projection.folder import Projections
from contemplator.storage.projection.projector import SessionProjector
from contemplator.storage.projector import Projector
from contemplator_events.redis.log import Log

MAX_LEDGERS = 1000
MAX_BYTES = 128 << 20  # of stored events, which take about four times that once folded


class Ledgers:
    """A cache of projectors by stream, which drops the least recently used."""

    def __init__(self, log: Log, projections: Projections | None = None) -> None:
        """It starts from the `projections` that clients on this machine keep, and makes none itself."""
        self._log = log
        self._projections = projections
        self._warm: dict[str, Projector[Any]] = {}  # the least recently used first
        self._lock = threading.Lock()

    def of(self, stream: str) -> Projector[Any]:
        with self._lock:
            projector = self._warm.pop(stream, None) or self._new(stream)
            while len(self._warm) >= MAX_LEDGERS or self._counted_bytes() > MAX_BYTES:
                del self._warm[next(iter(self._warm))]
            self._warm[stream] = projector
            return projector

    def _counted_bytes(self) -> int:
        """The largest is left out. If it alone passed the bound, every other job would have it folded again."""
        sizes = [projector.size for projector in self._warm.values()]
        return sum(sizes) - max(sizes, default=0)

    def _new(self, stream: str) -> Projector[Any]:
        kind = kind_of(stream)
        if self._projections and kind is KINDS["session"]:
            return SessionProjector(self._log, stream, self._projections, builds=False)
        return Projector(self._log, stream, kind.empty, kind.apply)
