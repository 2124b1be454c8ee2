"""How long a killed worker's job waits for another, with every setting at its default."""

import threading
import time

import contemplator
from benchmarks.chaos.fleet import DURABLE
from tests.support.processes import RedisServer, Worker, until
from tests.support.scripts import agents, in_turn
from tests.support.sessions import Chat

LIMIT_SECONDS = 30


def measure(folder, models):
    """Nearly the worst case: the lease is fresh, and the other worker has yet to start and load litellm."""
    killed = threading.Event()
    model = models.add(in_turn(lambda request: killed.wait(120) and agents()(request), agents()))
    redis = RedisServer(folder / "redis", *DURABLE)
    settings = {"redis_url": redis.url, "api_base": models.url}
    workers = [Worker(folder, "--port", 0, **settings)]
    try:
        with contemplator.connect(redis.url, model=model.name, observe_after_tokens=1) as client:
            session, store = client.session("s"), client._connection.backend.store
            session.publish(Chat().facts(1).entries)
            until(model.requests, 120)
            fresh = client._connection.backend.settings.lease_seconds * 1000 - 200
            until(lambda: store.redis.pttl(store.key("lease", "observer", "session:s")) > fresh)
            workers[0].kill()
            start = time.monotonic()
            killed.set()
            workers.append(Worker(folder, "--port", 0, **settings))
            until(lambda: not session.status()["backlog"]["entries"], 120)
            return time.monotonic() - start
    finally:
        for process in (*workers, redis):
            process.kill()
