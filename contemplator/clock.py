"""The wall clock, for the edges of the program. The core takes the time as an argument."""

import time

from contemplator.core.text.times import stamp


def now() -> int:
    return time.time_ns() // 1_000_000


def utc_day(at: int) -> str:
    return stamp(at)[:10]
