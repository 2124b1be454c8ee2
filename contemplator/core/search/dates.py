"""Dates as words of an index. They are words that no text has, so only a query that names a date finds them."""

import re

from contemplator.core.text.times import to_datetime

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = "|".join(_MONTHS)
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_NAMED = [
    re.compile(rf"\b{pattern}\b", re.IGNORECASE | re.ASCII)
    for pattern in (
        rf"{_YEAR}-(?P<month>[01]\d)(?:-{_DAY})?",
        rf"{_DAY}\s+(?:of\s+)?(?P<month>{_MONTH})(?:,?\s*{_YEAR})?",
        rf"(?P<month>{_MONTH})\s+{_DAY}(?:,?\s*{_YEAR})?",
        rf"(?P<month>{_MONTH}),?\s+(?:of\s+)?{_YEAR}",
        rf"(?:in|of|during|since|last|early|late|mid)[\s-]+(?P<month>{_MONTH})",
        rf"(?!may|march)(?P<month>{_MONTH})",  # those two are verbs as well
        rf"(?:in|of|during|since|spring|summer|autumn|fall|winter)\s+{_YEAR}",
    )
]


def words_of(at: int) -> str:
    time = to_datetime(at)
    return f"onyear{time.year} onmonth{time.month} onday{time.day}"


def named_in(query: str) -> list[str]:
    """The words for the years, months and days that a query names, in English or as in 2026-01-31."""
    found = []
    for match in (match for pattern in _NAMED for match in pattern.finditer(query)):
        for part, written in match.groupdict().items():
            if written:
                number = int(written) if written.isdecimal() else _MONTHS.index(written.lower()) + 1
                found.append(f"on{part}{number}")
    return list(dict.fromkeys(found))
