"""A model that the worker calls itself, through litellm, with its own keys."""

import json
import os
import re
from concurrent.futures import CancelledError
from typing import Any
from urllib.parse import urlsplit

from contemplator.core.settings import SessionSettings, Settings
from contemplator_events.types.records import Usage
from contemplator_workers.models import catalog, quirks, replies
from contemplator_workers.models.agent_use import AgentUse
from contemplator_workers.models.errors import classify
from contemplator_workers.models.failure import Failure, Yielded
from contemplator_workers.models.lite import litellm, within
from contemplator_workers.models.model import THINKING_TOKENS, Reply, Request, least
from contemplator_workers.models.transcript import Transcript, Turn

OLLAMA_WINDOW_TOKENS = 16_384  # its own default is as little as 4,096, and a larger one takes memory

_WRAPPING = re.compile(r"^(?:(?:litellm\.)?\w+(?:Error|Exception)\s*[:-]\s*)+")
_REASONING_FIELDS = ("reasoning_content", "thinking_blocks", "reasoning_items", "reasoning_details")
_CACHE_MARK = {"type": "ephemeral"}


class DirectModel:
    """A `Model` that is called through litellm."""

    def __init__(
        self, name: str, settings: Settings, chosen: SessionSettings, agent_use: AgentUse | None = None
    ) -> None:
        """`settings` are the worker's, and `chosen` the session's."""
        self.name = name
        self.quirks = quirks.of(name)
        self._settings = settings
        self._agent_use = agent_use
        self._transcript = Transcript()
        self._facts = facts = catalog.facts_of(name)
        self._route = name if catalog.provider_of(name) else f"openai/{name}"
        # `ollama/` would paste the tools into the prompt, and not say when a reply is cut off.
        self._route = re.sub(r"^ollama/", "ollama_chat/", self._route)
        self._provider = catalog.provider_of(self._route)
        self._effort = catalog.effort_for(facts, chosen.reasoning_effort)
        unasked = "medium" if catalog.thinks_unasked(name, facts) else ""
        self.thinking_tokens = THINKING_TOKENS.get(self._effort or unasked, 0)
        self.window: int = facts.get("max_input_tokens") or 0
        self.max_output: int = facts.get("max_output_tokens") or 0
        if self._provider == "ollama_chat":
            self.window = chosen.model_window or least(self.window, OLLAMA_WINDOW_TOKENS)
            self._facts = {"input_cost_per_token": 0}
        self.hostname = _hostname(settings.api_base, self._provider)

    def price(self, usage: Usage) -> float | None:
        return catalog.price(self._facts, usage)

    def fault(self) -> Failure | None:
        """What stops this model from being called at all, found without a request."""
        if not catalog.provider_of(self.name) and not self._settings.api_base:
            return Failure(
                "model", f"unknown model {self.name}: name it as litellm does, such as openai/gpt-5-mini"
            )
        return None

    def missing_keys(self) -> list[str]:
        if self._settings.api_key or self._settings.api_base or self._provider == "ollama_chat":
            return []
        found = litellm.validate_environment(self.name)
        return [] if found["keys_in_environment"] else list(found["missing_keys"])

    def complete(self, request: Request, seconds: float, yields: bool = False) -> Reply:
        if fault := self.fault():
            raise fault
        call = litellm.acompletion(
            **self._arguments(request),
            max_retries=0,
            timeout=seconds + 1,
            api_base=self._settings.api_base,
            api_key=self._key(),
        )
        interrupted = self._agent_use.is_kept_waiting if yields and self._agent_use else None
        try:
            return self._reply(request, within(seconds, call, interrupted))
        except TimeoutError:
            raise Failure("timeout", f"{self.name} timed out: no reply in {seconds:g} seconds") from None
        except CancelledError:
            raise Yielded from None
        except Exception as error:  # litellm's errors share no base class
            raise self._failure(error) from None

    def _arguments(self, request: Request) -> dict[str, Any]:
        route, known = self._route, self.quirks
        if known.wants_responses and "/responses/" not in route:
            route = f"{self._provider}/responses/{route.removeprefix(f'{self._provider}/')}"
        turns = self._transcript.turns(request, known.no_tools)
        arguments: dict[str, Any] = {
            "model": route,
            "messages": [_wire(turn, turn.cached and self._needs_cache_marks()) for turn in turns],
            "max_completion_tokens"
            if known.wants_max_completion_tokens
            else "max_tokens": request.max_output,
        }
        if not known.no_tools:
            tools = json.loads(json.dumps(request.tools))  # litellm changes them in place
            arguments["tools"] = [{"type": "function", "function": tool} for tool in tools]
        if self._effort:
            arguments["reasoning_effort"] = self._effort
            if not self._facts and self._provider in ("openai", "azure"):  # or litellm would drop it
                arguments["allowed_openai_params"] = ["reasoning_effort"]
        if self._provider == "ollama_chat":
            arguments["num_ctx"] = self.window
        return arguments

    def _needs_cache_marks(self) -> bool:
        """Claude caches only what is marked, whoever serves it. The others cache by themselves."""
        resold = "claude" in self.name and self._provider != "openai"
        return self._provider == "anthropic" or (resold and bool(self._facts.get("supports_prompt_caching")))

    def _key(self) -> str | None:
        """A local server needs no key, but the client libraries insist on one."""
        if self._settings.api_base and not self._settings.api_key:
            return None if litellm.validate_environment(self._route)["keys_in_environment"] else "none"
        return self._settings.api_key

    def _reply(self, request: Request, response: Any) -> Reply:
        choice = response.choices[0]
        calls = [
            (call.id, call.function.name, call.function.arguments) for call in choice.message.tool_calls or []
        ]
        self._transcript.keep(request, choice.message.model_dump(), [call[0] for call in calls])
        message = replies.message(choice.message.content, calls)
        return Reply(
            message, self._usage(getattr(response, "usage", None), response), choice.finish_reason == "length"
        )

    def _usage(self, counted: Any, response: Any) -> Usage:
        """Priced as the provider reports, or else by the table, or else by the model that says it answered."""
        usage = Usage(
            input=_count(counted, "prompt_tokens"),
            output=_count(counted, "completion_tokens"),
            cached=_count(getattr(counted, "prompt_tokens_details", None), "cached_tokens"),
        )
        usd = getattr(counted, "cost", None)
        if not isinstance(usd, int | float) or not 0 <= usd < float("inf"):
            details = getattr(counted, "prompt_tokens_details", None)
            writes = _count(counted, "cache_creation_input_tokens") or _count(details, "cache_write_tokens")
            facts = self._facts or catalog.facts_of(f"{self._provider}/{response.model}")
            usd = catalog.price(facts, usage, writes) or 0.0
        return usage.model_copy(update={"usd": float(usd)})

    def _failure(self, error: Exception) -> Failure:
        words = _WRAPPING.sub("", str(error).partition("Traceback (most")[0])
        for secret in _secrets(self._settings):
            words = words.replace(secret, "[redacted]")
        given = getattr(error, "litellm_response_headers", None) or getattr(
            getattr(error, "response", None), "headers", None
        )
        headers = {str(name).lower(): str(value) for name, value in (given or {}).items()}
        overflow = isinstance(error, litellm.ContextWindowExceededError)
        return classify(self.name, getattr(error, "status_code", None), words, headers, overflow)


def _count(counted: Any, name: str) -> int:
    return max(getattr(counted, name, 0) or 0, 0)


def _secrets(settings: Settings) -> list[str]:
    """A provider's error may quote the key, whatever its format."""
    keys = [value for name, value in os.environ.items() if name.endswith(("_KEY", "_TOKEN"))]
    return [key for key in (settings.api_key, *keys) if key and len(key) >= 8]


def _hostname(api_base: str | None, provider: str) -> str:
    prefix = provider.removesuffix("_chat").upper()
    url = api_base or os.environ.get(f"{prefix}_API_BASE") or os.environ.get(f"{prefix}_BASE_URL")
    if not url:
        return "localhost" if provider in ("ollama_chat", "lm_studio", "llamafile") else ""
    return urlsplit(url).hostname or ""


def _wire(turn: Turn, cached: bool) -> dict[str, Any]:
    message, original = turn.message, turn.original or {}
    wire: dict[str, Any] = {"role": message.role, "content": message.text or (None if message.calls else "")}
    if cached and message.role == "tool":
        wire["cache_control"] = _CACHE_MARK
    elif cached:
        wire["content"] = [{"type": "text", "text": message.text, "cache_control": _CACHE_MARK}]
    if message.call_id:
        wire["tool_call_id"] = message.call_id
    own = original.get("provider_specific_fields") or {}
    wire |= {name: value for name in _REASONING_FIELDS if (value := original.get(name) or own.get(name))}
    if "thought_signatures" in own:
        wire["provider_specific_fields"] = {"thought_signatures": own["thought_signatures"]}
    if message.calls:
        # A call's signature is kept, but its arguments are ours: a server refuses broken JSON, even its own.
        wire["tool_calls"] = [
            {name: value for name, value in given.items() if value is not None and name != "index"}
            | {"id": call.id, "function": {"name": call.name, "arguments": json.dumps(call.arguments)}}
            for call, given in zip(message.calls, original["tool_calls"], strict=True)
        ]
    return wire
