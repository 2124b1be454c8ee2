"""The agent's own use of a model server, as its host reports it. Background calls give way to it."""

import ipaddress
import time
from typing import Any, Literal

from contemplator.core.settings import HostModel
from contemplator_events.errors import Error
from contemplator_events.redis.relay import Relay
from contemplator_workers.models.failure import Yielded

POLL_SECONDS = 1
ANSWER_SECONDS = 5
LOCAL_SUFFIXES = (".localhost", ".local", ".internal", ".lan", ".home.arpa")


def is_local(hostname: str) -> bool:
    """True for this machine or a private network. No name is looked up."""
    try:
        return not ipaddress.ip_address(hostname.strip("[]")).is_global
    except ValueError:
        return bool(hostname) and ("." not in hostname or hostname.endswith(LOCAL_SUFFIXES))


class AgentUse:
    """With no host attached, or one that does not say, the agent uses nothing."""

    def __init__(self, relay: Relay, stream: str) -> None:
        self._relay, self._stream = relay, stream

    def is_local(self) -> bool:
        return is_local(str(self._ask().get("hostname") or ""))

    def await_free(self, seconds: float) -> None:
        """Return once the agent has left the server free. Raises Yielded after `seconds`."""
        deadline = time.monotonic() + seconds
        while self._ask("free").get("reached") is False:
            if time.monotonic() > deadline:
                raise Yielded

    def is_kept_waiting(self) -> bool | None:
        """Whether a request of the agent's is kept waiting within the next second. None if nobody knows."""
        reached = self._ask("waiting").get("reached")
        return reached if isinstance(reached, bool) else None

    def _ask(self, until: Literal["free", "waiting"] | None = None) -> dict[str, Any]:
        params = HostModel().model_dump() | ({"until": until, "seconds": POLL_SECONDS} if until else {})
        try:
            return self._relay.ask(self._stream, "describeModel", params, ANSWER_SECONDS)
        except (Error, TimeoutError):
            return {}
