"""Lets one of several attached hosts do a thing that should be done once."""

from contemplator_events.ids import random_id
from contemplator_events.redis.store import Store


def claim(store: Store, name: str, seconds: int) -> bool:
    """True for the first caller in that many seconds."""
    key, token = store.key("claim", name), random_id().encode()
    # The token tells a repeat after a lost reply from another's claim.
    return bool(
        store.run(lambda client: client.set(key, token, nx=True, ex=seconds) or client.get(key) == token)
    )
