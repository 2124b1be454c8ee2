"""Where the log lives and who works on it: an operator's Redis and fleet, or the embedded runtime."""

from typing import TYPE_CHECKING

from contemplator.core.settings import Settings
from contemplator.storage.projection.folder import Projections
from contemplator_events.redis.archive import Archive
from contemplator_events.redis.log import Log
from contemplator_events.redis.schedule import SHARED_QUEUE, Schedule
from contemplator_events.redis.store import Store

if TYPE_CHECKING:
    from contemplator.runtime.embedded import Runtime


class Backend:
    """The log and the schedule on one Redis, with the settings that they were opened with."""

    def __init__(self, settings: Settings, store: Store, runtime: "Runtime | None" = None) -> None:
        self.settings = settings
        self.store = store
        self.runtime = runtime
        self.schedule = Schedule(store, runtime.queue if runtime else SHARED_QUEUE)
        folder = settings.archive_dir or settings.home / "archive"
        self.log = Log(store, Archive(store, folder, None if runtime else self.schedule))
        self.projections = Projections(
            settings, self.log, runtime.url if runtime else settings.redis_url or ""
        )

    @classmethod
    def open(cls, settings: Settings) -> "Backend":
        if settings.redis_url:
            store = Store.open(settings.redis_url, settings.key_prefix)
            store.check()
            return cls(settings, store)
        from contemplator.runtime.embedded import Runtime  # needs Unix

        runtime = Runtime(settings)
        try:
            runtime.ensure_server()
        except BaseException:
            runtime.leave()
            raise
        store = Store.open(runtime.url, settings.key_prefix)
        store.revive = runtime.ensure_server
        # Redis exits when it cannot write, so that it acknowledges nothing that is not on disk.
        store.advice = f" (its disk may be full: see {runtime.home.server_log})"
        return cls(settings, store, runtime)

    def ensure_workers(self) -> None:
        """Embedded workers start when they are first needed. An operator starts the others."""
        if self.runtime:
            self.runtime.ensure_workers()

    def close(self) -> None:
        self.store.close()
        if self.runtime:
            self.runtime.leave()
