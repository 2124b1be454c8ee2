"""A client's hold on the embedded runtime: it starts whatever is not running."""

import json
import logging
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from contemplator import config
from contemplator.core.settings import Settings
from contemplator.runtime import damage, server
from contemplator.runtime.home import Home, rotate
from contemplator.runtime.locks import Lock
from contemplator.version import VERSION
from contemplator_events.errors import Unavailable
from contemplator_events.ids import fingerprint

START_SECONDS = 120  # a large file takes a while to load
STOP_SECONDS = 10
CHECK_SECONDS = 1

logger = logging.getLogger("contemplator")

_PROVIDER_VARIABLE = re.compile(
    r"API|_KEY|TOKEN|SECRET|CREDENTIALS|BASE_URL|ENDPOINT|PROXY"
    r"|^(ANTHROPIC|AWS|AZURE|GOOGLE|LITELLM|OLLAMA|OPENAI|SSL|VERTEX)",
    re.IGNORECASE,
)


class Runtime:
    def __init__(self, settings: Settings, queue: str = "") -> None:
        """`queue`: the queue to serve. By default it is derived from this process's settings and keys."""
        self.settings = settings
        self.home = Home(settings.home)
        self.url = self.home.url
        self._environment = _workers_environment(settings)
        with self._disk_errors():
            self.home.create()
            self.queue = queue or _queue(self._environment, self.home.salt())
        self._holds: dict[str, Lock] = {}
        self._workers_checked = 0.0
        self._guard = threading.RLock()

    def ensure_server(self) -> None:
        with self._guard, self._disk_errors():
            self.home.create()
            self._hold("clients")
            self._start_keeper()  # first, so that no server is without one, whenever this process ends
            deadline, started = time.monotonic() + START_SECONDS, None
            while not server.answers(self.home):
                if not self._holds["clients"].is_intact():
                    raise Unavailable(f"the data folder {self.home.path} was deleted as the runtime started")
                if started and started.returncode is not None:
                    raise Unavailable(f"the embedded Redis did not start: {server.last_words(self.home)}")
                if time.monotonic() > deadline:
                    raise Unavailable(f"the embedded Redis does not answer: see {self.home.server_log}")
                started = started or self._start("server", self._prepare_server, self.home.server_log)
                time.sleep(0.01)
            self._start_keeper()  # the first may have been stopped with an earlier server

    def _prepare_server(self, _: Lock) -> list[str]:
        if mended := damage.mend_tail(self.home):
            logger.warning(mended)
        return server.command(self.home)

    def _start_keeper(self) -> None:
        """It is handed open the locks that it watches, since their files may be gone before it has started."""
        watched = [self.home.lock("clients"), self.home.lock("server")]

        def command(own: Lock) -> list[str]:
            arguments = [
                self.home.path,
                self.settings.idle_seconds,
                *(lock.descriptor for lock in (own, *watched)),
            ]
            return [sys.executable, "-P", "-m", "contemplator.operations.keeper", *map(str, arguments)]

        self._start("keeper", command, self.home.server_log, watched)

    def ensure_workers(self) -> None:
        if time.monotonic() - self._workers_checked < CHECK_SECONDS:
            return
        with self._guard, self._disk_errors():
            self._workers_checked = time.monotonic()
            self.home.create()
            self._hold(f"clients-{self.queue}")
            command = [sys.executable, "-P", "-m", "contemplator_workers", "--queue", self.queue, "--lock"]
            self._start(
                f"workers-{self.queue}", lambda lock: [*command, str(lock.descriptor)], self.home.workers_log
            )

    def leave(self) -> None:
        with self._guard:
            for lock in self._holds.values():
                with suppress(OSError):
                    lock.touch()
                lock.close()
            self._holds.clear()

    def _hold(self, name: str) -> None:
        """Share a lock, which keeps the processes that watch it from exiting."""
        if name not in self._holds or not self._holds[name].is_intact():
            lock = self.home.lock(name)
            if not lock.acquire(shared=True, seconds=3 * STOP_SECONDS):
                raise Unavailable("the embedded runtime is stuck while exiting: run `contemplator stop`")
            lock.touch()
            self._holds[name] = lock

    def _start(
        self, name: str, command: Callable[[Lock], list[str]], log: Path, watched: Sequence[Lock] = ()
    ) -> "subprocess.Popen[bytes] | None":
        lock = self.home.lock(name)
        try:
            if not lock.acquire():
                return None
            lock.name_holder(0)  # until the new id is known, nobody may signal the old one
            rotate(log)
            with log.open("ab") as output:
                process = subprocess.Popen(
                    command(lock),
                    cwd=self.home.path,
                    env=self._environment,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[passed.descriptor for passed in (lock, *watched)],
                    start_new_session=True,
                    umask=0o077,
                )
            lock.name_holder(process.pid)
            threading.Thread(target=process.wait, daemon=True).start()  # or it would linger as a zombie
            return process
        finally:
            lock.close()

    @contextmanager
    def _disk_errors(self) -> Iterator[None]:
        try:
            yield
        except Unavailable:
            raise
        except OSError as error:
            raise Unavailable(f"cannot use the data folder {self.home.path}: {error}") from None


def running(home: Home) -> dict[str, int]:
    """The runtime's processes by the names of their locks, in the order in which to stop them."""
    paths = [*sorted(home.run.glob("workers-*.lock")), home.run / "keeper.lock", home.run / "server.lock"]
    holders = {path.stem: Lock(path).holder() for path in paths if path.exists()}
    return {name: pid for name, pid in holders.items() if pid}


def stop(home: Home) -> int:
    """End the runtime's processes, and return how many there were. Unfinished work stays due."""
    processes = running(home)
    for name, pid in processes.items():
        end(home.lock(name), pid)
    return len(processes)


def end(lock: Lock, pid: int) -> None:
    for how in (signal.SIGTERM, signal.SIGKILL):
        if lock.holder() != pid:
            return
        with suppress(ProcessLookupError):
            os.kill(pid, how)
        if lock.acquire(seconds=STOP_SECONDS):
            lock.release()


def _workers_environment(settings: Settings) -> dict[str, str]:
    others = {name: value for name, value in os.environ.items() if not name.startswith(config.PREFIX)}
    ours = {
        config.PREFIX + name.upper(): value if isinstance(value, str) else json.dumps(value)
        for name, value in settings.for_workers().items()
    }
    return others | ours | {"CONTEMPLATOR_CONFIG": os.devnull}


def _queue(environment: Mapping[str, str], salt: str) -> str:
    """Workers serve only clients with their own code, settings, keys and endpoints."""
    telling = {
        name: value
        for name, value in environment.items()
        if name.startswith(config.PREFIX) or _PROVIDER_VARIABLE.search(name)
    }
    return fingerprint(salt, VERSION, json.dumps([sys.executable, __file__, telling], sort_keys=True))
