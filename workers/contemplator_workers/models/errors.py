"""Names the cause of a provider's error, from its status and its words."""

import re
import time
from email.utils import parsedate_to_datetime

from contemplator_workers.models.failure import Failure

MAX_WAIT_SECONDS = 86_400

_OVERFLOW = re.compile(
    r"context[ _](window|length|size)|prompt is too long|too many tokens|maximum.{0,30}tokens|input.{0,20}too long",
    re.I,
)
_NO_KEY = re.compile(r"api[ _-]?key|credentials|unauthori[sz]ed|not logged in|authenticat", re.I)
_NO_MODEL = re.compile(
    r"provider not provided|model.{0,80}(not found|not exist)|(invalid|unknown) model|model_not_found", re.I
)
_NETWORK = re.compile(
    r"connection error|cannot connect|connection (refused|reset)|name or service|disconnected|fetch failed",
    re.I,
)
_RATE = re.compile(r"rate.?limit|usage limit|quota|too many requests", re.I)


def classify(model: str, status: int | None, words: str, retry_after: str = "") -> Failure:
    if status == 429 or (status is None and _RATE.search(words)):
        return Failure("rate", f"{model} is rate-limited (429): {words}", _seconds(retry_after))
    if status == 413 or _OVERFLOW.search(words):
        return Failure("overflow", f"the request overflowed the context window of {model}: {words}")
    if status in (401, 402, 403) or _NO_KEY.search(words):
        return Failure(
            "auth",
            f"the API key for {model} is wrong, missing or not allowed ({status or 'no status'}): {words}",
        )
    if status == 404 or _NO_MODEL.search(words):
        return Failure("model", f"unknown model {model}: {words}")
    if _NETWORK.search(words):
        return Failure("network", f"cannot reach the server of {model}: {words}")
    if status == 408:
        return Failure("timeout", f"{model} timed out: {words}")
    if status and 400 <= status < 500 and status != 409:
        return Failure("rejected", f"{model} rejected the request ({status}): {words}")
    return Failure("server", f"{model} failed ({status or 'no status'}): {words}", _seconds(retry_after))


def _seconds(retry_after: str) -> float:
    """Retry-After is a number of seconds, or a date."""
    try:
        is_number = re.fullmatch(r"[\d.]+", retry_after.strip())
        seconds = (
            float(retry_after) if is_number else parsedate_to_datetime(retry_after).timestamp() - time.time()
        )
    except (ValueError, OverflowError):
        return 0
    return min(max(seconds, 0), MAX_WAIT_SECONDS)
