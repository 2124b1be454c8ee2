"""The only rewrite of a stream: the same events at the same positions, with other words."""

from collections.abc import Callable
from contextlib import suppress

from contemplator import clock
from contemplator.storage.kinds import folded
from contemplator_events import codec
from contemplator_events.errors import BadInput, Unavailable, UnreadableEvent
from contemplator_events.redis import drafts
from contemplator_events.redis.log import Log
from contemplator_events.types.conversation import TextRedacted

MAX_ROUNDS = 200

Change = Callable[[bytes], bytes]


def count_changes(stream: str, events: list[bytes], change: Change) -> int:
    """Raises if the changes would make a readable stream unreadable."""
    changed = list(map(change, events))
    count = sum(old != new for old, new in zip(events, changed, strict=True))
    if count and (fault := _fault(stream, changed)) and not _fault(stream, events):
        raise BadInput(f"nothing was erased, since afterwards {fault}: give a longer or a shorter text")
    return count


def rewrite(log: Log, stream: str, change: Change) -> None:
    """Appends may go on meanwhile: the copy catches up with them before it takes the stream's place."""
    for _ in range(MAX_ROUNDS):
        with drafts.Draft(log.store, stream) as draft:
            if _rewrite_into(draft, log, change):
                return
    raise Unavailable(f"{stream} kept changing while it was being rewritten: try again")


def _rewrite_into(draft: drafts.Draft, log: Log, change: Change) -> bool:
    page, first, misses = log.read(draft.stream), 0, 0
    epoch = page.epoch
    while page.epoch == epoch and misses < MAX_ROUNDS:
        events = list(map(change, page.events))
        changed = [index for index, old in enumerate(page.events) if events[index] != old]
        if changed and not first:
            first = draft.length + changed[0] + 1
        # The old keys stay too, so that neither form of an event can be appended again.
        draft.add(events, (_key(events[index]) or "" for index in changed))
        if draft.length >= page.length or not events:
            notice = codec.encode(TextRedacted(at=clock.now(), first_position=first))
            if not first or drafts.install(log.store, "rewrite", [draft], epoch=epoch, last=notice):
                return True
            misses += 1
        page = log.read(draft.stream, draft.length)
    return False


def _key(data: bytes) -> str | None:
    with suppress(UnreadableEvent):
        return codec.decode(data).key()
    return None


def _fault(stream: str, events: list[bytes]) -> str:
    try:
        folded(stream, events)
    except UnreadableEvent as error:
        return str(error)
    return ""
