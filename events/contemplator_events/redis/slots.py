"""A limit on concurrent calls to one model, across all workers.

A place in the line counts only while its job's lease is held, so a worker that dies frees its own.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from contemplator_events.errors import LeaseLost, Unavailable
from contemplator_events.redis.schedule import Lease
from contemplator_events.redis.store import Store

POLL_SECONDS = 0.05


@contextmanager
def slot(store: Store, model: str, limit: int, lease: Lease) -> Iterator[None]:
    """Wait for a turn, first come first served. A limit of 0 is no limit."""
    if not limit:
        yield
        return
    ticket = f"{lease.token} {lease.role}:{lease.stream}"
    try:
        while (answer := store.script("slot", model, limit, ticket)) != b"go":
            if answer == b"lease":
                raise LeaseLost(f"the {lease.role} lease on {lease.stream} has expired")
            time.sleep(POLL_SECONDS)
        yield
    finally:
        with suppress(Unavailable):  # the place ends with the lease
            store.run(lambda client: client.zrem(store.key("calls", model), ticket))
