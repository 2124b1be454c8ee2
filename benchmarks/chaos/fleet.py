"""A durable Redis and three workers, with the ways to break them."""

import signal
import threading
import time
from contextlib import suppress

import dramatiq

from benchmarks.chaos.wire import Wire
from contemplator.core.settings import ROLES, Settings
from contemplator.operations import archiving
from contemplator.storage.backend import Backend
from contemplator_events.errors import Unavailable
from contemplator_workers.service.broker import Broker
from tests.support.processes import RedisServer, Worker

DURABLE = ("--appendonly", "yes", "--appendfsync", "always")
LEASE_SECONDS = 2
DAILY_BUDGET = 50_000_000


class Fleet:
    def __init__(self, folder, models, random):
        self.folder, self._models, self._random = folder, models, random
        self._keys = {}
        self.redis = RedisServer(folder / "redis", *DURABLE)
        self.wire = Wire(self.redis.port)
        self.shared = {"redis_url": self.wire.url, "archive_dir": folder / "archive"}
        self.backend = Backend.open(Settings(**self.shared | {"redis_url": self.redis.url}))
        self.witnessed = {}
        """The events of each stream that were read before Redis was last killed."""
        self._settings = self.shared | {
            "api_base": models.url,
            "lease_seconds": LEASE_SECONDS,
            "request_timeout_seconds": 6,  # longer than a pause, so that a paused worker wakes with a reply
            "retry_base_seconds": 0.05,
            "max_concurrent_calls": 2,
            "daily_token_budget": DAILY_BUDGET,
        }
        self.workers = [self._start() for _ in range(3)]
        self._paused = set()
        self.faults = {
            "kill -9 of a worker": self.kill_worker,
            "kill -9 of Redis": self.kill_redis,
            "pause past the lease": self.pause_worker,
            "duplicate messages": self.duplicate_messages,
            "dropped connections": self.wire.drop,
            "archiving in use": self.archive,
        }

    def kill_worker(self):
        victim = self._victim()
        victim.kill()
        self.workers[self.workers.index(victim)] = self._start()

    def kill_redis(self):
        log = self.backend.log
        for stream in log.names():
            known = self.witnessed.setdefault(stream, [])
            known += log.read(stream, len(known)).events
        self.redis.kill()
        time.sleep(0.2)
        self.redis.start()

    def pause_worker(self):
        victim = self._victim()
        victim.process.send_signal(signal.SIGSTOP)
        self._paused.add(victim)

        def resume():
            victim.process.send_signal(signal.SIGCONT)
            self._paused.discard(victim)

        threading.Timer(2 * LEASE_SECONDS, resume).start()

    def duplicate_messages(self):
        store, streams = self.backend.store, sorted(self.backend.log.names())
        broker = Broker(store.redis, store.key("dramatiq", self.backend.schedule.queue))
        for stream in self._random.choices(streams, k=8):
            for name in ("look", *ROLES) * 3:
                message = dramatiq.Message(name, name, args=(stream,), kwargs={}, options={})
                store.run(lambda _, message=message: broker.enqueue(message))

    def archive(self):
        for stream in self._random.choices(sorted(self.backend.log.names()), k=8):
            archiving.archive(self.backend.log, stream)

    def logs(self):
        return "".join(path.read_text() for path in (self.folder / "workers").glob("*.log"))

    def close(self):
        for worker in self.workers:
            worker.kill()
        with suppress(Unavailable):
            self.backend.close()
        self.redis.kill()

    def _victim(self):
        """The next worker to call the model, since an idle one has nothing to lose."""
        while not (awake := [worker for worker in self.workers if worker not in self._paused]):
            time.sleep(0.1)
        requests, deadline = self._models.requests, time.monotonic() + 3
        seen = len(requests)
        while time.monotonic() < deadline:
            callers = {self._keys[request.headers["authorization"]] for request in requests[seen:]}
            if busy := [worker for worker in awake if worker in callers]:
                return busy[0]
            time.sleep(0.005)
        return awake[0]

    def _start(self):
        key = f"worker-{len(self._keys):03}"
        worker = Worker(self.folder / "workers", "--port", 0, api_key=key, **self._settings)
        self._keys[f"Bearer {key}"] = worker
        return worker
