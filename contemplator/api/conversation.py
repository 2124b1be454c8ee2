"""A conversation, as an agent's loop sees it."""

import asyncio
import threading
from typing import Any, Self

from contemplator.engine.lending import LentModel
from contemplator.engine.loop import Loop
from contemplator.formats import chat


class Conversation:
    """An agent's messages, with memory. Get one from `Client.conversation`, and use it in a `with` block.

    A message or a call is a dict, or the SDK's own object, in the conversation's style. If Redis cannot be reached,
    no method raises: a warning goes to the `contemplator` logger, and what was appended is stored once it is back.
    It is safe to use from several threads. From asyncio, use `async with` and the methods that start with `a`.
    """

    def __init__(self, loop: Loop, style: chat.Style, model: LentModel | None) -> None:
        self.id = loop.live.session.id
        self._loop, self._style, self._model = loop, style, model
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        return f"Conversation({self.id!r})"

    def tools(self) -> list[dict[str, Any]]:
        """The schemas of the memory's tools, to send beside your own."""
        return self._loop.definitions()

    def append(self, *messages: Any) -> None:
        """Record messages. A system message stands first in every request, and is not stored.

        Raises `BadInput`, and keeps none of them, for a message in another style, one of over 64 million characters,
        or a result that answers no call of the last reply.
        """
        with self._lock:
            self._loop.append([chat.plain(message) for message in messages])

    def request(self) -> list[dict[str, Any]]:
        """The messages to send now: compacted if that is due, with the project's notes, probes and reminders.

        It never waits for a model. Between compactions each answer starts with the one before, less a transient
        reminder at its end. A call that still has no result is given one that says it was interrupted.
        """
        with self._lock:
            return self._loop.request()

    def answer(self, call: Any) -> dict[str, Any] | None:
        """The result to append, if the call is of one of `tools` or a guard blocks it. With None, run it yourself.

        A guard's warning goes into the next request. Raises `BadInput` if the call has no name.
        """
        with self._lock:
            return self._loop.answer(self._style.call(chat.plain(call)))

    def close(self, timeout: float | None = None) -> None:
        """Have the last messages observed and dreamt of, and stop the background threads.

        It waits at most `timeout` seconds for that work, by default the setting `quit_seconds`, and one more for the
        threads. What is left stays due.
        """
        with self._lock:
            self._loop.close(self._loop.live.connection.settings.quit_seconds if timeout is None else timeout)

    async def aappend(self, *messages: Any) -> None:
        """`append`, off the event loop."""
        await asyncio.to_thread(self.append, *messages)

    async def arequest(self) -> list[dict[str, Any]]:
        """`request`, off the event loop."""
        return await asyncio.to_thread(self.request)

    async def aanswer(self, call: Any) -> dict[str, Any] | None:
        """`answer`, off the event loop."""
        return await asyncio.to_thread(self.answer, call)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        if self._model:
            self._model.loop = asyncio.get_running_loop()
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)
