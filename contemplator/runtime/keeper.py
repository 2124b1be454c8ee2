"""The process that stops the embedded Redis once nobody has used it for a while, or its folder is gone."""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from contemplator.runtime.embedded import end
from contemplator.runtime.home import Home


def keep(home: Home, idle_seconds: float, own_lock: int) -> None:
    clients, server = home.lock("clients"), home.lock("server")
    # Holding the clients' lock keeps new ones waiting until the server is gone and they can start another.
    while clients.is_intact() and not clients.acquire_if_idle(idle_seconds):
        time.sleep(min(1.0, idle_seconds / 4))
    if (pid := server.holder()) and server.is_intact():
        end(server, pid)
    elif pid:
        os.kill(pid, signal.SIGKILL)  # an orderly exit would unlink the socket, which may be its successor's
    os.close(own_lock)  # before the clients' lock, so that a waiting client can start the next keeper


if __name__ == "__main__":
    with suppress(FileNotFoundError):
        keep(Home(Path(sys.argv[1])), float(sys.argv[2]), int(sys.argv[3]))
