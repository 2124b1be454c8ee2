"""Damage to the append-only file: what a power cut leaves is mended, and the rest is named."""

import mmap
import re
import shutil

from contemplator.runtime.home import Home
from contemplator_events import files

BLOCK_BYTES = 1 << 16
_COMPLAINT = re.compile(r"(?:reading|loading) the append only file '?(appendonly\.aof[\w.]*\w)")


def mend_tail(home: Home) -> str:
    """Cut zeros off the end of the file, and say so. Call it only while holding the server's lock.

    They stand for a write that was never acknowledged. The server itself drops a command that is cut short.
    """
    increments = home.data.glob("appendonlydir/appendonly.aof.*.incr.aof")
    newest = max(increments, key=lambda path: (len(path.name), path.name), default=None)
    if not newest or not (size := newest.stat().st_size):
        return ""
    with newest.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            length = _length_without_zeros(data)
        if length == size:
            return ""
        home.damaged.mkdir(mode=0o700, exist_ok=True)
        copy = home.damaged / f"{size}-{newest.name}"
        with files.replacing(copy, 0o600) as kept:
            shutil.copyfileobj(file, kept)
        file.truncate(length)
    return f"cut {size - length:,} zeros, as a power cut leaves them, off {newest}: a copy is at {copy}"


def explain(home: Home, log_line: str) -> str:
    """The server's own advice names a tool that may not be there, and no folder."""
    if not (complaint := _COMPLAINT.search(log_line)):
        return log_line
    path = next(home.data.glob(f"**/{complaint[1]}"), home.data)
    return f"{path} is damaged: put back a backup of {home.data}, or move that folder away to start empty"


def _length_without_zeros(data: mmap.mmap) -> int:
    for end in range(len(data), 0, -BLOCK_BYTES):
        start = max(end - BLOCK_BYTES, 0)
        if block := data[start:end].rstrip(b"\0"):
            return start + len(block)
    return 0
