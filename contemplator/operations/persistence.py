"""Makes Redis rewrite its files, which otherwise keep whatever was once stored."""

import time
from typing import Any

from contemplator_events.errors import Unavailable
from contemplator_events.redis import drafts
from contemplator_events.redis.store import Store

MAX_SAVE_SECONDS = 1800
_BUSY = ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress")


def purge(store: Store) -> list[str]:
    """Returns what could not be done, as advice."""
    try:
        drafts.drop_all(store)
        info = _quiet(store)  # a rewrite that is under way began too early to count
        if info.get("aof_enabled"):
            _save(store, "BGREWRITEAOF", "aof_last_bgrewrite_status")
        if _takes_snapshots(store, info):
            _save(store, "BGSAVE", "rdb_last_bgsave_status")
    except Unavailable as error:
        return [f"Redis's own files may still hold it ({error}): have BGREWRITEAOF and BGSAVE run there"]
    return []


def _save(store: Store, command: str, status: str) -> None:
    try:
        store.run(lambda client: client.execute_command(command))
    except Unavailable:  # perhaps Redis has just begun one of its own
        _quiet(store)
        store.run(lambda client: client.execute_command(command))
    if _quiet(store).get(status) != "ok":
        raise Unavailable(f"{command} failed; the disk may be full")


def _quiet(store: Store) -> dict[str, Any]:
    deadline = time.monotonic() + MAX_SAVE_SECONDS
    while True:
        info: dict[str, Any] = store.run(lambda client: client.info("persistence"))
        if not any(map(info.get, _BUSY)):
            return info
        if time.monotonic() > deadline:
            raise Unavailable("it is still saving")
        time.sleep(0.05)


def _takes_snapshots(store: Store, info: dict[str, Any]) -> bool:
    try:
        scheduled = store.run(lambda client: client.config_get("save")).get("save")
    except Unavailable:
        return True
    return bool(scheduled or info.get("rdb_saves"))
