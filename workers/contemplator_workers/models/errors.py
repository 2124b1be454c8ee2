"""Names the cause of a provider's error, from its status, its headers and its words."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from contemplator_workers.models.failure import MAX_WORDS_CHARACTERS, Failure

MAX_WAIT_SECONDS = 86_400


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.I)


# One request is over a limit for a whole minute, so waiting cannot help.
_TOO_LARGE = _any(r"request[ _]too[ _]large")
_BILLING = _any(
    r"credit balance",
    r"insufficient[ _](quota|credits?|balance|funds)",
    r"billing (details|hard limit|account|is|to be)",
    r"specified (api|workspace).{0,20}usage limits",
    r"payment[ _](required|instrument)",
    r"spend(ing)? (limit|cap)",
    r"out of (budget|credits|extra usage)",
)
_RATE = _any(r"rate.?limit", r"usage limit", r"quota", r"too many requests", r"resource_?exhausted")
_THROTTLED = _any(r"throttling ?(error|exception)", r"too many tokens, please wait")
_OVERFLOW = _any(
    r"context[ _](window|length|size)",
    r"prompt (is )?too long",
    r"too many tokens",
    r"maximum.{0,30}tokens",
    r"input.{0,20}too long",
    r"maximum (prompt|allowed input) length",
    r"reduce the length of the messages",
    r"token count.{0,30}exceeds",
    r"exceeded model token limit",
    r"prompt exceeds max length",
    r"range of input length",
)
_NO_KEY = _any(
    r"api[ _-]?key",
    r"credentials",
    r"unauthori[sz]ed",
    r"not logged in",
    r"authenticat",
    r"provider is not configured",
    r"access.?denied",
    r"expired.?token",
    r"security token",
)
_NO_MODEL = _any(
    r"provider not provided",
    r"model.{0,80}(not found|not exist)",
    r"(invalid|unknown) model",
    r"model_not_found",
    r"model identifier is invalid",
)
_NETWORK = _any(
    r"connection (error|refused|reset)",
    r"cannot connect",
    r"name or service",
    r"disconnected",
    r"fetch failed",
)
_BAD_SAMPLE = _any(r"tool_use_failed", r"failed to call a function", r"malformed_function_call")

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?(ms|s|m|h)[a-z]* ?", re.I)
_DELAY = re.compile(
    rf"(?:(?:try again|retry|resets?) (?:in|after) ~?|retryDelay\W+)((?:{_AMOUNT.pattern})+)", re.I
)


def classify(
    model: str, status: int | None, words: str, headers: Mapping[str, str], overflow: bool = False
) -> Failure:
    """`headers` have their names in lower case. `overflow` is the verdict of the library that made the call."""
    words = words[:MAX_WORDS_CHARACTERS]
    wait = min(max(_header_seconds(headers) or _worded_seconds(words), 0), MAX_WAIT_SECONDS)
    shown = status or "no status"
    if status == 413 or _TOO_LARGE.search(words):
        return overflowed(model, words)
    # Gemini words a passing limit as OpenAI words an empty account, but says when it will pass.
    if status == 402 or (_BILLING.search(words) and not wait):
        return Failure(
            "auth", f"the account for {model} is out of credit or over its limit ({shown}): {words}"
        )
    if status == 429 or _THROTTLED.search(words) or (status is None and _RATE.search(words)):
        return Failure("rate", f"{model} is rate-limited (429): {words}", wait)
    if _BAD_SAMPLE.search(words):
        return Failure("reply", f"{model} wrote a tool call that its provider could not read: {words}")
    if overflow or _OVERFLOW.search(words):
        return overflowed(model, words)
    if status in (401, 403) or _NO_KEY.search(words):
        return Failure("auth", f"the API key for {model} is wrong, missing or not allowed ({shown}): {words}")
    if status == 404 or _NO_MODEL.search(words):
        return Failure("model", f"unknown model {model}: {words}")
    if _NETWORK.search(words):
        return Failure("network", f"cannot reach the server of {model}: {words}")
    if status == 408:
        return Failure("timeout", f"{model} timed out: {words}")
    if status and 400 <= status < 500 and status != 409:
        return Failure("rejected", f"{model} rejected the request ({status}): {words}")
    return Failure("server", f"{model} failed ({shown}): {words}", wait)


def overflowed(model: str, words: str) -> Failure:
    cause = (
        f"the request overflowed the context window of {model} (the setting model_window states it): {words}"
    )
    return Failure("overflow", cause)


def _header_seconds(headers: Mapping[str, str]) -> float:
    """Retry-After is a number of seconds, or a date by the server's own clock."""
    try:
        if milliseconds := headers.get("retry-after-ms"):
            return int(float(milliseconds)) / 1000
        after = headers.get("retry-after", "").strip()
        if re.fullmatch(r"[\d.]+", after):
            return float(after)
        now = parsedate_to_datetime(headers["date"]).timestamp() if "date" in headers else time.time()
        return parsedate_to_datetime(after).timestamp() - now
    except (ValueError, OverflowError):
        return 0


def _worded_seconds(words: str) -> float:
    """As in "try again in 1m20.5s", "Try again in ~143 min" or Gemini's `"retryDelay": "7s"`."""
    found = _DELAY.search(words)
    amounts = _AMOUNT.findall(found[1]) if found else []
    return sum(float(number) * _UNIT_SECONDS[unit.lower()] for number, unit in amounts)
