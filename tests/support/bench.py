"""A worker's jobs, run in this process against a real Redis, on a clock that skips each backoff."""

import secrets

from contemplator import clock
from contemplator.core.settings import Settings
from contemplator.storage.backend import Backend
from contemplator.storage.kinds import kind_of
from contemplator_events.types.work import JobFailed
from contemplator_workers.jobs.job import attempt
from contemplator_workers.jobs.ledgers import Ledgers
from contemplator_workers.models import quirks

MAX_ATTEMPTS = 200


class Bench:
    def __init__(self, redis_url, connect, monkeypatch):
        self.prefix, self.skipped_ms = secrets.token_hex(4), 0
        self._url, self._connect, self.backend = redis_url, connect, None
        real = clock.now
        monkeypatch.setattr(clock, "now", lambda: real() + self.skipped_ms)
        monkeypatch.setattr(quirks, "KNOWN", {})

    def open(self, worker=None, **settings):
        """A session with these settings, served by a worker with its own."""
        self.close()
        self.backend = Backend.open(Settings(redis_url=self._url, key_prefix=self.prefix, **worker or {}))
        self.ledgers = Ledgers(self.backend.log)
        self.client = self._connect(key_prefix=self.prefix, **settings)
        self.session = self.client.session(secrets.token_hex(4))
        self.stream = f"session:{self.session.id}"
        return self.session

    def ledger(self, stream=None):
        with self.ledgers.of(stream or self.stream).read() as ledger:
            return ledger

    def due(self, stream=None):
        return kind_of(stream or self.stream).due(self.ledger(stream), clock.now())

    def attempt(self, role, stream=None):
        lease = self.backend.schedule.take(stream or self.stream, role, 600_000)
        try:
            attempt(self.backend, self.ledgers, role, lease)
        finally:
            self.backend.schedule.release(lease)

    def work(self, stream=None, seconds=0):
        """Run all that is due, or comes due within `seconds`."""
        end = clock.now() + seconds * 1000
        for _ in range(MAX_ATTEMPTS):
            job = min(self.due(stream), key=lambda job: job.at, default=None)
            if not job or job.at > max(end, clock.now()):
                return
            self.skipped_ms += max(job.at - clock.now(), 0)
            self.attempt(job.role, stream)
        raise AssertionError("the work does not end")

    def failures(self, stream=None):
        return [
            run.ended for run in self.ledger(stream).work.runs.values() if isinstance(run.ended, JobFailed)
        ]

    def close(self):
        if self.backend:
            self.backend.close()
