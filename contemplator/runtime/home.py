"""The layout of the data folder."""

import os
import secrets
import stat
from pathlib import Path
from urllib.parse import quote

from contemplator.runtime.locks import Lock
from contemplator_events.errors import Unavailable
from contemplator_events.ids import fingerprint

MAX_SOCKET_PATH = 100
MAX_LOG_BYTES = 10 << 20


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.data = self.path / "redis"
        self.damaged = self.data / "damaged"
        self.run = self.path / "run"
        self.server_log = self.path / "logs" / "redis.log"
        self.workers_log = self.path / "logs" / "workers.log"
        self.socket = self.run / "redis.sock"
        if len(bytes(self.socket)) > MAX_SOCKET_PATH:
            # Not TMPDIR, which differs between a user's terminals.
            self.socket = Path(f"/tmp/contemplator-{os.getuid()}") / f"{fingerprint(ascii(self.path))}.sock"
        self.url = f"unix://{quote(bytes(self.socket))}"

    def create(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        for folder in (self.path, self.data, self.run, self.server_log.parent, self.socket.parent):
            folder.mkdir(mode=0o700, exist_ok=True)
            found = folder.lstat()
            if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode):
                raise Unavailable(
                    f"{folder} is not a folder of your own: set CONTEMPLATOR_HOME to one that is"
                )
            if found.st_mode & 0o077:
                folder.chmod(0o700)

    def lock(self, name: str) -> Lock:
        return Lock(self.run / f"{name}.lock")

    def salt(self) -> str:
        """A secret of this folder, so that a queue's name tells nothing about the keys behind it."""
        file = self.run / "salt"
        if not file.exists():
            draft = file.with_suffix(f".{secrets.token_hex(4)}")
            draft.write_text(secrets.token_hex(16))
            try:
                os.link(draft, file)
            except FileExistsError:
                pass  # another client was first
            finally:
                draft.unlink()
        return file.read_text()


def rotate(log: Path) -> None:
    if log.exists() and log.stat().st_size > MAX_LOG_BYTES:
        log.replace(log.with_suffix(".old"))
