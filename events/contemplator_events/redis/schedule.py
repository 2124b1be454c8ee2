"""Who works on what, and when: due marks, leases and the list of live workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

from contemplator_events.ids import random_id
from contemplator_events.redis.store import Store
from contemplator_events.types.records import Role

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

    def claim(self, redeliver_after_ms: int) -> tuple[list[str], int | None]:
        """The streams to look at now, and the time to the next mark. They return after `redeliver_after_ms`."""
        names, soonest = self.store.script("claim", self.queue, redeliver_after_ms)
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
        delay = -1 if delay is None else delay
        self.store.script("settle", stream, self.queue, mark.count, delay, *get_args(Role))

    def marked(self) -> int:
        return int(self.store.run(lambda client: client.zcard(self.store.key("due", self.queue))))

    def marked_within(self, milliseconds: int) -> int:
        key, until = self.store.key("due", self.queue), self.store.now() + milliseconds
        return int(self.store.run(lambda client: client.zcount(key, "-inf", until)))

    def offer(self, stream: str, role: str, ttl: int) -> bool:
        """True if the job is neither held nor queued, so that a message should be sent for it."""
        return self._lease("offer", Lease(stream, role, ""), ttl)

    def waiting(self) -> list[tuple[str, int]]:
        """The role of each job that is offered and not yet taken, and how long it has waited."""
        key = self.store.key("ready", self.queue)
        rows = self.store.run(lambda client: client.zrange(key, 0, -1, withscores=True))
        now = self.store.now()
        return [(job.decode().partition(":")[0], now - int(since)) for job, since in rows]

    def take(self, stream: str, role: str, ttl: int) -> Lease | None:
        lease = Lease(stream, role, random_id())
        return lease if self._lease("take", lease, ttl) else None

    def renew(self, lease: Lease, ttl: int) -> bool:
        return self._lease("renew", lease, ttl)

    def release(self, lease: Lease) -> None:
        self._lease("release", lease, 0)

    def announce(self, worker: str, roles: Sequence[str], ttl: int) -> None:
        """Say that a worker is alive for `ttl` more."""
        key, now = self.store.key("workers", self.queue), self.store.now()
        member = f"{worker} {','.join(roles)}"

        def command(client: Any) -> None:
            client.pipeline().zadd(key, {member: now + ttl}).zremrangebyscore(key, "-inf", now).execute()

        self.store.run(command)

    def workers(self) -> dict[str, list[str]]:
        """The roles of each live worker, by its name."""
        key, now = self.store.key("workers", self.queue), self.store.now()
        members = self.store.run(lambda client: client.zrangebyscore(key, now, "+inf"))
        parts = (member.decode().rpartition(" ") for member in members)
        return {name: roles.split(",") for name, _, roles in parts}

    def served_roles(self) -> set[str]:
        return {role for roles in self.workers().values() for role in roles}

    def _lease(self, action: str, lease: Lease, ttl: int) -> bool:
        return bool(
            self.store.script("lease", action, lease.stream, lease.role, lease.token, ttl, self.queue)
        )
