"""Prints, as JSON, what is found of each model named on the command line. `doctor` runs it.

With `--call` first, each model is sent one small request. A finding is a level and a text.
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import replace

from contemplator import config
from contemplator.core.settings import Settings
from contemplator_events.types.records import Message
from contemplator_workers.models import replies
from contemplator_workers.models.direct import DirectModel
from contemplator_workers.models.failure import Failure
from contemplator_workers.models.model import Reply, Request, least

ANSWER_TOKENS = 1000
MAX_REQUESTS = 4
TOOL = {
    "name": "report",
    "description": "Report a word.",
    "parameters": {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]},
}
MESSAGES = (
    Message(role="system", text="This is a test of the connection. Answer only with a tool call."),
    Message(role="user", text='Call `report` with the word "ready".'),
)


def findings(name: str, settings: Settings, call: bool) -> Iterator[tuple[str, str]]:
    model = DirectModel(name, settings, settings)
    if failure := model.fault():
        yield "error", failure.cause
    elif missing := model.missing_keys():
        yield "error", f"{name} has no key: set {' and '.join(missing)}"
    elif not call:
        yield "ok", f"{name} is configured"
    else:
        try:
            reply = _ask(model, settings.request_timeout_seconds)
        except Failure as refusal:
            yield "error", refusal.cause
            return
        yield _tools(model, reply)
        yield _window(model, settings)
        yield _price(model, settings, reply)


def _ask(model: DirectModel, seconds: float) -> Reply:
    """A refusal that says how to ask instead is followed, as in a job."""
    for _ in range(MAX_REQUESTS - 1):
        before = replace(model.quirks)
        try:
            return model.complete(_request(model), seconds)
        except Failure as failure:
            if not model.quirks.learn(failure) or model.quirks == before:
                raise
    return model.complete(_request(model), seconds)


def _request(model: DirectModel) -> Request:
    room = least(ANSWER_TOKENS + model.thinking_tokens, model.max_output, model.quirks.max_output)
    return Request(MESSAGES, [TOOL], room)


def _tools(model: DirectModel, reply: Reply) -> tuple[str, str]:
    if any(call.name == TOOL["name"] for call in reply.message.calls):
        return "ok", f"{model.name} answers, and calls tools"
    if replies.calls_in_text(reply.message.text, [TOOL]):
        return "warning", f"{model.name} answers, but writes its tool calls as text, which is less reliable"
    return "error", f"{model.name} answers, but did not call the tool that it was asked to: choose another"


def _window(model: DirectModel, settings: Settings) -> tuple[str, str]:
    if settings.model_window and 0 < model.window < settings.model_window:
        return "warning", f"{model.name} has a window of {model.window:,} tokens, less than model_window says"
    if window := settings.model_window or model.window:
        source = "as model_window says" if settings.model_window else "by default"
        return "ok", f"{model.name} is used with a window of {window:,} tokens, {source}"
    return "warning", f"the window of {model.name} is not known: set model_window"


def _price(model: DirectModel, settings: Settings, reply: Reply) -> tuple[str, str]:
    cost = f"this call took {reply.usage.tokens:,} tokens"
    if model.price(reply.usage) is not None:
        return "ok", f"the price of {model.name} is known: {cost}, for ${reply.usage.usd:.6f}"
    level = "error" if settings.daily_usd_budget or settings.session_usd_budget else "warning"
    known = f"is known only after a call (${reply.usage.usd:.6f})" if reply.usage.usd else "is not known"
    return level, f"the price of {model.name} {known}, so a budget in dollars refuses it; {cost}"


if __name__ == "__main__":
    calls = sys.argv[1:2] == ["--call"]
    names, own = sys.argv[2:] if calls else sys.argv[1:], config.read({})[0]
    print(json.dumps([finding for name in names for finding in findings(name, own, calls)]))
