"""A program's own model, given as a callable, as the workers reach it over the relay."""

import asyncio
import inspect
import json
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from contemplator.core.text import tokens
from contemplator.formats import chat
from contemplator.formats.rows import Row, items, mapping
from contemplator_events.types.records import Message, Usage


class LentModel:
    """Each request has its own thread. A coroutine runs on `loop` while that is running, and else on a new one."""

    def __init__(self, model: Callable[..., Any], style: chat.Style) -> None:
        self._model, self._style = model, style
        self.loop: asyncio.AbstractEventLoop | None = None
        with suppress(RuntimeError):
            self.loop = asyncio.get_running_loop()

    def __call__(self, method: str, params: Row, answer: Callable[[Row], None]) -> None:
        if method == "describeModel":
            answer({"provider": "python", "id": "callable"})
        else:
            threading.Thread(target=lambda: answer(self._try(params)), daemon=True).start()

    def _try(self, params: Row) -> Row:
        try:
            return self._complete(params)
        except Exception as error:  # the worker judges it, and `status` shows it
            status = getattr(error, "status_code", None)
            return {
                "error": f"{type(error).__name__}: {error}",
                "status": status if isinstance(status, int) else 0,
            }

    def _complete(self, params: Row) -> Row:
        turns = [
            Message(**{name: turn[name] for name in Message.model_fields}) for turn in params["messages"]
        ]
        request = self._style.request(turns) | {"max_tokens": params["maxOutput"]}
        if params["tools"]:
            request["tools"] = [self._style.tool(tool.get("function", tool)) for tool in params["tools"]]
        given = self._model(**request)
        if inspect.isawaitable(given):
            given = self._await(asyncio.wait_for(given, params["seconds"]))
        response = {"content": given} if isinstance(given, str) else chat.plain(given)
        choice = next(map(mapping, items(response.get("choices"))), {})
        ((_, reply),) = self._style.parts(choice.get("message", response) | {"role": "assistant"})
        calls = [call.model_dump() for call in reply["calls"]]
        usage = self._style.usage(response)
        if not usage.tokens:  # the budget must still count it
            written = reply["text"] + json.dumps(calls)
            usage = Usage(input=tokens.estimate(json.dumps(request)), output=tokens.estimate(written))
        is_cut = choice.get("finish_reason") == "length" or response.get("stop_reason") == "max_tokens"
        return {"text": reply["text"], "calls": calls, "cutOff": is_cut, "usage": usage.model_dump()}

    def _await(self, reply: Awaitable[Any]) -> Any:
        async def awaited() -> Any:
            return await reply

        if self.loop and self.loop.is_running():
            return asyncio.run_coroutine_threadsafe(awaited(), self.loop).result()
        return asyncio.run(awaited())
