"""A session's stored events, from the log or from a file. Position N is the state after the first N.

A file is an export, in which each stream follows a header that names and counts it, or the bare output
of `contemplator events`.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contemplator.core.ledger.ledger import Ledger, apply
from contemplator.core.text.lines import plural, shorten
from contemplator.storage.projector import fold
from contemplator_events import codec, exports, jsonl
from contemplator_events.errors import BadInput, NotFound, UnreadableEvent
from contemplator_events.redis.log import Log
from contemplator_events.types.records import Event


@dataclass(frozen=True)
class Recording:
    """`beside` gives another session from the same place, if it is there. `file` is where it was read."""

    id: str
    events: list[bytes]
    beside: Callable[[str], "Recording | None"] = lambda _: None
    file: Path | None = None

    def position(self, given: int | None) -> int:
        """None is the end, and a negative number counts back from it."""
        length = len(self.events)
        if given is not None and abs(given) > length:
            raise NotFound(f"there is no position {given}: this session has {plural(length, 'event')}")
        return length if given is None else given if given >= 0 else length + given

    def ledger(self, position: int | None = None) -> Ledger:
        ledger = Ledger()
        self.advance(ledger, position)
        return ledger

    def advance(self, ledger: Ledger, position: int | None = None) -> None:
        fold(ledger, apply, self.events[ledger.position : position], f"session:{self.id}")

    def play(self, ledger: Ledger, position: int | None = None) -> Iterator[Event]:
        """Like `advance`, and yields each event once it is in the ledger."""
        applied: list[Event] = []

        def keep(state: Ledger, event: Event) -> None:
            apply(state, event)
            applied.append(event)

        for data in self.events[ledger.position : position]:
            fold(ledger, keep, [data], f"session:{self.id}")
            yield applied.pop()

    def find(self, event_type: str) -> Iterator[tuple[int, Any]]:
        """The events of one type with their positions. Damage is left for a fold to report."""
        name = event_type.encode()
        for position, data in enumerate(self.events, 1):
            if name in data:
                with suppress(UnreadableEvent):
                    if (event := codec.decode(data)).type == event_type:
                        yield position, event


def from_log(log: Log, session_id: str) -> Recording:
    def beside(other: str) -> Recording | None:
        found = from_log(log, other)
        return found if found.events else None

    return Recording(session_id, log.whole(f"session:{session_id}").events, beside)


def from_file(path: Path, name: str = "") -> Recording:
    """The session whose id is, or starts with, `name`; by default the first."""
    sessions = _sessions(path)

    def beside(other: str) -> Recording | None:
        return Recording(other, sessions[other], beside, path.absolute()) if other in sessions else None

    matches = [name] if name in sessions else [other for other in sessions if other.startswith(name)]
    if not sessions:
        raise BadInput(f"{path} holds no session")
    if not matches or (name and len(matches) > 1):
        raise NotFound(f"{name!r} does not name one session of {path}: {shorten(', '.join(sessions), 200)}")
    return Recording(matches[0], sessions[matches[0]], beside, path.absolute())


def _sessions(path: Path) -> dict[str, list[bytes]]:
    try:
        with path.open("rb") as file:
            lines = [line.rstrip("\n").encode() for line in jsonl.lines(file, str(path)) if line.strip()]
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    if not lines:
        return {}
    first = _object(lines[0])
    if first.get("type") == "session":
        raise BadInput(f"{path} is a Pi session file: `contemplator ingest` it, and then name its session")
    if "type" in first and "v" in first:
        return {path.stem: lines}
    if "contemplator_export" not in first:
        raise BadInput(f"{path} is not the output of `contemplator export` or `contemplator events`")
    streams = ((found.stream.partition(":"), found.events) for found in exports.parse(lines, str(path)))
    return {name: events for (kind, _, name), events in streams if kind == "session"}


def _object(line: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(line), dict):
            return value
    return {}
