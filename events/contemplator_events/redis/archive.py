"""Streams on disk. Redis keeps an archived stream's name, epoch, length and spend, and the file's hash.

A file is named by its stream, epoch and length, which fix its content. It stays when the stream comes
back, until a longer one replaces it, so that a Redis which loses its last second loses no stream.
"""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contemplator_events import exports, files
from contemplator_events.errors import ArchiveMissing, StreamRebuilt, Unavailable
from contemplator_events.ids import fingerprint
from contemplator_events.redis import drafts
from contemplator_events.redis.schedule import Schedule
from contemplator_events.redis.store import Store

WORKER_SECONDS = 10


@dataclass(frozen=True)
class ArchiveFile:
    """A stream's latest file. If it is `archived`, Redis does not hold its events."""

    epoch: str
    length: int
    sha256: str
    archived: bool


class Archive:
    def __init__(self, store: Store, folder: Path, fleet: Schedule | None = None) -> None:
        self.store = store
        self.folder = folder / store.prefix.replace(":", "%3A").replace(".", "%2E")
        self.fleet = fleet
        """The workers to ask for a stream whose file this machine cannot see."""

    def idle(self, milliseconds: int) -> list[str]:
        """The streams in Redis that nobody has appended to or brought back for that long."""
        key, until = self.store.key("resident"), self.store.now() - milliseconds
        return [name.decode() for name in self.store.run(lambda c: c.zrangebyscore(key, "-inf", until))]

    def filed(self, stream: str) -> ArchiveFile | None:
        key, fields = self.store.key("meta", stream), ["epoch", "filed", "sha256", "archived"]
        epoch, length, sha256, archived = self.store.run(lambda client: client.hmget(key, fields))
        return ArchiveFile(epoch.decode(), int(length), sha256.decode(), bool(archived)) if length else None

    def path(self, stream: str, epoch: str, length: int) -> Path:
        return self.folder / f"{fingerprint(stream, length=24)}-{epoch}-{length}.jsonl"

    def files(self, stream: str, epoch: str = "*") -> list[Path]:
        """Every file of a stream, half-written ones too."""
        return list(self.folder.glob(f"{fingerprint(stream, length=24)}-{epoch}-*"))

    def is_out_of_reach(self, stream: str) -> bool:
        """True if the stream has a file, and this machine does not see it."""
        filed = self.filed(stream)
        return bool(filed and not self.files(stream, filed.epoch))

    def put(self, stream: str, epoch: str, events: Sequence[bytes]) -> bool:
        """Move a stream to disk. False if it has changed since those events were read."""
        key, meta = self.store.key("seen", stream), self.store.key("meta", stream)

        def command(client: Any) -> Any:
            return client.pipeline().hget(meta, "archived").smembers(key).execute()

        archived, keys = self.store.run(command)
        if archived:
            return False
        data = b"".join(exports.lines(stream, events, keys=sorted(key.decode() for key in keys)))
        path = self.path(stream, epoch, len(events))
        try:
            self._create_folder()
            with files.replacing(path) as file:
                file.write(data)
                # Keys that were read after an append would make a file that differs from its namesake.
                if self.store.run(lambda c: c.xlen(self.store.key("stream", stream))) != len(events):
                    raise StreamRebuilt(f"{stream} changed while it was being archived")
            if not self.store.script("archive", stream, epoch, len(events), hashlib.sha256(data).hexdigest()):
                if not (filed := self.filed(stream)) or path != self.path(stream, filed.epoch, filed.length):
                    path.unlink(missing_ok=True)
                return False
            for older in self.files(stream, epoch):
                if int(older.stem.rpartition("-")[2]) < len(events):
                    older.unlink(missing_ok=True)
        except StreamRebuilt:
            return False
        except Unavailable:
            raise
        except OSError as error:
            raise Unavailable(f"cannot write to the archive folder {self.folder}: {error}") from None
        return True

    def load(self, stream: str, filed: ArchiveFile) -> exports.Exported:
        path = self.path(stream, filed.epoch, filed.length)
        try:
            data = path.read_bytes()
        except OSError as error:
            raise ArchiveMissing(
                f"{stream} is archived, and this machine cannot read {path} ({error.strerror}): "
                "set CONTEMPLATOR_ARCHIVE_DIR to the archive folder, or start a worker that sees it",
                filed.length,
            ) from None
        if hashlib.sha256(data).hexdigest() != filed.sha256:
            raise ArchiveMissing(
                f"{stream} is archived, and {path} is damaged: put back a copy of it", filed.length
            )
        return next(exports.parse(data.split(b"\n"), str(path)))

    def restore(self, stream: str) -> None:
        """Bring a stream back into Redis, with its epoch, unless it is there."""
        if not (filed := self.filed(stream)) or not filed.archived:
            return
        try:
            stored = self.load(stream, filed)
        except ArchiveMissing:
            if self._restored_by_another(stream, filed):
                return
            raise
        with drafts.Draft(self.store, stream) as draft:
            draft.add(stored.events, stored.header["keys"])
            drafts.install(self.store, "restore", [draft], epoch=filed.epoch)

    def _restored_by_another(self, stream: str, filed: ArchiveFile) -> bool:
        """A worker reads every stream that is marked due, and so brings it back."""
        deadline = time.monotonic() + WORKER_SECONDS
        while self.filed(stream) == filed:
            if not self.fleet or not self.fleet.workers() or time.monotonic() > deadline:
                return False
            self.fleet.adopt(stream)
            time.sleep(0.2)
        return True

    def _create_folder(self) -> None:
        # The folder above decides who may read: on several machines, that is more than one user.
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(exist_ok=True)
        files.flush_folder(self.folder.parent)
