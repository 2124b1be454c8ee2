"""The relay: workers borrow the host's model over Redis pub/sub.

So nothing of a request is stored, and a host is attached exactly while
its connection lives. A host listens on P:relay:HASH_OF_STREAM:HOST and answers on P:relay-reply:ID.
"""

import json
import time
from collections.abc import Sequence
from typing import Any

from contemplator_events.errors import Error
from contemplator_events.ids import fingerprint, random_id
from contemplator_events.redis.store import Store

CHECK_SECONDS = 0.5


class HostGone(Error):
    """No host is attached to the stream, or it left before it had answered."""


class Relay:
    def __init__(self, store: Store) -> None:
        self._store = store

    def hosts(self, stream: str) -> list[bytes]:
        pattern = self._store.key("relay", fingerprint(stream), "*")
        return sorted(self._store.run(lambda client: client.pubsub_channels(pattern)))

    def ask(self, stream: str, method: str, params: dict[str, Any], seconds: float) -> dict[str, Any]:
        """One host's answer. Raises HostGone or TimeoutError."""
        hosts, reply_to = self.hosts(stream), self._store.key("relay-reply", random_id())
        request = json.dumps({"replyTo": reply_to, "method": method, "params": params})
        deadline = time.monotonic() + seconds

        def exchange(client: Any) -> dict[str, Any] | None:
            with client.pubsub() as listener:
                listener.subscribe(reply_to)
                listener.get_message(timeout=seconds)  # the confirmation
                attached = hosts and client.publish(hosts[0], request)
                while attached and time.monotonic() < deadline:
                    if (message := listener.get_message(timeout=CHECK_SECONDS)) and message[
                        "type"
                    ] == "message":
                        return dict(json.loads(message["data"]))
                    attached = client.pubsub_numsub(hosts[0])[0][1]
            if not attached:
                raise HostGone("no host is attached")
            return None

        if (answer := self._store.run(exchange)) is None:
            raise TimeoutError
        return answer

    def listen(self, streams: Sequence[str]) -> "Listener":
        return Listener(self._store, streams)


class Listener:
    """A host's end."""

    def __init__(self, store: Store, streams: Sequence[str]) -> None:
        self._store = store
        self._subscription = store.run(lambda client: client.pubsub())
        channels = [store.key("relay", fingerprint(stream), random_id()) for stream in streams]
        store.run(lambda _: self._subscription.subscribe(*channels))
        for _ in channels:
            store.run(lambda _: self._subscription.get_message(timeout=5))

    def receive(self, seconds: float) -> dict[str, Any] | None:
        message = self._store.run(lambda _: self._subscription.get_message(timeout=seconds))
        return json.loads(message["data"]) if message and message["type"] == "message" else None

    def answer(self, request: dict[str, Any], reply: dict[str, Any]) -> None:
        self._store.run(lambda client: client.publish(request["replyTo"], json.dumps(reply)))

    def close(self) -> None:
        self._subscription.close()
