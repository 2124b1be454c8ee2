"""The event log: append and read. lua/prelude.lua lists its keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from contemplator_events import codec
from contemplator_events.errors import BudgetSpent, LeaseLost, StreamRebuilt
from contemplator_events.ids import random_id
from contemplator_events.records import Event
from contemplator_events.schedule import Lease
from contemplator_events.store import Store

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


@dataclass(frozen=True)
class Appended:
    epoch: str
    length: int
    written: int


@dataclass(frozen=True)
class Page:
    """Stored events after some position. The epoch is "" where the stream does not exist."""

    epoch: str
    length: int
    events: list[bytes]


NO_CHARGE = Charge()


class Log:
    def __init__(self, store: Store) -> None:
        self.store = store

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
    ) -> Appended:
        """Append the events whose keys are new, all or none, and `mark` the stream due.

        `queue` hands the stream to that queue's workers. `epoch` and `lease` must still be current.
        """
        role, token = (lease.role, lease.token) if lease else ("", "")
        args: list[bytes | str | int] = [stream, queue, epoch, random_id(), role, token, charge.day]
        args += [charge.tokens, round(charge.usd * 1e6)]
        args += [charge.daily_tokens, charge.session_tokens, round(charge.session_usd * 1e6), int(mark)]
        for event in events:
            args += [event.key(), codec.encode(event)]
        match self.store.script("append", *args):
            case [b"ok", new_epoch, length, written]:
                return Appended(new_epoch.decode(), length, written)
            case [b"rebuilt"]:
                raise StreamRebuilt(f"{stream} was rebuilt or deleted while it was in use")
            case [b"lease"]:
                raise LeaseLost(f"the {role} lease on {stream} has expired")
            case [b"day"]:
                raise BudgetSpent(f"the daily budget of {charge.daily_tokens:,} tokens is spent", daily=True)
            case [b"tokens"]:
                message = f"the session's budget of {charge.session_tokens:,} tokens is spent"
                raise BudgetSpent(message, daily=False)
            case _:
                raise BudgetSpent(f"the session's budget of ${charge.session_usd:g} is spent", daily=False)

    def read(self, stream: str, after: int = 0, count: int = PAGE) -> Page:
        key = self.store.key("stream", stream)

        def command(client: Any) -> Any:
            pipe = client.pipeline()
            pipe.hget(self.store.key("meta", stream), "epoch").xlen(key)
            return pipe.xrange(key, f"0-{after + 1}", count=count).execute()

        epoch, length, rows = self.store.run(command)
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

    def spent_on(self, day: str) -> int:
        return int(self.store.run(lambda client: client.get(self.store.key("budget", day))) or 0)
