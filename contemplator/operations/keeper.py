"""The process that stops the embedded Redis once nobody has used it for a while, or its folder is gone.

Until then it archives the idle streams, since it is there even when no worker is.
"""

import os
import signal
import sys
import threading
import time
from pathlib import Path

from contemplator import config
from contemplator.operations import archiving
from contemplator.runtime.embedded import end
from contemplator.runtime.home import Home
from contemplator.runtime.locks import Lock
from contemplator.runtime.server import answers
from contemplator.storage.backend import Backend
from contemplator_events.errors import Error
from contemplator_events.redis.store import Store


def archive(home: Home) -> None:
    settings = config.read({})[0]
    while not answers(home):
        time.sleep(0.2)
    store = Store.open(home.url, settings.key_prefix)
    log = Backend(settings, store).log
    while settings.archive_after_days:
        try:
            if archiving.archive_idle(log, settings.archive_after_days):
                store.run(lambda client: client.bgrewriteaof())  # or each start would load them again
        except Error as error:
            print(f"archiving: {error}", file=sys.stderr, flush=True)
        time.sleep(archiving.pause(settings.archive_after_days))


def keep(idle_seconds: float, own: Lock, clients: Lock, server: Lock) -> None:
    # Holding the clients' lock keeps new ones waiting until the server is gone and they can start another.
    while clients.is_intact() and server.is_intact() and not clients.acquire_if_idle(idle_seconds):
        time.sleep(min(1.0, idle_seconds / 4))
    if (pid := server.holder()) and server.is_intact():
        end(server, pid)
    elif pid:
        os.kill(pid, signal.SIGKILL)  # an orderly exit would unlink the socket, which may be its successor's
    own.close()  # before the clients' lock, so that a waiting client can start the next keeper


if __name__ == "__main__":
    folder = Home(Path(sys.argv[1]))
    threading.Thread(target=archive, args=(folder,), daemon=True).start()
    inherited = zip(("keeper", "clients", "server"), map(int, sys.argv[3:]), strict=True)
    keep(float(sys.argv[2]), *(Lock(folder.run / f"{name}.lock", number) for name, number in inherited))
