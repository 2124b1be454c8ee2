"""The model in each of the exam's roles, reached through litellm and the cache."""

import json
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from benchmarks.exam.cache import Cache
from contemplator import Error
from contemplator.core.text.tokens import count

ROLES = ("writer", "memory", "summary", "answerer", "grader")
MAX_LINE_CHARACTERS = 1900

Json = dict[str, Any]
Form = TypeVar("Form", bound=BaseModel)


class BadReply(Error):
    """A reply that cannot be used. Its text is also what the model is told."""


class RequestFailed(Error):
    def __init__(self, text: str, status: int) -> None:
        super().__init__(text)
        self.status = status


@dataclass
class Model:
    """`sent` counts the requests that the cache could not answer."""

    role: str
    name: str
    base: str | None
    key: str | None
    timeout_seconds: float
    cache: Cache
    sent: int = 0

    def write(self, messages: list[Json]) -> str:
        """A reply in plain text."""
        return self._ask({"messages": messages}, _not_empty)

    def fill(self, messages: list[Json], tool: str, form: type[Form], check: Callable[[Form], None]) -> Form:
        """A reply in the shape of `form`, as a call of `tool` or as JSON. `check` may raise BadReply."""

        def accept(text: str) -> str:
            try:
                filled = form.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
            except ValidationError as error:
                faults = (f"{'.'.join(map(str, one['loc']))} {one['msg']}" for one in error.errors()[:5])
                raise BadReply(f"it is not a valid call of {tool}: {'; '.join(faults).strip()}") from None
            check(filled)
            return filled.model_dump_json()

        function = {"name": tool, "description": form.__doc__, "parameters": form.model_json_schema()}
        request = {"messages": messages, "tools": [{"type": "function", "function": function}]}
        return form.model_validate_json(self._ask(request, accept))

    def send(self, request: Json, retries: int = 2) -> Json:
        """One request, past the cache. Returns the reply's `message` and `finish_reason`."""
        from contemplator_workers.models.lite import litellm  # takes seconds

        self.sent += 1
        try:
            name = self.name
            if self.base and name.partition("/")[0] not in litellm.provider_list:
                name = f"openai/{name}"
            key = self.key
            if self.base and not key and not litellm.validate_environment(name)["keys_in_environment"]:
                key = "none"  # a local server needs no key, but the client libraries insist on one
            choice = litellm.completion(
                model=name,
                api_base=self.base,
                api_key=key,
                timeout=self.timeout_seconds,
                max_retries=retries,
                **json.loads(json.dumps(request)),  # litellm may change what it is given
            ).choices[0]
        except Exception as error:  # litellm's errors share no base class
            cause = " ".join(str(error).partition("Traceback (most")[0].split())
            if self.key:
                cause = cause.replace(self.key, "[redacted]")
            status = getattr(error, "status_code", None) or 500
            raise RequestFailed(f"the {self.role}'s request to {self.name} failed: {cause}", status) from None
        message = {"role": "assistant", "content": choice.message.content}
        if choice.message.tool_calls:
            message["tool_calls"] = [call.model_dump() for call in choice.message.tool_calls]
        return {"message": message, "finish_reason": choice.finish_reason}

    def _ask(self, request: Json, accept: Callable[[str], str]) -> str:
        """Only an accepted reply is cached, and under the first request even if it took a corrective turn."""

        def accepted(reply: Json) -> str:
            if reply["finish_reason"] == "length":
                raise BadReply("it was cut off by the length limit")
            return accept(_text(reply))

        def ask() -> str:
            reply = self.send(request)
            try:
                return accepted(reply)
            except BadReply as fault:
                advice = f"That reply cannot be used: {fault}. Give the whole reply again, mended."
            turn = [message("assistant", _text(reply) or "(empty)"), message("user", advice)]
            try:
                return accepted(self.send(request | {"messages": request["messages"] + turn}))
            except BadReply as fault:
                raise Error(
                    f"the {self.role}'s reply cannot be used, even after a correction: {fault}"
                ) from None

        return self.cache.reply({"model": self.name, **request}, ask)


def prompt(name: str, **values: object) -> Json:
    """A system message from the prompts' folder."""
    text = (Path(__file__).parent / "prompts" / f"{name}.md").read_text("utf-8")
    return message("system", text.format(**values))


def message(role: str, text: str) -> Json:
    """Very long lines are wrapped, since some readers cut them."""
    lines = (
        textwrap.fill(line, MAX_LINE_CHARACTERS, break_on_hyphens=False)
        if len(line) > MAX_LINE_CHARACTERS
        else line
        for line in text.split("\n")
    )
    return {"role": role, "content": "\n".join(lines)}


def input_tokens(request: Json) -> int:
    """A request's size by the counter that measures the source, since providers count in their own ways."""
    calls = [call["function"] for one in request["messages"] for call in one.get("tool_calls") or ()]
    parts = [one.get("content") or "" for one in request["messages"]] + calls + request.get("tools", [])
    return sum(count(part if isinstance(part, str) else json.dumps(part)) for part in parts)


def _text(reply: Json) -> str:
    calls = reply["message"].get("tool_calls")
    return calls[0]["function"]["arguments"] if calls else reply["message"]["content"] or ""


def _not_empty(text: str) -> str:
    if not text.strip():
        raise BadReply("it is empty")
    return text.strip()
