"""Moves idle streams to disk."""

from contemplator.core.text.times import DAY_MS
from contemplator_events.redis.log import Log

MAX_PAUSE_SECONDS = 3600


def archive(log: Log, stream: str) -> bool:
    """False if it is archived already, changed meanwhile, or has a damaged event that a file cannot hold."""
    if (filed := log.archive.filed(stream)) and filed.archived:
        return False
    page = log.whole(stream)
    intact = page.events and all(event and b"\n" not in event and b"\r" not in event for event in page.events)
    return bool(intact) and log.archive.put(stream, page.epoch, page.events)


def archive_idle(log: Log, days: float) -> list[str]:
    return [stream for stream in log.archive.idle(round(days * DAY_MS)) if archive(log, stream)]


def pause(days: float) -> float:
    """The seconds between looks for idle streams."""
    return min(max(days * DAY_MS / 4000, 0.1), MAX_PAUSE_SECONDS)
