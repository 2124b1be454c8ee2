"""What the actors do. A message only names a stream: each actor folds it and asks what is due."""

import logging
import threading
import time
from collections.abc import Callable

from contemplator import clock
from contemplator.storage.backend import Backend
from contemplator.storage.kinds import kind_of
from contemplator_events.errors import Error, UnreadableEvent
from contemplator_events.redis.relay import Relay
from contemplator_events.types.records import Role
from contemplator_events.types.work import RetryRequested
from contemplator_workers.jobs.job import attempt
from contemplator_workers.jobs.ledgers import Ledgers
from contemplator_workers.service.leases import Leases

logger = logging.getLogger("contemplator.worker")

UNREADABLE_RECHECK_MS = 600_000  # a worker of a newer release may be able to read it


class Actors:
    """The two kinds of actor: `look` finds a stream's due jobs, and `work` attempts one."""

    def __init__(self, backend: Backend, send: Callable[[Role, str], object]) -> None:
        self.backend = backend
        self.leases = Leases(backend.schedule, int(backend.settings.lease_seconds * 1000))
        self.recheck = self.leases.ttl // 3
        """How soon a stream is looked at again while one of its jobs is queued or running."""
        self.ledgers = Ledgers(backend.log, backend.projections)
        self._send = send
        self._looking: dict[str, bool] = {}  # for each stream that is being looked at, whether to look again
        self._lock = threading.Lock()

    def look(self, stream: str) -> None:
        """Send a message for each job that is ready, and say when to look again.

        One thread at a time looks at a stream. Otherwise each append during a long fold would leave another waiting.
        """
        is_wanted = True
        while is_wanted:
            with self._lock:
                is_taken = self._looking[stream] = stream in self._looking
            if is_taken:
                return
            try:
                self._look(stream)
            finally:
                with self._lock:
                    is_wanted = self._looking.pop(stream)

    def _look(self, stream: str) -> None:
        schedule = self.backend.schedule
        mark = schedule.mark_of(stream)
        if mark.queue != schedule.queue:
            return schedule.settle(stream, mark, None)
        try:
            with self.ledgers.of(stream).read() as ledger:
                now = clock.now()
                if ledger.work.waits_on_a_wrong_clock(now):
                    self.backend.log.append(stream, [RetryRequested(at=now, forced=True)])
                    return None  # the append has marked the stream again
                jobs = kind_of(stream).due(ledger, now)
        except UnreadableEvent as error:
            logger.error("%s", error)
            return schedule.settle(stream, mark, UNREADABLE_RECHECK_MS)
        if any(job.needs_host for job in jobs) and not Relay(self.backend.store).hosts(stream):
            jobs = [job for job in jobs if not job.needs_host]  # a host marks the stream when it attaches
        for job in jobs:
            if job.at <= now and schedule.offer(stream, job.role, self.leases.ttl):
                self._send(job.role, stream)
        delays = (job.at - now if job.at > now else self.recheck for job in jobs)
        return schedule.settle(stream, mark, min(delays, default=None))

    def work(self, role: Role, stream: str) -> None:
        """One attempt at one job. What remains goes to the back of the queue, behind other sessions."""
        with self.leases.hold(stream, role) as lease:
            if lease and self.backend.schedule.mark_of(stream).queue == self.backend.schedule.queue:
                try:
                    attempt(self.backend, self.ledgers, role, lease)
                except Error:
                    raise
                except Exception:  # it could not even be recorded, so holding the lease is the backoff
                    logger.exception("a fault in contemplator")
                    time.sleep(self.recheck / 1000)
