"""A running worker: a pool of threads for each actor, and the sweep that feeds them."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from functools import partial

import dramatiq

from contemplator.backend import Backend
from contemplator.settings import ROLES
from contemplator_events.errors import Error
from contemplator_workers.actors import Actors
from contemplator_workers.broker import Broker

logger = logging.getLogger("contemplator.worker")

LOOK_THREADS = 3
LONGEST_SLEEP = 2000  # milliseconds
HEARTBEAT_SECONDS = 5


class Service:
    def __init__(self, backend: Backend, threads: int) -> None:
        self.backend = backend
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self._stopping = threading.Event()
        self._pools: list[dramatiq.Worker] = []
        self.actors = Actors(backend, lambda role, stream: self._senders[role](stream))
        # Each role has its own queue and threads, so slow work in one never holds up another.
        self._senders = {role: self._pool(role, partial(self.actors.work, role), threads) for role in ROLES}
        self._send_look = self._pool("look", self.actors.look, LOOK_THREADS)

    def start(self) -> None:
        for pool in self._pools:
            pool.start()
        renewal = self.backend.settings.lease_seconds / 3
        for task, pause in (
            (self._sweep, 0.0),
            (self._announce, HEARTBEAT_SECONDS),
            (self.actors.leases.renew, renewal),
        ):
            threading.Thread(target=self._repeat, args=(task, pause), daemon=True).start()
        logger.info("worker %s serves %s", self.name, self.backend.store.address)

    def stop(self, grace_seconds: float) -> None:
        """Take no more jobs, give the running ones time to end, then hand the rest back."""
        self._stopping.set()
        self.actors.leases.close()
        for pool in self._pools:
            for consumer in pool.consumers.values():
                consumer.stop()
        deadline = time.monotonic() + grace_seconds
        while self.actors.leases.held and time.monotonic() < deadline:
            time.sleep(0.05)
        try:
            self.actors.leases.release_all()
            self.backend.schedule.announce(self.name, 0)
        except Error as error:
            logger.warning("%s", error)
        logger.info("worker %s has stopped", self.name)

    def _pool(self, name: str, function: Callable[[str], None], threads: int) -> Callable[[str], object]:
        store = self.backend.store
        broker = Broker(store.redis, store.key("dramatiq", self.backend.schedule.queue))

        def act(stream: str) -> None:
            try:
                function(stream)
            except Error as error:  # the stream's mark brings it back
                logger.warning("%s of %s: %s", name, stream, error)

        actor = dramatiq.actor(actor_name=name, queue_name=name, broker=broker)(act)
        pool = dramatiq.Worker(broker, worker_threads=threads, worker_timeout=5000)
        pool.queue_prefetch = threads  # a message that no thread can take is left to other workers
        self._pools.append(pool)
        return lambda stream: store.run(lambda _: actor.send(stream))

    def _sweep(self) -> None:
        if self._stopping.is_set():
            time.sleep(1)
            return
        streams, soonest = self.backend.schedule.claim(self.actors.recheck)
        for stream in streams:
            self._send_look(stream)
        if soonest != 0:
            self.backend.schedule.await_mark(min(soonest or LONGEST_SLEEP, LONGEST_SLEEP))

    def _announce(self) -> None:
        if not self._stopping.is_set():
            self.backend.schedule.announce(self.name, 3000 * HEARTBEAT_SECONDS)

    def _repeat(self, task: Callable[[], None], pause: float) -> None:
        while True:
            try:
                task()
                time.sleep(pause)
            except Error as error:
                logger.warning("%s", error)
                time.sleep(1)
