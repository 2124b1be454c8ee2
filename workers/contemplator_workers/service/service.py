"""A running worker: a pool of threads for each actor, and the sweep that feeds them."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import dramatiq

from contemplator import clock
from contemplator.core.settings import ROLES
from contemplator.operations import archiving
from contemplator.storage.backend import Backend
from contemplator_events.errors import Deleted, Error, LeaseLost, StreamRebuilt, UnreadableEvent
from contemplator_events.redis.schedule import Lease
from contemplator_events.types.records import Role
from contemplator_events.types.work import JobFailed
from contemplator_workers.service import logs
from contemplator_workers.service.actors import Actors
from contemplator_workers.service.broker import Broker

logger = logging.getLogger("contemplator.worker")

LOOK_THREADS = 8  # the first look at a long session keeps one for the whole fold
MAX_SLEEP_MS = 2000
HEARTBEAT_SECONDS = 5


def worker_name(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


class Service:
    """One worker process. `threads` is how many jobs of each role it runs at a time."""

    def __init__(self, backend: Backend, threads: int, roles: Sequence[Role] = ROLES) -> None:
        self.backend = backend
        self.name = worker_name(os.getpid())
        self.roles = roles
        backend.log.archive.fleet = None  # a worker that cannot see the archive has nobody to ask
        self._stopping = threading.Event()
        self._pools: list[dramatiq.Worker] = []
        self.actors = Actors(backend, self._send)
        # Each role has its own queue and threads, so slow work in one never holds up another.
        self._senders = {
            role: self._pool(role, partial(self.actors.work, role), threads if role in roles else 0)
            for role in ROLES
        }
        self._send_look = self._pool("look", self.actors.look, LOOK_THREADS)

    def start(self) -> None:
        for pool in self._pools:
            pool.start()
        settings = self.backend.settings
        tasks: list[tuple[Callable[[], None], float]] = [
            (self._sweep, 0.0),
            (self._announce, HEARTBEAT_SECONDS),
            (self.actors.leases.renew, settings.lease_seconds / 3),
        ]
        # The embedded runtime's keeper archives for it. A fleet does so only to a folder that was chosen.
        if settings.archive_dir and settings.archive_after_days and not self.backend.runtime:
            tasks.append((self._archive, archiving.pause(settings.archive_after_days)))
        for task, pause in tasks:
            threading.Thread(target=self._repeat, args=(task, pause), daemon=True).start()
        logger.info("worker %s serves %s as %s", self.name, self.backend.store.address, ", ".join(self.roles))

    def stop(self, grace_seconds: float, hurry: threading.Event | None = None) -> None:
        """Take no more jobs, give the running ones time to end, then hand the rest back."""
        self._stopping.set()
        self.actors.leases.close()
        for pool in self._pools:
            for consumer in pool.consumers.values():
                consumer.stop()
        deadline = time.monotonic() + grace_seconds
        hurry = hurry or threading.Event()
        logger.info("worker %s is stopping, with %d jobs running", self.name, len(self.actors.leases.held))
        try:
            self.backend.schedule.announce(self.name, self.roles, 0)
            while self.actors.leases.held and time.monotonic() < deadline and not hurry.wait(0.05):
                pass
            for lease in list(self.actors.leases.held):
                self._hand_back(lease)
        except Error as error:
            logger.warning("%s", error)
        logger.info("worker %s has stopped", self.name)

    def _hand_back(self, lease: Lease) -> None:
        """End the job's run, so that the next worker does not take it for a crash and count an attempt."""
        projector = self.actors.ledgers.of(lease.stream)
        with suppress(LeaseLost, StreamRebuilt, Deleted, UnreadableEvent), projector.read() as state:
            for role, run in state.work.latest.items():
                if role == lease.role and not run.ended:
                    cause = "its worker was stopped, and handed the job back"
                    stopped = JobFailed(run=run.started.run, at=clock.now(), kind="stopped", cause=cause)
                    self.backend.log.append(lease.stream, [stopped], epoch=projector.epoch, lease=lease)
        self.backend.schedule.release(lease)

    def _send(self, role: Role, stream: str) -> None:
        """Messages for a role that nobody serves would pile up. Its job is offered again later."""
        if role in self.roles or role in self.backend.schedule.served_roles():
            self._senders[role](stream)

    def _pool(self, name: str, function: Callable[[str], None], threads: int) -> Callable[[str], object]:
        store = self.backend.store
        broker = Broker(store.redis, store.key("dramatiq", self.backend.schedule.queue))

        def act(stream: str) -> None:
            with logs.about(role=name, stream=stream):
                try:
                    function(stream)
                except Error as error:  # the stream's mark brings it back
                    logger.warning("%s of %s: %s", name, stream, error)

        actor = dramatiq.actor(actor_name=name, queue_name=name, broker=broker)(act)
        if threads:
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
            self.backend.schedule.await_mark(min(soonest or MAX_SLEEP_MS, MAX_SLEEP_MS))

    def _announce(self) -> None:
        if not self._stopping.is_set():
            self.backend.schedule.announce(self.name, self.roles, 3000 * HEARTBEAT_SECONDS)

    def _archive(self) -> None:
        try:
            for stream in archiving.archive_idle(self.backend.log, self.backend.settings.archive_after_days):
                logger.info("archived %s", stream)
        except Error as error:  # a full disk is not worth a new try each second
            logger.error("%s", error)

    def _repeat(self, task: Callable[[], None], pause: float) -> None:
        while True:
            try:
                task()
                time.sleep(pause)
            except Error as error:
                logger.warning("%s", error)
                time.sleep(1)
            except Exception:  # or the worker would look alive with no sweep, or lose every lease
                logger.exception("a fault in contemplator")
                time.sleep(1)
