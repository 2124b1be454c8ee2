"""Imports litellm so that it stays off the network and out of `.env` files, and gives its calls a deadline."""

import asyncio
import logging
import os
import threading
from collections.abc import Callable, Coroutine
from typing import Any

os.environ.update(
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_OFFLINE_MODE="true",
    LITELLM_MODE="PRODUCTION",
)

import litellm

__all__ = ["litellm", "within"]

litellm.suppress_debug_info = True
litellm.drop_params = True
logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)  # its messages can quote a request

_loop = asyncio.new_event_loop()  # one for the process, since litellm keeps its connections per loop
threading.Thread(target=_loop.run_forever, daemon=True).start()


def within(
    seconds: float, call: Coroutine[Any, Any, Any], interrupted: Callable[[], bool | None] | None = None
) -> Any:
    """Raises TimeoutError. litellm's own timeout is per read, so a trickling reply would outlast it.

    `interrupted` is asked again while it says False. If it says True, this raises CancelledError.
    """
    future = asyncio.run_coroutine_threadsafe(asyncio.wait_for(call, seconds), _loop)

    def watch() -> None:
        while interrupted and not future.done() and (answer := interrupted()) is not None:
            if answer:
                future.cancel()

    if interrupted:
        threading.Thread(target=watch, daemon=True).start()
    return future.result(seconds + 5)
