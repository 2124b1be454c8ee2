"""Reading and writing under one project's `.pi/`: never outside it, and never over an edit."""

import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from contemplator.core.text.decoding import decode
from contemplator_events.errors import BadInput
from contemplator_events.ids import random_id

MAX_FILE_BYTES = 4 << 20
SETTLE_SECONDS = 0.1  # an editor may be half-way through saving
LOCK_SECONDS = 5
STATE = "memory/.written"

_STAMP = re.compile(r"^<!-- contemplator:([\w :]*)-->[ \t]*(?:\n|\Z)", re.MULTILINE)


class Changed(Exception):
    """The file was edited between our reading and our writing it."""


@dataclass(frozen=True)
class File:
    """`text` has plain newlines and no stamp. `stamp` is what we had written, as far as can be told."""

    name: str
    data: bytes | None
    text: str = ""
    stamp: tuple[str, ...] = ()
    encoding: str = "utf-8"
    newline: str = "\n"


class Folder:
    def __init__(self, root: Path) -> None:
        self._top = root / ".pi"
        self.written: dict[str, list[str]] = {}
        """The stamp that was last written to each file in this very folder."""
        self.erase: Callable[[str], str] = str
        """Takes redacted texts out of what is read, so that an old file does not look like an edit."""

    def names(self, folder: str) -> list[str]:
        paths = (self._top / folder).glob("*")
        return sorted(
            f"{folder}/{path.name}" for path in paths if path.suffix.lower() == ".md" and path.name[0] != "."
        )

    def exists(self) -> bool:
        return (self._top / "memory").is_dir()

    def read(self, name: str) -> File:
        path = self._path(name)
        if not path.exists():
            return File(name, None)
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            raise BadInput(
                f"{path} is not a text file of at most {MAX_FILE_BYTES >> 20} MiB, and was left alone"
            )
        data = path.read_bytes()
        try:
            text, encoding = decode(data)
        except ValueError as error:
            raise BadInput(f"{path} was left alone: {error}") from None
        newline = "\r\n" if "\r\n" in text else "\r" if "\r" in text and "\n" not in text else "\n"
        text = text.replace(newline, "\n")
        if re.search(r"^(<{7}|>{7}) ", text, re.MULTILINE):
            raise BadInput(f"{path} has merge conflict markers, and is left alone until they are resolved")
        stamps = _STAMP.findall(text)
        stamp = " ".join(stamps).split() if stamps else self._stamp_before_it_was_removed(name, data)
        return File(name, data, self.erase(_STAMP.sub("", text)), tuple(stamp), encoding, newline)

    def write(self, old: File, text: str, stamp: list[str]) -> None:
        """Raises Changed, and leaves the file as its editor saved it."""
        whole = f"{text.rstrip()}\n\n<!-- contemplator: {' '.join(stamp)} -->\n"
        data = whole.replace("\n", old.newline).encode(old.encoding)
        if data != old.data:
            self._replace(old, data)
        self.written[old.name] = stamp

    def remove(self, old: File) -> None:
        path = self._path(old.name)
        if old.data is not None and path.read_bytes() == old.data:
            path.unlink()
            with suppress(OSError):
                path.parent.rmdir()
        self.written.pop(old.name, None)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the folder against other processes. Load `written`, and save it afterwards."""
        state = self._path(STATE)
        state.mkdir(parents=True, exist_ok=True)
        if not self._path(f"{STATE}/.gitignore").exists():
            (state / ".gitignore").write_text("*\n")
        lock, record = FileLock(self._path(f"{STATE}/lock")), self._path(f"{STATE}/stamps.json")
        try:
            lock.acquire(LOCK_SECONDS)
            with suppress(OSError, ValueError, AttributeError, TypeError):
                self.written = {
                    name: list(map(str, stamp)) for name, stamp in json.loads(record.read_text()).items()
                }
            before = dict(self.written)
            yield
            if self.written != before:
                record.write_text(json.dumps(self.written))
        except Timeout:
            raise BadInput(f"another process has held {lock.lock_file} for {LOCK_SECONDS} seconds") from None
        finally:
            lock.release()

    def _path(self, name: str) -> Path:
        path = self._top / name
        if Path(os.path.realpath(path)) != path:
            raise BadInput(f"{path} leads through a link, and was left alone")
        return path

    def _replace(self, old: File, data: bytes) -> None:
        path = self._path(old.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = self._top / STATE / random_id()
        try:
            with draft.open("xb") as file:
                file.write(data)
                os.fsync(file.fileno())
            if old.data is None:
                if path.exists():
                    raise Changed
                return os.replace(draft, path)
            with path.open("rb") as before:
                draft.chmod(os.fstat(before.fileno()).st_mode)
                if before.read() != old.data or not os.path.samestat(os.fstat(before.fileno()), path.stat()):
                    raise Changed
                os.replace(draft, path)
                before.seek(0)
                if (
                    saved := before.read()
                ) != old.data:  # an editor wrote to the old file at that very moment
                    path.write_bytes(saved)
                    raise Changed
        except FileNotFoundError:
            raise Changed from None
        finally:
            draft.unlink(missing_ok=True)

    def _stamp_before_it_was_removed(self, name: str, data: bytes) -> list[str]:
        """A person may have cleared the whole file. But git may also have put back one that we never wrote."""
        if name not in self.written:
            return []
        path = self._path(name)
        time.sleep(SETTLE_SECONDS)
        if path.read_bytes() != data:
            raise Changed
        with suppress(OSError, subprocess.SubprocessError):
            show = ["git", "-c", "core.fsmonitor=", "cat-file", "blob", f":./{path.name}"]
            tracked = subprocess.run(
                show, cwd=path.parent, stdin=subprocess.DEVNULL, capture_output=True, timeout=5
            )
            if tracked.returncode == 0 and tracked.stdout.split() == data.split():
                return []
        return self.written[name]
