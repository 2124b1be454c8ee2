"""Finds a redacted text by its salted fingerprint, and erases it from stored events."""

import hashlib
import json
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from contemplator_events.errors import UnreadableEvent

REDACTED = "[redacted]"
HINT_BITS = 8

# Fields that hold ids or one of a few fixed words. Erasing from them would break the stream.
STRUCTURE = frozenset({
    "type", "id", "ids", "parent", "anchor", "leaf", "first_kept", "digest", "sha256", "run", "call", "call_id",
    "request", "through", "inputs", "covers", "kept", "sources", "cites", "consumes", "supersedes", "evidence",
    "role", "kind", "basis", "relevance", "retention", "loop", "outcome", "scope", "prompt",
    "session", "examined", "origins", "replaces", "category", "by", "action", "destination", "status",
    "said_by", "command_at", "edits_at", "images", "host", "first_key", "project", "target",
})  # fmt: skip


@dataclass(frozen=True)
class Fingerprint:
    """Enough to recognize a text, and not to read it.

    The salt sorts all bytes into two classes, and `hint` is the classes of the text's first few. Only the
    places that match it need hashing, so a search runs at nearly the speed of a plain one.
    """

    salt: str
    length: int
    hint: str
    sha256: str

    @classmethod
    def of(cls, text: bytes) -> "Fingerprint":
        blank = cls(secrets.token_hex(16), len(text), "", "")
        return cls(
            blank.salt, len(text), text[:HINT_BITS].translate(blank._classes).decode(), blank._hash(text)
        )

    @classmethod
    def parse(cls, stored: bytes) -> "Fingerprint":
        try:
            version, salt, length, hint, sha256 = stored.decode().split()
            if version == "1":
                return cls(salt, int(length), hint, sha256)
        except ValueError:
            pass
        raise UnreadableEvent("a redaction was recorded by a newer release: upgrade contemplator to write")

    def __bytes__(self) -> bytes:
        return f"1 {self.salt} {self.length} {self.hint} {self.sha256}".encode()

    def matches(self, text: bytes) -> bool:
        return len(text) == self.length and self._hash(text) == self.sha256

    def find(self, data: bytes) -> Iterator[tuple[int, int]]:
        classes, hint, start = data.translate(self._classes), self.hint.encode(), -1
        while 0 <= (start := classes.find(hint, start + 1)) <= len(data) - self.length:
            if self.matches(data[start : start + self.length]):
                yield start, start + self.length

    @cached_property
    def _classes(self) -> bytes:
        return bytes(b"01"[byte & 1] for byte in hashlib.shake_256(self.salt.encode()).digest(256))

    def _hash(self, text: bytes) -> str:
        return hashlib.sha256(self.salt.encode() + text).hexdigest()


class Eraser:
    """Stored and arriving copies go through this one function, so they come out equal and count as repeats."""

    def __init__(self, fingerprints: Sequence[Fingerprint] = ()) -> None:
        self.fingerprints = list(fingerprints)
        self.latest = bytes(fingerprints[-1]) if fingerprints else b""
        """An append shows this, to prove that it knows every redaction."""

    def event(self, data: bytes) -> bytes:
        if not self.fingerprints:
            return data
        try:
            return reword(data, self.text)
        except (ValueError, RecursionError):
            return self._erase(data)  # a damaged event

    def text(self, text: str) -> str:
        return self._erase(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def _erase(self, data: bytes) -> bytes:
        parts, done = [], 0
        for start, stop in sorted(span for known in self.fingerprints for span in known.find(data)):
            if start >= done:
                parts += [data[done:start], REDACTED.encode()]
            done = max(done, stop)
        return b"".join([*parts, data[done:]])


def reword(data: bytes, change: Callable[[str], str]) -> bytes:
    """A stored event of any type, with `change` applied to its free text. The same bytes if nothing changes."""
    before = json.loads(data)
    after = _in_record(before, change)
    if json.dumps(after) == json.dumps(before):
        return data
    return json.dumps(after, ensure_ascii=False, separators=(",", ":")).encode()


def _in_record(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {
            name: item
            if name in STRUCTURE
            else (_in_arguments if name == "arguments" else _in_record)(item, change)
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [_in_record(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _in_arguments(value: Any, change: Callable[[str], str]) -> Any:
    """A tool's arguments are all free text: names and numbers too."""
    if isinstance(value, dict):
        return {change(name): _in_arguments(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [_in_arguments(item, change) for item in value]
    changed = change(str(value))
    return value if changed == str(value) else changed
