"""Reads a file of JSON Lines as text, in whichever Unicode encoding it was saved."""

import codecs
import io
import json
import logging
import os
from collections.abc import Callable, Iterator
from typing import Any

from contemplator_events.errors import BadInput

MAX_FILE_BYTES = 1 << 30

logger = logging.getLogger("contemplator")

# No valid file decodes to a lone surrogate, so this tells our replacements from the file's own.
_UNREADABLE = "\udfff"
codecs.register_error(__name__, lambda error: (_UNREADABLE, error.end))


def lines(
    file: Any,
    source: str,
    warn: Callable[[str], None] = logger.warning,
    max_first_characters: int = MAX_FILE_BYTES,
    only_the_start: bool = False,
) -> Iterator[str]:
    """The lines of a buffered binary file. Bytes that are no character are replaced, with one warning."""
    too_large = BadInput(f"{source} is larger than the limit of {MAX_FILE_BYTES >> 20:,} MiB")
    if not only_the_start and os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
        raise too_large
    text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), errors=__name__)
    size, limit, number, garbled = 0, max_first_characters, 0, []
    while line := text.readline(min(limit, MAX_FILE_BYTES + 1 - size)):
        size, number = size + len(line), number + 1
        if size > MAX_FILE_BYTES:  # a pipe has no size to ask for
            raise too_large
        limit = MAX_FILE_BYTES if line.strip() else limit
        if _UNREADABLE in line:
            garbled.append(number)
        yield line.replace(_UNREADABLE, "\ufffd")
    if garbled:
        warn(
            f"{source}: bytes that are not Unicode were replaced by \ufffd, first in line {garbled[0]}: "
            "save the file as UTF-8"
        )
