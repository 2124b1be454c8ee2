"""A model that the worker calls itself, through litellm, with its own keys."""

import json
import os
import re
from functools import lru_cache
from typing import Any

from contemplator.core.settings import Settings
from contemplator_events.types.records import Message, Usage
from contemplator_workers.models import replies
from contemplator_workers.models.errors import classify
from contemplator_workers.models.failure import Failure
from contemplator_workers.models.lite import litellm, within
from contemplator_workers.models.model import Reply, Request

_WRAPPING = re.compile(r"^(?:(?:litellm\.)?\w+(?:Error|Exception)\s*[:-]\s*)+")


class DirectModel:
    """A `Model` that is called through litellm."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self._settings = settings
        self._info = _info(name)
        self.window: int = self._info.get("max_input_tokens") or 0
        self.max_output: int = self._info.get("max_output_tokens") or 0

    def price(self, usage: Usage) -> float | None:
        if (rate := self._info.get("input_cost_per_token")) is None:
            return None
        cached_rate = self._info.get("cache_read_input_token_cost") or rate
        cost = (usage.input - usage.cached) * rate + usage.cached * cached_rate
        return round(float(cost + usage.output * (self._info.get("output_cost_per_token") or 0)), 9)

    def fault(self) -> Failure | None:
        """What stops this model from being called at all, found without a request."""
        if not _provider(self.name) and not self._settings.api_base:
            return Failure(
                "model", f"unknown model {self.name}: name it as litellm does, such as openai/gpt-5-mini"
            )
        return None

    def missing_keys(self) -> list[str]:
        if self._settings.api_key or self._settings.api_base:
            return []
        found = litellm.validate_environment(self.name)
        return [] if found["keys_in_environment"] else list(found["missing_keys"])

    def complete(self, request: Request, seconds: float) -> Reply:
        if fault := self.fault():
            raise fault
        provider = _provider(self.name)
        call = litellm.acompletion(
            model=self.name if provider else f"openai/{self.name}",
            messages=[_wire(message, cache=provider == "anthropic") for message in request.messages],
            tools=[{"type": "function", "function": tool} for tool in json.loads(json.dumps(request.tools))],
            max_tokens=request.max_output,
            max_retries=0,
            timeout=seconds + 1,
            api_base=self._settings.api_base,
            api_key=self._key(),
        )
        try:
            return self._reply(within(seconds, call))
        except TimeoutError:
            raise Failure("timeout", f"{self.name} timed out: no reply in {seconds:g} seconds") from None
        except Exception as error:  # litellm's errors share no base class
            raise self._failure(error) from None

    def _key(self) -> str | None:
        """A local server needs no key, but the client libraries insist on one."""
        if self._settings.api_base and not self._settings.api_key:
            name = self.name if _provider(self.name) else f"openai/{self.name}"
            return None if litellm.validate_environment(name)["keys_in_environment"] else "none"
        return self._settings.api_key

    def _reply(self, response: Any) -> Reply:
        choice, counted = response.choices[0], getattr(response, "usage", None)
        calls = [
            (call.id, call.function.name, call.function.arguments) for call in choice.message.tool_calls or []
        ]
        usage = Usage(
            input=max(getattr(counted, "prompt_tokens", 0) or 0, 0),
            output=max(getattr(counted, "completion_tokens", 0) or 0, 0),
            cached=getattr(getattr(counted, "prompt_tokens_details", None), "cached_tokens", 0) or 0,
        )
        usage = usage.model_copy(update={"usd": self.price(usage) or 0.0})
        return Reply(replies.message(choice.message.content, calls), usage, choice.finish_reason == "length")

    def _failure(self, error: Exception) -> Failure:
        words = _WRAPPING.sub("", str(error).partition("Traceback (most")[0])
        for secret in _secrets(self._settings):
            words = words.replace(secret, "[redacted]")
        if isinstance(error, litellm.ContextWindowExceededError):
            return classify(self.name, 413, words)
        headers = getattr(error, "litellm_response_headers", None) or {}
        return classify(self.name, getattr(error, "status_code", None), words, headers.get("retry-after", ""))


def _secrets(settings: Settings) -> list[str]:
    """A provider's error may quote the key, whatever its format."""
    keys = [value for name, value in os.environ.items() if name.endswith(("_KEY", "_TOKEN"))]
    return [key for key in (settings.api_key, *keys) if key and len(key) >= 8]


@lru_cache(maxsize=256)
def _provider(name: str) -> str:
    try:
        return str(litellm.get_llm_provider(name)[1])
    except Exception:
        return ""


def _info(name: str) -> dict[str, Any]:
    """From litellm's own table. Its look-up functions ask some providers over the network."""
    return dict(litellm.model_cost.get(name) or litellm.model_cost.get(name.partition("/")[2]) or {})


def _wire(message: Message, cache: bool) -> dict[str, Any]:
    wire: dict[str, Any] = {"role": message.role, "content": message.text or (None if message.calls else "")}
    if message.role == "system" and cache:
        wire["content"] = [{"type": "text", "text": message.text, "cache_control": {"type": "ephemeral"}}]
    if message.call_id:
        wire["tool_call_id"] = message.call_id
    if message.calls:
        wire["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for call in message.calls
        ]
    return wire
