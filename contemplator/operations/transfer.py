"""Export and import: whole streams, out of the log and into it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from contemplator import clock
from contemplator.core.intake.entries import check_id
from contemplator.storage.kinds import folded
from contemplator_events import codec, exports
from contemplator_events.erasure import Eraser
from contemplator_events.errors import BadInput, NotFound, Unavailable
from contemplator_events.exports import Exported
from contemplator_events.redis import drafts
from contemplator_events.redis.log import Log
from contemplator_events.types.conversation import TextRedacted
from contemplator_events.types.results import Anchored

ATTEMPTS = 3


@dataclass(frozen=True)
class Imported:
    """A stream is not `new` if the log already had all of its events."""

    stream: str
    events: int
    new: bool
    redacted: bool


def export(log: Log, streams: Iterable[str]) -> Iterator[bytes]:
    """Events are copied unread, so that damaged ones and those of a newer release are kept too."""
    for stream in streams:
        if not (events := log.whole(stream).events):
            raise NotFound(f"there is no {stream}")
        yield from exports.lines(stream, events)


def store(log: Log, streams: Sequence[Exported]) -> list[Imported]:
    """Store every stream or none. No work starts until a client next writes to one or waits for it."""
    names = [exported.stream for exported in streams]
    for name in names:
        check_id("a stream's", name.partition(":")[2])
        if names.count(name) > 1:
            raise BadInput(f"{name} is given twice")
    for _ in range(ATTEMPTS):
        eraser = log.eraser()
        with ExitStack() as stack:
            outcomes, ready = [], []
            for given in streams:
                exported = _erased(given, eraser)
                if new := not _is_stored(log, exported.stream, exported.events[: len(given.events)]):
                    ready.append(stack.enter_context(drafts.Draft(log.store, exported.stream)))
                    _fill(ready[-1], exported)
                outcomes.append(Imported(given.stream, len(given.events), new, exported is not given))
            if not ready or drafts.install(log.store, "create", ready, redaction=eraser.latest):
                return outcomes
    raise Unavailable("the log kept changing during the import, so nothing was stored: try again")


def _erased(exported: Exported, eraser: Eraser) -> Exported:
    events = list(map(eraser.event, exported.events))
    for position, (old, new) in enumerate(zip(exported.events, events, strict=True), 1):
        if old != new:
            notice = TextRedacted(at=clock.now(), first_position=position)
            return replace(exported, events=[*events, codec.encode(notice)])
    return exported


def _is_stored(log: Log, stream: str, events: list[bytes]) -> bool:
    stored = log.whole(stream).events
    if stored and stored[: len(events)] != events:
        raise BadInput(
            f"{stream} is already here with other events, so nothing was imported: "
            "import under another CONTEMPLATOR_KEY_PREFIX, or delete it first"
        )
    return bool(stored)


def _fill(draft: drafts.Draft, exported: Exported) -> None:
    state, _ = folded(exported.stream, exported.events)
    keys: dict[str, int] = {}
    for position, data in enumerate(exported.events, 1):
        event = codec.decode(data)
        key = event.key()
        # Results that differed only in a text that was since redacted may be equal now. Entries may not.
        if keys.setdefault(key, position) != position and key and not isinstance(event, Anchored):
            raise BadInput(f"event {position} of {exported.stream} repeats event {keys[key]}")
    draft.add(exported.events, keys)
    draft.tokens = sum(spend.input + spend.output for spend in state.work.spend.values())
    draft.usd = sum(spend.usd for spend in state.work.spend.values())
