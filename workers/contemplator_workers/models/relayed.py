"""A model of the attached host, which answers with its own login."""

import re
from typing import Any

from contemplator.core.settings import HostModel
from contemplator_events.redis.relay import HostGone, Relay
from contemplator_events.types.records import Role, Usage
from contemplator_workers.models import replies
from contemplator_workers.models.errors import classify
from contemplator_workers.models.failure import Failure
from contemplator_workers.models.model import Reply, Request

DESCRIBE_SECONDS = 10
_STATUS = re.compile(r"(?:^|status(?: code)?:? |\()([45]\d\d)\b")


class RelayedModel:
    """A `Model` whose requests go to the host over the relay."""

    def __init__(self, chosen: HostModel, relay: Relay, stream: str, role: Role) -> None:
        """Raises HostGone."""
        self._relay, self._stream, self._role = relay, stream, role
        try:
            about = relay.ask(stream, "describeModel", chosen.model_dump(), DESCRIBE_SECONDS)
        except TimeoutError:
            raise HostGone("the host does not answer") from None
        self._model = chosen.model_copy(
            update={name: str(about[name]) for name in ("provider", "id") if name in about}
        )
        self._fault = about.get("error")
        self._rates = about.get("rates")
        self._originals: dict[tuple[str, ...], Any] = {}
        self.name = str(self._model)
        self.window, self.max_output = _count(about.get("window")), _count(about.get("maxOutput"))

    def price(self, usage: Usage) -> float | None:
        if not isinstance(self._rates, dict):
            return None
        return float(usage.input * self._rates["input"] + usage.output * self._rates["output"]) / 1e6

    def complete(self, request: Request, seconds: float) -> Reply:
        if self._fault:
            raise Failure("model", f"unknown model {self.name}: {self._fault}")
        # Providers sign their reasoning, so a reply goes back exactly as it came.
        messages = [
            message.model_dump() | {"original": self._originals.get(tuple(call.id for call in message.calls))}
            for message in request.messages
        ]
        params: dict[str, Any] = {"model": self._model.model_dump(), "role": self._role, "messages": messages}
        params |= {"tools": request.tools, "maxOutput": request.max_output, "seconds": seconds}
        try:
            answer = self._relay.ask(self._stream, "complete", params, seconds)
        except HostGone:
            raise Failure("host", "the host left before the reply came") from None
        except TimeoutError:
            raise Failure("timeout", f"{self.name} timed out: no reply in {seconds:g} seconds") from None
        if answer.get("aborted"):
            raise Failure("host", "the host left before the reply came")
        if words := answer.get("error"):
            status = _STATUS.search(str(words))
            raise classify(
                self.name, int(status[1]) if status else None, str(words), str(answer.get("retryAfter") or "")
            )
        return self._reply(answer)

    def _reply(self, answer: dict[str, Any]) -> Reply:
        calls = [
            (call.get("id"), call.get("name"), call.get("arguments")) for call in answer.get("calls", [])
        ]
        message = replies.message(answer.get("text"), calls)
        if message.calls:
            self._originals[tuple(call.id for call in message.calls)] = answer.get("original")
        counted = answer.get("usage", {})
        tokens = {name: _count(counted.get(name)) for name in ("input", "output", "cached")}
        return Reply(
            message, Usage(**tokens, usd=max(counted.get("usd") or 0, 0)), bool(answer.get("cutOff"))
        )


def _count(value: Any) -> int:
    return max(int(value), 0) if isinstance(value, int | float) else 0
