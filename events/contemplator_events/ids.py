"""Ids made from content, so that they survive forks, exports and rebuilds."""

import hashlib
import secrets
from collections.abc import Iterable

MEMORY_ID = r"[0-9a-f]{12}"


def fingerprint(*parts: str, length: int = 12) -> str:
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode()
        digest.update(b"%d:%b" % (len(data), data))
    return digest.hexdigest()[:length]


def memory_id(text: str, sources: Iterable[str]) -> str:
    """Equal text from different evidence gives different ids."""
    return fingerprint(text, *sorted(sources))


def random_id() -> str:
    return secrets.token_hex(6)
