"""Where the projections are, which of them can be trusted, and the queue of those that are behind.

    projections/SERVER/builder.lock
    projections/SERVER/STREAM/wanted                   a request, with the stream's name
    projections/SERVER/STREAM/EPOCH-VERSION-TIME.db    SERVER and STREAM are hashes

A file's name is never used twice, so deleting one cannot disturb a process that has it open.
"""

import hashlib
import json
import os
import shutil
import sqlite3
import stat
import subprocess
import sys
import threading
import time
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import contemplator_events
from contemplator.core.settings import Settings
from contemplator.storage.projection.snapshot import Saved, Snapshot, event_hash
from contemplator_events.ids import fingerprint
from contemplator_events.redis.log import Log

FOLDER = "projections"
BUILDER = "contemplator.engine.projecting"
OTHER_VERSION_SECONDS = 86_400  # that another release's file is kept unchanged, in case both are in use
MAX_TIMES_THE_LOG = 8  # a larger file is mostly rows of branches that were left, and is built anew
SMALL_FILE_BYTES = 16 << 20


def _code_version() -> str:
    """A hash of all the code that decides what a projection holds, so that nobody has a number to raise."""
    library, events = Path(__file__).parents[2], Path(contemplator_events.__file__).parent
    folders = ("core/ledger", "core/search", "core/text", "formats/pi", "storage/projection")
    found = hashlib.sha256(unicodedata.unidata_version.encode())
    for folder in (*(library / name for name in folders), events, events / "types"):
        for source in sorted(folder.glob("*.py")):
            found.update(source.read_bytes())
    return found.hexdigest()[:12]


VERSION = _code_version()  # on import, since an upgrade may replace the files under a running process


class Projections:
    """The projections of one server's streams under one key prefix. `url` is how a builder reaches that server."""

    def __init__(self, settings: Settings, log: Log, url: str) -> None:
        self._settings, self._log, self._url = settings, log, url
        self._root = settings.home.absolute() / FOLDER
        self._folder = self._root / fingerprint(ascii(log.store.address), ascii(log.store.prefix))

    def open(self, stream: str) -> tuple[Snapshot, Saved] | None:
        """A projection that agrees with the log as it is now. Those that never will again are deleted."""
        files = self._files(stream) if self._is_ours() else []
        ours = (self._opened(stream, path) for path in files if f"-{VERSION}-" in path.name)
        found = next(filter(None, ours), None)
        if others := [path for path in files if not found or path != found[0].path]:
            epoch = found[0].epoch if found else self._log.read(stream, count=1).epoch
            for path in others:
                if not path.name.startswith(f"{epoch}-"):
                    discard(path)
        return found

    def request(self, stream: str, host_file: str = "") -> None:
        """Have a projection brought level in the background. Where the disk refuses, there is just none."""
        with suppress(OSError):
            self._settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._root.mkdir(mode=0o700, exist_ok=True)
            if self._is_ours():
                wanted = self._folder_of(stream) / ("wanted-with-file" if host_file else "wanted")
                wanted.parent.mkdir(parents=True, exist_ok=True)
                draft = wanted.with_name(f"draft-{time.time_ns()}")
                draft.write_text(json.dumps([stream, host_file]))
                draft.replace(wanted)
                self._start_builder()

    def take_requests(self) -> Iterator[tuple[str, str]]:
        """Each stream that is wanted, with its host's file or "", until none is left."""
        while requests := sorted(self._folder.glob("*/wanted*")):
            for path in requests:
                with suppress(FileNotFoundError, ValueError):
                    text = path.read_text()
                    path.unlink()
                    stream, host_file = json.loads(text)
                    yield stream, host_file

    def build(self, stream: str) -> Snapshot:
        """Bring a projection level, or make one. Only one process at a time may, which the builder's lock sees to."""
        if (found := self.open(stream)) and not _is_bloated(*found):
            try:
                found[0].advance(self._log, stream)
                return found[0]
            except sqlite3.DatabaseError as error:
                if not is_damage(error):
                    raise
                discard(found[0].path)
        # The file is open before any text is read for it. So a redaction either deletes it, or is in what is read.
        epoch = self._log.read(stream, count=1).epoch
        path = self._folder_of(stream) / f"{epoch}-{VERSION}-{time.time_ns()}.db"
        snapshot = Snapshot.create(path, epoch)
        snapshot.advance(self._log, stream)
        for other in self._files(stream):
            with suppress(OSError):
                is_old = time.time() - other.stat().st_mtime > OTHER_VERSION_SECONDS
                if other != path and (is_old or f"-{VERSION}-" in other.name):
                    discard(other)
        return snapshot

    def drop_stale(self) -> list[str]:
        """Delete the files of streams that were redacted, archived or deleted. Returns what could not be."""
        if not (folders := [path for path in self._folder.glob("*") if path.is_dir()]):
            return []
        streams = {self._folder_of(name): name for name in self._log.names()}
        stale: list[Path] = []
        for folder in folders:
            if epoch := self._epoch(streams.get(folder, "")):
                stale += (path for path in folder.glob("*.db*") if not path.name.startswith(f"{epoch}-"))
            else:
                stale.append(folder)
        return _delete(stale)

    def purge(self) -> list[str]:
        """Like `drop_stale`, and all that is filed under other addresses, since one may be this server's too."""
        return self.drop_stale() + _delete([path for path in self._root.glob("*") if path != self._folder])

    def _epoch(self, stream: str) -> str:
        filed = self._log.archive.filed(stream) if stream else None
        is_resident = stream and not (filed and filed.archived)
        return self._log.read(stream, count=1).epoch if is_resident else ""

    def _opened(self, stream: str, path: Path) -> tuple[Snapshot, Saved] | None:
        epoch = path.name.partition(f"-{VERSION}-")[0]
        try:
            snapshot = Snapshot(path, epoch)
            if not (saved := snapshot.load()):
                return None  # its first step is still being made
            position = saved.ledger.position
        except sqlite3.DatabaseError as error:
            if is_damage(error):
                discard(path)
            return None
        # After a failover, the same epoch may have gone on with other events.
        page = self._log.read(stream, position - 1, count=1)
        if page.epoch == epoch and list(map(event_hash, page.events)) == [saved.last_event]:
            snapshot.was_level = page.length == position
            return snapshot, saved
        discard(path)
        return None

    def _folder_of(self, stream: str) -> Path:
        return self._folder / fingerprint(ascii(stream), length=16)

    def _files(self, stream: str) -> list[Path]:
        """Of one epoch and version, the oldest comes first: a newer one is still being built."""
        return sorted(self._folder_of(stream).glob("*.db"))

    def _is_ours(self) -> bool:
        """Nothing is read from, or written to, a folder that another user can enter."""
        with suppress(OSError):
            found = self._root.lstat()
            is_private = stat.S_ISDIR(found.st_mode) and not found.st_mode & 0o077
            return os.name == "posix" and is_private and found.st_uid == os.getuid()
        return False

    def _start_builder(self) -> None:
        from contemplator.runtime.home import rotate  # these need Unix
        from contemplator.runtime.locks import Lock

        lock = Lock(self._folder / "builder.lock")
        try:
            if not lock.acquire():
                return  # the one that is running will come to it
            errors = self._settings.home / "logs" / "projections.log"
            errors.parent.mkdir(mode=0o700, exist_ok=True)
            rotate(errors)
            with errors.open("ab") as output:
                builder = subprocess.Popen(
                    [sys.executable, "-P", "-m", BUILDER],
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=output,
                    pass_fds=[lock.descriptor],
                    start_new_session=True,
                )
            lock.name_holder(builder.pid)
        finally:
            lock.close()
        threading.Thread(target=builder.wait, daemon=True).start()
        given = self._settings.model_dump(mode="json", include={"home", "archive_dir"})
        store = {"url": self._url, "prefix": self._log.store.prefix, "address": self._log.store.address}
        assert builder.stdin
        with builder.stdin as pipe:  # not arguments, which other users can see: the URL may hold a password
            pipe.write(json.dumps({"settings": given, **store}).encode())


def is_damage(error: sqlite3.DatabaseError) -> bool:
    """False where the file may well be whole, and only the moment or the machine is at fault."""
    passing = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_CANTOPEN", "SQLITE_NOMEM")
    return not getattr(error, "sqlite_errorname", "").startswith(passing)


def discard(path: Path) -> None:
    _delete([path, *path.parent.glob(f"{path.name}-*")])


def _is_bloated(snapshot: Snapshot, saved: Saved) -> bool:
    return snapshot.path.stat().st_size > SMALL_FILE_BYTES + MAX_TIMES_THE_LOG * saved.log_bytes


def _delete(paths: list[Path]) -> list[str]:
    failures = []
    for path in paths:
        try:
            with suppress(FileNotFoundError):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        except OSError as error:
            failures.append(f"cannot delete {error.filename}: {error.strerror}")
    return failures
