"""Reads a file of JSON Lines as text, in whichever Unicode encoding it was saved."""

import io
import json
import os
from collections.abc import Iterator
from typing import Any

from contemplator_events.errors import BadInput

MAX_FILE_BYTES = 1 << 30


def lines(file: Any, source: str, max_first_characters: int = MAX_FILE_BYTES) -> Iterator[str]:
    """The lines of a buffered binary file. A torn character is replaced, and does not affect the rest."""
    too_large = BadInput(f"{source} is larger than the limit of {MAX_FILE_BYTES >> 20:,} MiB")
    if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
        raise too_large
    text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), errors="replace")
    size, limit = 0, max_first_characters
    while line := text.readline(limit):
        size += len(line)
        if size > MAX_FILE_BYTES:  # a pipe has no size to ask for
            raise too_large
        limit = MAX_FILE_BYTES if line.strip() else limit
        yield line
