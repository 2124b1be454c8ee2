"""What a checkout's files held at the last sync. It is kept in the data folder, and has hashes only, no text."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from contemplator_events.errors import BadInput

LOCK_SECONDS = 5


class SeenLine(NamedTuple):
    """A line of a topic file. `exact` is a hash of its category and its text, and `trigger` of its trigger."""

    exact: str
    pinned: bool
    enforced: bool
    trigger: str


class Seen(BaseModel):
    """With no `signature`, this checkout has not been seen before."""

    signature: str = ""
    epoch: str = ""
    position: int = 0
    branch: str = ""
    head: str = ""
    lines: dict[str, dict[str, SeenLine]] = {}
    """For each topic file, its lines by their keys."""
    dreamt: dict[str, list[str]] = {}
    """For each topic file, the lines that dreams have added since a person last saved it."""
    pages: dict[str, str] = {}
    """A hash of the text of each page's or skill's file."""
    written: dict[str, str] = {}
    """For each page's or skill's file, the id of our own page that was last in it."""
    shipped: list[str] = []
    owes_write: bool = False
    problems: list[str] = []


@contextmanager
def locked(path: Path) -> Iterator[Seen]:
    """Lock a checkout against other processes, and give its record. The record is saved afterwards."""
    path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(exist_ok=True)
    try:
        with FileLock(path.with_suffix(".lock"), timeout=LOCK_SECONDS):
            data = path.read_bytes() if path.exists() else b"{}"
            try:
                seen = Seen.model_validate_json(data)
            except ValidationError:
                seen = Seen()
            try:
                yield seen
            finally:
                if (new := seen.model_dump_json().encode()) != data:
                    path.with_suffix(".new").write_bytes(new)
                    path.with_suffix(".new").replace(path)
    except Timeout as error:
        raise BadInput(f"another process has held {error.lock_file} for {LOCK_SECONDS} seconds") from None
