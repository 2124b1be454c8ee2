"""Notices that a server dropped a part of a request and answered all the same, as Ollama does."""

from contemplator.core.text import tokens
from contemplator_workers.models.errors import overflowed
from contemplator_workers.models.failure import Failure
from contemplator_workers.models.model import Request

MIN_WINDOW_TOKENS = 1000  # a smaller count is a server that does not count, and no window
MIN_SHARE_READ = 0.7  # tokenizers differ, but by less than this
CHARACTERS_PER_TOKEN = 4


def truncation(model: str, request: Request, read_tokens: int) -> Failure | None:
    """`read_tokens` is the input that the server reported."""
    texts = request.texts()
    # A window is a power of two, so a count that stops right there needs less doubt.
    at_a_limit = any(count.bit_count() == 1 for count in (read_tokens, read_tokens + 1))
    most_sent = read_tokens / (0.98 if at_a_limit else MIN_SHARE_READ)
    if read_tokens < MIN_WINDOW_TOKENS or sum(map(len, texts)) / CHARACTERS_PER_TOKEN <= most_sent:
        return None
    if (sent := sum(map(tokens.count, texts))) <= most_sent:
        return None
    limit = ", its limit," if at_a_limit else ""
    return overflowed(model, f"its server read only {read_tokens} tokens{limit} of about {sent}")
