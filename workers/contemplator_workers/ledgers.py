"""The ledgers that a worker keeps warm, within a bound on memory."""

import threading
from typing import Any

from contemplator.ledger.ledger import Ledger, apply
from contemplator.project import ledger as project
from contemplator.projector import Projector
from contemplator_events.log import Log

MOST_LEDGERS = 1000
MOST_BYTES = 256 << 20  # of stored events


class Ledgers:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._warm: dict[str, Projector[Any]] = {}  # the least recently used first
        self._lock = threading.Lock()

    def of(self, stream: str) -> Projector[Any]:
        with self._lock:
            projector = self._warm.pop(stream, None) or projector_for(self._log, stream)
            size = sum(other.size for other in self._warm.values())
            while len(self._warm) >= MOST_LEDGERS or size > MOST_BYTES:
                size -= self._warm.pop(next(iter(self._warm))).size if self._warm else size
            self._warm[stream] = projector
            return projector


def projector_for(log: Log, stream: str) -> Projector[Any]:
    if stream.startswith("project:"):
        return Projector(log, stream, project.ProjectLedger, project.apply)
    return Projector(log, stream, Ledger, apply)
