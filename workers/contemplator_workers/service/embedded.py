"""The life of an embedded worker: it serves one queue, and exits when nobody needs it."""

import threading

from contemplator.core.settings import Settings
from contemplator.runtime.embedded import Runtime
from contemplator.runtime.locks import Lock
from contemplator.storage.backend import Backend
from contemplator_events.errors import Unavailable
from contemplator_events.redis.store import Store
from contemplator_workers.service.service import Service


def serve(settings: Settings, queue: str, descriptor: int, threads: int, stopping: threading.Event) -> None:
    own = Lock(settings.home / "run" / f"workers-{queue}.lock", descriptor)
    if not own.is_intact():
        return
    runtime = Runtime(settings, queue)
    clients = runtime.home.lock(f"clients-{queue}")

    def revive() -> None:
        if own.is_intact() and not stopping.is_set():
            runtime.ensure_server()

    revive()
    store = Store.open(runtime.url, settings.key_prefix)
    store.revive = revive
    service = Service(Backend(settings, store, runtime), threads)
    service.start()
    while own.is_intact() and not stopping.wait(min(1.0, settings.idle_seconds / 4)):
        if clients.acquire_if_idle(settings.idle_seconds):
            if _nothing_to_do(service):
                break  # with the lock held, so a new client waits and then starts another worker
            clients.release()
    stopping.set()
    service.stop(grace_seconds=0)
    own.close()  # before the clients' lock, so that a waiting client can start the next worker


def _nothing_to_do(service: Service) -> bool:
    try:
        soon = int(service.backend.settings.idle_seconds * 1000)
        return not service.actors.leases.held and not service.backend.schedule.marked_within(soon)
    except Unavailable:
        return True
