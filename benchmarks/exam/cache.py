"""Replies and results on disk. Several processes may share the folder."""

import fcntl
import hashlib
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any


class Cache:
    def __init__(self, folder: Path) -> None:
        folder = folder.expanduser().absolute()
        self._replies, self._results = folder / "replies", folder / "results"
        for made in (folder, self._replies, self._results):
            made.mkdir(mode=0o700, parents=True, exist_ok=True)

    def reply(self, request: Any, ask: Callable[[], Any]) -> Any:
        """The stored reply, or else what `ask` returns. If it raises, nothing is stored.

        A process that wants a reply which another is asking for waits for it.
        """
        path = self._path(request)
        with path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                _write(path, json.dumps(ask()))
            return json.loads(path.read_text("utf-8"))

    def forget(self, request: Any) -> None:
        self._path(request).unlink(missing_ok=True)

    def save(self, name: str, suffix: str, text: str) -> Path:
        """A file for people to read. It is named after its text, so no run overwrites another's."""
        path = self._results / f"{name}-{_hash(text)[:12]}{suffix}"
        _write(path, text)
        return path

    def _path(self, request: Any) -> Path:
        return self._replies / f"{_hash(request)}.json"


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _write(path: Path, text: str) -> None:
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(text.encode(errors="replace"))
    Path(draft.name).replace(path)
