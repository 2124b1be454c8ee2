"""The event log: append and read. lua/prelude.lua lists its keys."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from contemplator_events import codec
from contemplator_events.erasure import Eraser, Fingerprint
from contemplator_events.errors import ArchiveMissing, BudgetSpent, Deleted, LeaseLost, StreamRebuilt
from contemplator_events.ids import random_id
from contemplator_events.redis import totals
from contemplator_events.redis.archive import Archive
from contemplator_events.redis.schedule import Lease
from contemplator_events.redis.store import Store
from contemplator_events.redis.totals import Totals
from contemplator_events.types.records import Event

PAGE = 2000


@dataclass(frozen=True)
class Charge:
    """Spend that is counted by the same append. A limit of 0 is no limit, and a refund is negative."""

    day: str = ""
    tokens: int = 0
    usd: float = 0.0
    daily_tokens: int = 0
    session_tokens: int = 0
    session_usd: float = 0.0
    daily_usd: float = 0.0


@dataclass(frozen=True)
class Appended:
    """If a redacted text was `erased` on the way, the stored events differ from the given ones."""

    epoch: str
    length: int
    written: int
    erased: bool = False


@dataclass(frozen=True)
class Page:
    """Stored events after some position. The epoch is "" where the stream does not exist."""

    epoch: str
    length: int
    events: list[bytes]


NO_CHARGE = Charge()


class Log:
    """An archived stream comes back when it is read or appended to."""

    def __init__(self, store: Store, archive: Archive) -> None:
        self.store = store
        self.archive = archive
        self._eraser = Eraser()

    def append(
        self,
        stream: str,
        events: Sequence[Event],
        *,
        queue: str = "",
        epoch: str = "",
        lease: Lease | None = None,
        charge: Charge = NO_CHARGE,
        mark: bool = True,
        counts: Totals | None = None,
    ) -> Appended:
        """Append the events whose keys are new, all or none, and `mark` the stream due.

        `queue` hands the stream to that queue's workers. `epoch` and `lease` must still be current.
        Redacted texts are erased first. `counts` go to the totals if anything is new.
        """
        role, token = (lease.role, lease.token) if lease else ("", "")
        args: list[bytes | str | int] = [stream, queue, epoch, random_id(), role, token, charge.day]
        args += [charge.tokens, round(charge.usd * 1e6)]
        args += [charge.daily_tokens, charge.session_tokens, _micro(charge.session_usd)]
        args += [_micro(charge.daily_usd), int(mark)]
        counted = totals.encode(counts or totals.of_jobs(role, events))
        while True:
            eraser = self._eraser
            pairs, erased = _storable(events, eraser)
            reply = self.store.script("append", *args, eraser.latest, counted, *pairs)
            if reply == [b"redactions"]:
                self.eraser()
            elif reply == [b"archived"]:
                self.archive.restore(stream)
            else:
                break
        match reply:
            case [b"ok", new_epoch, length, written]:
                return Appended(new_epoch.decode(), length, written, erased)
            case [b"deleted"]:
                raise Deleted(stream)
            case [b"rebuilt"]:
                raise StreamRebuilt(f"{stream} was rebuilt or deleted while it was in use")
            case [b"lease"]:
                raise LeaseLost(f"the {role} lease on {stream} has expired")
            case [b"day"]:
                raise BudgetSpent(f"the daily budget of {charge.daily_tokens:,} tokens is spent", daily=True)
            case [b"day_usd"]:
                raise BudgetSpent(f"the daily budget of ${charge.daily_usd:g} is spent", daily=True)
            case [b"tokens"]:
                message = f"the session's budget of {charge.session_tokens:,} tokens is spent"
                raise BudgetSpent(message, daily=False)
            case _:
                raise BudgetSpent(f"the session's budget of ${charge.session_usd:g} is spent", daily=False)

    def read(self, stream: str, after: int = 0, count: int = PAGE) -> Page:
        while not (page := self._resident(stream, after, count)):
            self.archive.restore(stream)
        return page

    def peek(self, stream: str, count: int) -> Page:
        """A stream's first events. An archived one stays archived, so its file must be in reach."""
        while not (page := self._resident(stream, 0, count)):
            if filed := self.archive.filed(stream):
                return Page(filed.epoch, filed.length, self.archive.load(stream, filed).events[:count])
        return page

    def whole(self, stream: str) -> Page:
        """All of a stream as it was at one moment. An archived one stays archived if its file is in reach."""
        if (filed := self.archive.filed(stream)) and filed.archived:
            with suppress(ArchiveMissing):
                return Page(filed.epoch, filed.length, self.archive.load(stream, filed).events)
        page = self.read(stream)
        while len(page.events) < page.length:
            more = self.read(stream, len(page.events), min(PAGE, page.length - len(page.events)))
            if more.epoch != page.epoch:
                return self.whole(stream)
            page.events.extend(more.events or [b""])
        return page

    def _resident(self, stream: str, after: int, count: int) -> Page | None:
        key = self.store.key("stream", stream)

        def command(client: Any) -> Any:
            pipe = client.pipeline()
            pipe.hmget(self.store.key("meta", stream), ["epoch", "archived"]).xlen(key)
            return pipe.xrange(key, f"0-{after + 1}", count=count).execute()

        (epoch, archived), length, rows = self.store.run(command)
        if archived:
            return None
        # A row that is out of place or lacks its field decodes as damaged, at its own position.
        events = [
            fields.get(b"e", b"") if row_id == b"0-%d" % position else b""
            for position, (row_id, fields) in enumerate(rows, after + 1)
        ]
        return Page(epoch.decode() if epoch else "", length, events)

    def await_growth(self, stream: str, after: int, seconds: float) -> None:
        """Return once the stream is longer than `after`, or the time is up."""
        streams = {self.store.key("stream", stream): f"0-{after}"}
        self.store.run(lambda client: client.xread(streams, count=1, block=max(1, int(seconds * 1000))))

    def streams(self, kind: str) -> dict[str, int]:
        """The id of each session or project, with the time of a client's last append, newest first."""
        rows = self.store.run(lambda client: client.zrevrange(self.store.key("streams"), 0, -1, True))
        names = ((name.decode().partition(":"), int(at)) for name, at in rows)
        return {name[2]: at for name, at in names if name[0] == kind}

    def names(self) -> list[str]:
        """The full name of every stream, archived or not, the oldest first."""
        key = self.store.key("streams")
        return [name.decode() for name in self.store.run(lambda client: client.zrange(key, 0, -1))]

    def eraser(self, *texts: bytes) -> Eraser:
        """Keep these texts out of every later append, and return what erases all such texts."""
        key = self.store.key("redactions")
        known = [Fingerprint.parse(row) for row in self.store.run(lambda client: client.lrange(key, 0, -1))]
        new = [bytes(Fingerprint.of(text)) for text in texts if not any(old.matches(text) for old in known)]
        if new:
            self.store.run(lambda client: client.rpush(key, *new))
            return self.eraser()
        self._eraser = eraser = Eraser(known)
        return eraser

    def delete(self, stream: str) -> None:
        self.store.script("delete", stream)

    def is_deleted(self, stream: str) -> bool:
        return bool(self.store.run(lambda client: client.sismember(self.store.key("deleted"), stream)))

    def readmit(self, stream: str) -> None:
        self.store.run(lambda client: client.srem(self.store.key("deleted"), stream))

    def spent_on(self, day: str) -> int:
        """The tokens spent or reserved on one of the last seven UTC days."""
        return int(self.store.run(lambda client: client.get(self.store.key("budget", day))) or 0)

    def usd_spent_on(self, day: str) -> float:
        """The dollars spent or reserved on one of the last seven UTC days."""
        micro_usd = self.store.run(lambda client: client.get(self.store.key("budget-usd", day)))
        return max(int(micro_usd or 0), 0) / 1e6


def _micro(limit_usd: float) -> int:
    """A limit in millionths of a dollar. A tiny one must not round to 0, which is no limit."""
    return max(round(limit_usd * 1e6), 1) if limit_usd else 0


def _storable(events: Sequence[Event], eraser: Eraser) -> tuple[list[bytes | str], bool]:
    """The key and the JSON of each event, and whether anything was erased."""
    pairs: list[bytes | str] = []
    erased = False
    for event in events:
        data = codec.encode(event)
        if (clean := eraser.event(data)) != data:
            event, erased = codec.decode(clean), True
        pairs += [event.key(), clean]
    return pairs, erased
