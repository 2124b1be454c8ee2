"""A whole stream, built aside in small steps and then put in place in one."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, Self

from contemplator_events.errors import Deleted, Unavailable
from contemplator_events.ids import random_id
from contemplator_events.redis.store import Store

STEP_BYTES = 1 << 20
STEP_ITEMS = 1000

Action = Literal["create", "restore", "rewrite"]


class Draft:
    """Use it in a `with` block, which drops what was not installed. One left by a crash expires."""

    def __init__(self, store: Store, stream: str) -> None:
        self.stream = stream
        self.token = random_id()
        self.length = 0
        self.tokens = 0
        self.usd = 0.0
        """With `tokens`, the spend that a new stream starts with."""
        self._store = store

    def add(self, events: Iterable[bytes], keys: Iterable[str]) -> None:
        for step in _steps(events):
            self._store.script("draft", self.token, self.length, *step)
            self.length += len(step)
        for step in _steps(key.encode() for key in keys if key):
            self._store.script("draft", self.token, "keys", *step)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        keys = [self._store.key("draft", self.token, part) for part in ("stream", "seen")]
        with suppress(Unavailable):
            self._store.run(lambda client: client.unlink(*keys))


def install(
    store: Store,
    action: Action,
    drafts: Sequence[Draft],
    *,
    epoch: str = "",
    redaction: bytes = b"",
    last: bytes = b"",
) -> bool:
    """Put all the drafts in place, or none. False if something has changed since they were begun.

    To `create`, the streams must not exist and `redaction` must be the latest. To `restore` or
    `rewrite`, the stream must have that `epoch` and the draft's length. A rewrite ends with `last`.
    """
    args: list[bytes | str | int] = [action, epoch, redaction, last]
    for draft in drafts:
        args += [draft.stream, draft.token, draft.length, draft.tokens, round(draft.usd * 1e6)]
    match store.script("install", *args):
        case [b"deleted", stream]:
            raise Deleted(stream.decode())
        case [b"expired"]:
            raise Unavailable("a redaction or a long delay interrupted the copying of a stream: try again")
        case reply:
            return bool(reply == [b"ok"])


def drop_all(store: Store) -> None:
    """A draft may hold text that has since been erased."""

    def command(client: Any) -> None:
        for key in client.scan_iter(store.key("draft", "?" * 12, "s*"), count=1000):
            draft = key.rpartition(b":")[0]
            client.unlink(draft + b":stream", draft + b":seen")

    store.run(command)


def _steps(items: Iterable[bytes]) -> Iterator[list[bytes]]:
    step: list[bytes] = []
    size = 0
    for item in items:
        step.append(item)
        size += len(item)
        if size >= STEP_BYTES or len(step) == STEP_ITEMS:
            yield step
            step, size = [], 0
    if step:
        yield step
