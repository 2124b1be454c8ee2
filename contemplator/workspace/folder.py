"""Reading and writing under one project's `.pi/`: never outside it, and never over an edit."""

import hashlib
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from contemplator.core.text.decoding import decode
from contemplator_events.errors import BadInput
from contemplator_events.ids import random_id

MAX_FILE_BYTES = 4 << 20

_STAMP = re.compile(r"^<!-- contemplator:([\w :]*)-->[ \t]*(?:\n|\Z)", re.MULTILINE)


class Changed(Exception):
    """The file was edited between our reading and our writing it."""


@dataclass(frozen=True)
class File:
    """A file as it was read. `text` has plain newlines, no stamp, and no text that was `erased` by a redaction.

    A stamp is a comment that says what we wrote. Only `promotions.md` and the first release's files have one.
    """

    name: str
    data: bytes | None
    text: str = ""
    stamp: tuple[str, ...] = ()
    encoding: str = "utf-8"
    newline: str = "\n"
    erased: bool = False


class Folder:
    """One checkout's `.pi/`. Names are relative to it."""

    def __init__(self, root: Path) -> None:
        self._top = root / ".pi"
        self.hashes: dict[str, str] = {}
        """The `hash` of each file under `memory/`, as it was last read or written."""
        self.erase: Callable[[str], str] = str
        """Takes redacted texts out of what is read, so that an old file does not look like an edit."""

    def names(self, folder: str) -> list[str]:
        paths = (self._top / folder).glob("*")
        return sorted(
            f"{folder}/{path.name}" for path in paths if path.suffix.lower() == ".md" and path.name[0] != "."
        )

    def hash(self, name: str) -> str:
        """A hash of a file's bytes. It is empty if there is no such file."""
        try:
            return _hash(self._bytes(name))
        except BadInput:
            return "unreadable"

    def read(self, name: str) -> File:
        self._record(name, "unreadable")
        data = self._bytes(name)
        self._record(name, _hash(data))
        try:
            return File(name, None) if data is None else self.decoded(name, data)
        except ValueError as error:
            raise BadInput(f"{self._top / name} was left alone: {error}") from None

    def decoded(self, name: str, data: bytes) -> File:
        """Raises ValueError for what cannot be read."""
        text, encoding = decode(data)
        newline = "\r\n" if "\r\n" in text else "\r" if "\r" in text and "\n" not in text else "\n"
        text = text.replace(newline, "\n")
        if re.search(r"^(<{7}|>{7}) ", text, re.MULTILINE):
            raise ValueError("it has merge conflict markers")
        stamp, plain = " ".join(_STAMP.findall(text)).split(), _STAMP.sub("", text)
        erased = self.erase(plain)
        return File(name, data, erased, tuple(stamp), encoding, newline, erased != plain)

    def write(self, old: File, text: str, stamp: Sequence[str] = ()) -> None:
        """Write in the file's own encoding, if that can hold the text. Raises Changed if it was edited meanwhile."""
        whole = (
            f"{text.rstrip()}\n\n<!-- contemplator: {' '.join(stamp)} -->\n"
            if stamp
            else f"{text.rstrip()}\n"
        )
        whole = whole.replace("\n", old.newline)
        try:
            data = whole.encode(old.encoding)
        except UnicodeEncodeError:
            data = whole.encode()
        if data != old.data:
            self._replace(old, data)
        self._record(old.name, _hash(data))

    def create(self, name: str, text: str) -> None:
        """Write a file unless there is one."""
        if not os.path.lexists(self._top / name):
            self._replace(File(name, None), text.encode())

    def remove(self, old: File) -> None:
        path = self._path(old.name)
        if old.data is not None and path.read_bytes() == old.data:
            path.unlink()
            self._record(old.name, "")
            with suppress(OSError):
                path.parent.rmdir()

    def _record(self, name: str, value: str) -> None:
        if name.startswith("memory/"):
            self.hashes[name] = value

    def _bytes(self, name: str) -> bytes | None:
        path = self._path(name)
        if not path.exists():
            return None
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            raise BadInput(
                f"{path} is not a text file of at most {MAX_FILE_BYTES >> 20} MiB, and was left alone"
            )
        return path.read_bytes()

    def _path(self, name: str) -> Path:
        path = self._top / name
        if Path(os.path.realpath(path)) != path:
            raise BadInput(f"{path} leads through a link, and was left alone")
        return path

    def _replace(self, old: File, data: bytes) -> None:
        path = self._path(old.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{random_id()}.draft")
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
                saved = before.read()
                if saved != old.data:  # an editor wrote to the old file at that very moment
                    path.write_bytes(saved)
                    raise Changed
        except FileNotFoundError:
            raise Changed from None
        finally:
            draft.unlink(missing_ok=True)


def _hash(data: bytes | None) -> str:
    return "" if data is None else hashlib.sha256(data).hexdigest()
