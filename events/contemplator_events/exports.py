"""The export format, which archives use too: JSON Lines of a header and then that many stored events."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from contemplator_events.errors import BadInput

VERSION = 1


@dataclass(frozen=True)
class Exported:
    stream: str
    events: list[bytes]
    header: dict[str, Any]


def lines(stream: str, events: Sequence[bytes], **more: Any) -> Iterator[bytes]:
    header = {"contemplator_export": VERSION, "stream": stream, "events": len(events), **more}
    yield json.dumps(header).encode() + b"\n"
    for event in events:
        yield event.replace(b"\n", b" ") + b"\n"  # only a damaged event has more than one line


def parse(file: Iterable[bytes], source: str) -> Iterator[Exported]:
    """The streams of an export. Their events are counted, but not read."""
    numbered = enumerate(file, 1)
    for number, line in numbered:
        if not line.strip():
            continue
        header = _header(line, number, source)
        events = [event.rstrip(b"\r\n") for _, event in islice(numbered, header["events"])]
        if len(events) < header["events"]:
            raise BadInput(
                f"{source} is cut short: it has {len(events):,} of the {header['events']:,} events "
                f"of {header['stream']}"
            )
        yield Exported(header["stream"], events, header)


def _header(line: bytes, number: int, source: str) -> dict[str, Any]:
    try:
        header = dict(json.loads(line))
        if header["contemplator_export"] > VERSION:
            raise BadInput(f"{source} was written by a newer release: upgrade contemplator to read it")
        if (
            isinstance(header["stream"], str)
            and type(header["events"]) is int
            and 0 < header["events"] < 2**48
        ):
            return header
    except BadInput:
        raise
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    if number == 1:
        raise BadInput(f"{source} is not an export: it does not start with the header that `export` writes")
    raise BadInput(f"{source} is damaged: line {number} should be the header of a stream")
