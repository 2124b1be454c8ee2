"""What a model's refusals have taught this process about how to ask it."""

import re
import time
from dataclasses import dataclass, field

from contemplator_workers.models.failure import Failure

KEEP_SECONDS = 3600  # the server may have been set up anew since
MIN_WINDOW_TOKENS = 2000
MIN_OUTPUT_TOKENS = 256

_NO_TOOLS = re.compile(
    r"(does not|doesn't|do not) support (tool|function)|no endpoints found that support tool"
    r"|(tools?|tool use|(tool|function) calling)\W{0,3}(is|are) not (supported|enabled)"
    r"|tool choice requires --enable|tools param requires --jinja",
    re.I,
)
_NEW_PARAMETER = re.compile(r"use \W{0,2}max_completion_tokens", re.I)
_RESPONSES = re.compile(r"(use|only supported in) (the )?/?v1/responses", re.I)
_MAX_OUTPUT = re.compile(
    r"max_tokens: \d+ > (\d+)|supports at most (\d+) completion tokens"
    r"|maximum tokens you requested exceeds the model limit of (\d+)"
    r"|valid range of max_tokens is \[1, (\d+)\]|max\w*tokens\W* must be less than or equal to \W?(\d+)"
    r"|maxOutputTokens value of \d+ but the supported range is from 1 \(inclusive\) to (\d+)",
    re.I,
)
_WINDOW = re.compile(
    r"maximum (?:context|prompt) length is (\d+)|tokens > (\d+) maximum|context size \((\d+)"
    r"|maximum number of tokens allowed \((\d+)|Limit (\d+), Requested|read only (\d+) tokens, its limit",
    re.I,
)


@dataclass
class Quirks:
    """`window` and `max_output` are in tokens, and 0 until the provider has named them."""

    window: int = 0
    max_output: int = 0
    no_tools: bool = False
    wants_max_completion_tokens: bool = False
    wants_responses: bool = False
    since: float = field(default_factory=time.monotonic, compare=False)

    def learn(self, failure: Failure) -> bool:
        """Take in a refusal. True if it says how to ask the same thing so that it is accepted."""
        if failure.kind not in ("rejected", "overflow", "model", "server"):
            return False
        if (limit := _number(_MAX_OUTPUT, failure.words)) >= MIN_OUTPUT_TOKENS:
            self.max_output = limit - limit % 2  # Gemini names the first number that is too large
        elif _RESPONSES.search(failure.words):
            self.wants_responses = True
        elif _NEW_PARAMETER.search(failure.words):
            self.wants_max_completion_tokens = True
        elif _NO_TOOLS.search(failure.words):
            self.no_tools = True
        else:
            if (window := _number(_WINDOW, failure.words)) >= MIN_WINDOW_TOKENS:
                self.window = window
            return False
        return True


KNOWN: dict[str, Quirks] = {}


def of(model: str) -> Quirks:
    if model not in KNOWN or time.monotonic() - KNOWN[model].since > KEEP_SECONDS:
        KNOWN[model] = Quirks()
    return KNOWN[model]


def _number(pattern: re.Pattern[str], words: str) -> int:
    found = pattern.search(words)
    return int(next(filter(None, found.groups()))[:12]) if found else 0
