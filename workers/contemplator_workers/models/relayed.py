"""A model of the attached host, which answers with its own login."""

import re
from typing import Any

from contemplator.core.settings import HostModel, SessionSettings
from contemplator_events.redis.relay import HostGone, Relay
from contemplator_events.types.records import Role, Usage
from contemplator_workers.models import quirks, replies
from contemplator_workers.models.errors import classify
from contemplator_workers.models.failure import Failure, Yielded
from contemplator_workers.models.model import THINKING_TOKENS, Reply, Request
from contemplator_workers.models.transcript import Transcript

DESCRIBE_SECONDS = 10
# Their runs are too far apart, or too unlike each other, to read what the last one wrote to a cache.
UNCACHED_ROLES = ("summarizer", "dreamer")
_STATUS = re.compile(r"(?:^|status(?: code)?:? |\(|\bcode\W{2,5})([45]\d\d)\b")


class RelayedModel:
    """A `Model` whose requests go to the host over the relay."""

    def __init__(
        self, chosen: HostModel, settings: SessionSettings, relay: Relay, stream: str, role: Role
    ) -> None:
        """Raises HostGone."""
        self._relay, self._stream, self._role = relay, stream, role
        effort = "off" if settings.reasoning_effort == "none" else settings.reasoning_effort
        chosen = chosen.model_copy(update={"thinking": chosen.thinking or effort or ""})
        try:
            about = relay.ask(stream, "describeModel", chosen.model_dump(), DESCRIBE_SECONDS)
        except TimeoutError:
            raise HostGone("the host does not answer") from None
        self._model = chosen.model_copy(
            update={name: str(about[name]) for name in HostModel.model_fields if name in about}
        )
        self._fault = about.get("error")
        self._rates = about.get("rates")
        self._transcript = Transcript()
        self.name = str(self._model)
        self.quirks = quirks.of(self.name)
        self.window, self.max_output = _count(about.get("window")), _count(about.get("maxOutput"))
        self.thinking_tokens = THINKING_TOKENS.get(self._model.thinking, 0)
        self.hostname = str(about.get("hostname") or "")

    def price(self, usage: Usage) -> float | None:
        if not isinstance(self._rates, dict):
            return None
        return float(usage.input * self._rates["input"] + usage.output * self._rates["output"]) / 1e6

    def complete(self, request: Request, seconds: float, yields: bool = False) -> Reply:
        if self._fault:
            raise Failure("model", f"unknown model {self.name}: {self._fault}")
        messages = [
            turn.message.model_dump()
            | {"original": turn.original or None, "cached": turn.cached and self._role not in UNCACHED_ROLES}
            for turn in self._transcript.turns(request, self.quirks.no_tools)
        ]
        params: dict[str, Any] = {"model": self._model.model_dump(), "role": self._role, "messages": messages}
        params |= {"tools": [] if self.quirks.no_tools else request.tools, "maxOutput": request.max_output}
        params |= {"seconds": seconds, "yields": yields}
        try:
            answer = self._relay.ask(self._stream, "complete", params, seconds)
        except HostGone:
            raise Failure("host", "the host left before the reply came") from None
        except TimeoutError:
            raise Failure("timeout", f"{self.name} timed out: no reply in {seconds:g} seconds") from None
        if answer.get("yielded"):
            raise Yielded
        if answer.get("aborted"):
            raise Failure("host", "the host left before the reply came")
        if answer.get("error"):
            raise self._failure(answer)
        return self._reply(request, answer)

    def _failure(self, answer: dict[str, Any]) -> Failure:
        words = str(answer["error"])
        worded = _STATUS.search(words)
        status = _count(answer.get("status")) or (int(worded[1]) if worded else None)
        if not status and words.startswith("Validation error"):  # Bedrock's 400
            status = 400
        headers = {"retry-after": str(answer.get("retryAfter") or "")} | answer.get("headers", {})
        failure = classify(self.name, status, words, headers, bool(answer.get("overflow")))
        if failure.kind == "rejected" and answer.get("retryable"):  # a gateway passes a fault on as a 400
            failure = Failure("server", failure.words)
        failure.usage = _usage(answer)
        return failure

    def _reply(self, request: Request, answer: dict[str, Any]) -> Reply:
        calls = [
            (call.get("id"), call.get("name"), call.get("arguments")) for call in answer.get("calls", [])
        ]
        message = replies.message(answer.get("text"), calls)
        # The host sends an original back whole, so mere prose that is empty or long must not have one.
        if calls or 0 < len(message.text.strip()) <= replies.MAX_PROSE_CHARACTERS:
            self._transcript.keep(request, answer.get("original") or {}, [call[0] for call in calls])
        return Reply(message, _usage(answer), bool(answer.get("cutOff")))


def _usage(answer: dict[str, Any]) -> Usage:
    counted = answer.get("usage", {})
    tokens = {name: _count(counted.get(name)) for name in ("input", "output", "cached")}
    return Usage(**tokens, usd=max(counted.get("usd") or 0, 0))


def _count(value: Any) -> int:
    return max(int(value), 0) if isinstance(value, int | float) else 0
