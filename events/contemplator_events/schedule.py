"""Who works on what, and when: due marks, leases and the list of live workers."""

from dataclasses import dataclass
from typing import Any

from contemplator_events.ids import random_id
from contemplator_events.store import Store

SHARED_QUEUE = "shared"


@dataclass(frozen=True)
class Lease:
    stream: str
    role: str
    token: str


@dataclass(frozen=True)
class Mark:
    """The queue that a stream belongs to, and how often it has been marked due."""

    queue: str
    count: int


class Schedule:
    """The schedule of one queue. Durations are in milliseconds, on the server's clock."""

    def __init__(self, store: Store, queue: str) -> None:
        self.store = store
        self.queue = queue

    def adopt(self, stream: str) -> None:
        """Hand a stream to this queue, and mark it due."""
        self.store.script("mark", stream, self.queue)

    def claim(self, patience: int) -> tuple[list[str], int | None]:
        """The streams to look at now, and the time to the next mark. They return after `patience`."""
        names, soonest = self.store.script("claim", self.queue, patience)
        return [name.decode() for name in names], None if soonest < 0 else soonest

    def await_mark(self, milliseconds: int) -> None:
        key = self.store.key("wake", self.queue)
        self.store.run(lambda client: client.blpop([key], max(milliseconds, 10) / 1000))

    def mark_of(self, stream: str) -> Mark:
        key = self.store.key("meta", stream)
        queue, count = self.store.run(lambda client: client.hmget(key, ["queue", "marks"]))
        return Mark((queue or b"").decode(), int(count or 0))

    def settle(self, stream: str, mark: Mark, delay: int | None) -> None:
        """Look again after `delay`, or not at all. A newer mark than the given one stays."""
        self.store.script("settle", stream, self.queue, mark.count, -1 if delay is None else delay)

    def marked_within(self, milliseconds: int) -> int:
        key, until = self.store.key("due", self.queue), self._now() + milliseconds
        return int(self.store.run(lambda client: client.zcount(key, "-inf", until)))

    def offer(self, stream: str, role: str, ttl: int) -> bool:
        """True if the job is neither held nor queued, so that a message should be sent for it."""
        key = self.store.key("lease", role, stream)
        return bool(self.store.run(lambda client: client.set(key, "", nx=True, px=ttl)))

    def take(self, stream: str, role: str, ttl: int) -> Lease | None:
        lease = Lease(stream, role, random_id())
        return lease if self._lease("take", lease, ttl) else None

    def renew(self, lease: Lease, ttl: int) -> bool:
        return self._lease("renew", lease, ttl)

    def release(self, lease: Lease) -> None:
        self._lease("release", lease, 0)

    def announce(self, worker: str, ttl: int) -> None:
        """Say that a worker is alive for `ttl` more."""
        key, now = self.store.key("workers", self.queue), self._now()

        def command(client: Any) -> None:
            client.pipeline().zadd(key, {worker: now + ttl}).zremrangebyscore(key, "-inf", now).execute()

        self.store.run(command)

    def workers(self) -> list[str]:
        key, now = self.store.key("workers", self.queue), self._now()
        return [
            name.decode() for name in self.store.run(lambda client: client.zrangebyscore(key, now, "+inf"))
        ]

    def _lease(self, action: str, lease: Lease, ttl: int) -> bool:
        return bool(self.store.script("lease", action, lease.stream, lease.role, lease.token, ttl))

    def _now(self) -> int:
        seconds, microseconds = self.store.run(lambda client: client.time())
        return int(seconds * 1000 + microseconds // 1000)
