"""A dramatiq broker whose consumers block in Redis.

The stock consumer polls: an idle one takes 200 ms to see a message, and each poll writes a heartbeat
to the append-only file.
"""

import time
from typing import Any

import redis
from dramatiq.broker import MessageProxy
from dramatiq.brokers.redis import RedisBroker, _RedisConsumer
from dramatiq.errors import ConnectionClosed

BLOCK_SECONDS = 5
BUSY_SECONDS = 0.01


class _BlockingConsumer(_RedisConsumer):
    def __next__(self) -> MessageProxy | None:
        if not self.message_cache:
            if self.outstanding_message_count >= self.prefetch:
                time.sleep(BUSY_SECONDS)
                return None
            queue = f"{self.broker.namespace}:{self.queue_name}"
            try:
                if not self.broker.client.blmove(queue, queue, BLOCK_SECONDS, "LEFT", "LEFT"):
                    return None
            except (redis.ConnectionError, redis.TimeoutError) as error:
                raise ConnectionClosed(error) from None  # type: ignore[no-untyped-call]
            self.misses = 0  # losing the message to another process is no reason to back off
        message: MessageProxy | None = super().__next__()  # type: ignore[no-untyped-call]
        return message


class Broker(RedisBroker):
    """A Redis broker with no middleware and no delay queues: retries and delays are events in the log."""

    def __init__(self, client: redis.Redis, namespace: str) -> None:
        super().__init__(client=client, namespace=namespace, middleware=[])  # type: ignore[no-untyped-call]

    @property
    def consumer_class(self) -> Any:
        return _BlockingConsumer

    def get_declared_delay_queues(self) -> set[str]:
        return set()
