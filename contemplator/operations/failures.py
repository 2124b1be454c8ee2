"""Work that has failed: which, why, and trying it again now."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from contemplator import clock
from contemplator.core.text.times import to_datetime
from contemplator.storage.backend import Backend
from contemplator.storage.kinds import folded
from contemplator_events.errors import UnreadableEvent
from contemplator_events.redis.log import Log
from contemplator_events.types.work import RetryRequested


@dataclass(frozen=True)
class Failed:
    """A role that has given up for now. With no `next_try` it waits to be asked.

    A stream that cannot be read at all is listed too, with no role, as of the kind "unreadable".
    """

    stream: str
    role: str | None
    kind: str
    cause: str
    time: datetime | None = None
    next_try: datetime | None = None


def failed(log: Log, streams: Iterable[str]) -> Iterator[Failed]:
    for stream in streams:
        try:
            state, jobs = folded(stream, log.whole(stream).events)
        except UnreadableEvent as error:
            yield Failed(stream, None, "unreadable", str(error))
            continue
        next_tries = {job.role: to_datetime(job.at) for job in jobs}
        for role, last in state.work.errors.items():
            health = state.work.health[role]
            if (
                health.consecutive_failures
                or health.deferred_inputs
                or (health.attempts and role in next_tries)
            ):
                yield Failed(stream, role, last.kind, last.cause, to_datetime(last.at), next_tries.get(role))


def retry(backend: Backend, streams: Iterable[str]) -> list[Failed]:
    """Hand the failed work of these streams to this client's workers, and return it."""
    work = [failure for failure in failed(backend.log, streams) if failure.role]
    for stream in dict.fromkeys(failure.stream for failure in work):
        backend.log.append(
            stream, [RetryRequested(at=clock.now(), forced=True)], queue=backend.schedule.queue
        )
        backend.ensure_workers()
    return work
