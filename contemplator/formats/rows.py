"""The rows of a host's JSON Lines file, and the values in them. A value of the wrong type reads as absent."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from contemplator.core.text.clean import clean, image_marker
from contemplator.formats.pi.messages import items, mapping, string, time_of
from contemplator.formats.transcript import Warn
from contemplator_events import jsonl
from contemplator_events.errors import BadInput
from contemplator_events.ids import fingerprint

__all__ = ["items", "mapping", "string"]

ID_CHARACTERS = 14  # models copy these ids, so they are short; 12 would pass for a memory's
IMAGE_BLOCKS = ("image", "image_url", "input_image", "local_image")

Row = dict[str, Any]


def read(path: Path, warn: Warn) -> list[Row]:
    """Every row that is whole. Raises BadInput."""
    parsed = [(number, parse(line)) for number, line in _lines(path, warn)]
    damaged = [number for number, row in parsed if row is None]
    if damaged and damaged == [parsed[-1][0]]:
        warn(f"{path}: skipped the last line ({damaged[0]}), which is torn")
    elif damaged:
        more = " …" if len(damaged) > 10 else ""
        warn(f"{path}: skipped damaged lines: {', '.join(map(str, damaged[:10]))}{more}")
    return [row for _, row in parsed if row is not None]


def first(path: Path, lines: int) -> Iterator[Row]:
    """The rows in a file's first lines; none if it cannot be read."""
    with suppress(BadInput):
        yield from filter(None, (parse(line) for _, line in islice(_lines(path, lambda _: None), lines)))


def parse(text: str) -> Row | None:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text, strict=False), dict):
            return value
    return None


def arguments(given: Any) -> Row:
    """A call's arguments, from an object, its JSON, or free text."""
    parsed = parse(given) if isinstance(given, str) else given
    if isinstance(parsed, dict):
        return parsed
    return {"input": given} if given else {}


def blocks(content: Any) -> list[Row]:
    return (
        [{"type": "text", "text": content}]
        if isinstance(content, str)
        else list(map(mapping, items(content)))
    )


def text_of(content: Any) -> str:
    """The words in a message's content, with a marker for each picture."""
    listed = content if isinstance(content, list) else [content]
    return "\n".join(filter(None, map(_words, listed)))


def images_of(content: Any) -> str:
    pictures = [ascii(block) for block in blocks(content) if block.get("type") in IMAGE_BLOCKS]
    return fingerprint(*pictures, length=8) if pictures else ""


def entry_id(*names: str) -> str:
    return fingerprint(*map(ascii, names), length=ID_CHARACTERS)


def time(row: Row, earlier: datetime) -> datetime:
    return time_of(row) or earlier


def folder(value: Any) -> str:
    return clean(string(value)).replace("\0", "")


def _words(block: Any) -> str:
    if mapping(block).get("type") in IMAGE_BLOCKS:
        return image_marker(string(mapping(block.get("source")).get("media_type"))[:40])
    return string(block) or string(mapping(block).get("text"))


def _lines(path: Path, warn: Warn) -> Iterator[tuple[int, str]]:
    try:
        with path.open("rb") as file:
            numbered = enumerate(jsonl.lines(file, str(path), warn), 1)
            yield from ((number, line) for number, line in numbered if line.strip())
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
