"""Times as they are stored (milliseconds since 1970), and as they are shown."""

from datetime import UTC, datetime, timedelta

HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_datetime(at: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=at)


def to_milliseconds(time: datetime) -> int:
    """A time with no zone is read as UTC."""
    return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(milliseconds=1)


def stamp(at: int) -> str:
    """The UTC date and time to the minute, as in "2026-01-31 09:05"."""
    return to_datetime(at).isoformat(" ", "minutes")[:16]
