"""The leases that this process holds."""

from collections.abc import Iterator
from contextlib import contextmanager

from contemplator_events.redis.schedule import Lease, Schedule


class Leases:
    """Takes, renews and releases the leases on jobs. `ttl` is in milliseconds."""

    def __init__(self, schedule: Schedule, ttl: int) -> None:
        self.held: set[Lease] = set()
        self.ttl = ttl
        self._schedule = schedule
        self._closed = False

    @contextmanager
    def hold(self, stream: str, role: str) -> Iterator[Lease | None]:
        """Gives None if another worker has the job. Releasing marks the stream due again."""
        lease = self._schedule.take(stream, role, self.ttl)
        if lease and self._closed:
            self._schedule.release(lease)  # so that it is offered again now, and not when the offer expires
            lease = None
        if not lease:
            yield None
            return
        self.held.add(lease)
        try:
            yield lease
        finally:
            try:
                self._schedule.release(lease)
            finally:
                self.held.discard(lease)  # last, since a stopping process exits once it holds none

    def renew(self) -> None:
        for lease in list(self.held):
            self._schedule.renew(lease, self.ttl)

    def close(self) -> None:
        self._closed = True
