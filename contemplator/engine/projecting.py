"""The background process that brings projections level. It ends when none is wanted.

A client starts it with the builder's lock held, and tells it on stdin where the log and the data folder are.
"""

import json
import logging
import os
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path

from contemplator.core.settings import Settings
from contemplator.engine import bookmarks
from contemplator.storage.backend import Backend
from contemplator.storage.projection.folder import Projections, discard, is_damage
from contemplator_events.errors import Error
from contemplator_events.redis.store import Store

NICENESS = 10

logger = logging.getLogger("contemplator")


def build(projections: Projections, stream: str, host_file: str = "") -> None:
    snapshot = projections.build(stream)
    try:
        if host_file:
            bookmarks.advance(snapshot, stream.partition(":")[2], Path(host_file))
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            discard(snapshot.path)
        raise


def main() -> None:
    os.nice(NICENESS)
    logging.basicConfig(format="%(asctime)s %(message)s")
    given = json.load(sys.stdin)
    store = Store.open(given["url"], given["prefix"])
    store.address = given["address"]
    projections = Backend(Settings.model_validate(given["settings"]), store).projections
    for stream, host_file in projections.take_requests():
        try:
            build(projections, stream, host_file)
        except (Error, OSError, sqlite3.DatabaseError) as error:
            logger.warning("%s was not projected: %s", stream, error)
    with suppress(Error):  # the next builder will
        projections.drop_stale()


if __name__ == "__main__":
    main()
