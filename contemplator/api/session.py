"""One session, as a program sees it."""

from collections.abc import Iterable
from typing import Any

from contemplator.core.intake.entries import Entry
from contemplator.core.ledger.probes import Probe, all_probes
from contemplator.core.render.recall import Memory, Passage, Recall, all_memories
from contemplator.engine.connection import Connection
from contemplator.engine.session import SessionStream
from contemplator_events.errors import BadInput


class Session:
    """A conversation and its memory. Get one from `Client.session` or `Client.ingest`.

    It is safe to use from several threads. Reads see the branch that ends at the current leaf.
    """

    def __init__(self, connection: Connection, stream: SessionStream) -> None:
        self.id = stream.id
        self._connection = connection
        self._stream = stream

    def __repr__(self) -> str:
        return f"Session({self.id!r})"

    def publish(self, entries: Iterable[Entry]) -> int:
        """Record entries, parents first, and return how many were new. The last new one is the leaf.

        Raises `BadInput`, and stores none of them, if one has a wrong id, an unknown parent or more than
        64 million characters.
        """
        given = list(entries)
        if not all(isinstance(entry, Entry) for entry in given):
            raise BadInput("publish takes a list of contemplator.Entry")
        return self._stream.publish(given)

    def move(self, leaf: str | None) -> None:
        """Go to another entry of the tree, or with None to the place before the first. Raises `NotFound`."""
        self._stream.publish([], leaf=leaf)

    def fork(self, id: str) -> "Session":
        """A new session with the current branch and its memory, which is not paid for again.

        Raises `BadInput` if a session has that id already.
        """
        return Session(self._connection, self._connection.fork(self._stream, id))

    def wait(self, timeout: float | None = None) -> None:
        """Observe what remains, and return when nothing is due.

        Work that has fallen back to the digest gets one more try and is not waited for after that:
        `status` has its cause.

        Raises `WaitTimeout` after `timeout` seconds or, with None, once the log has been silent for longer than
        a model may take (eight minutes by default). Raises `Unavailable` if no worker is running.
        """
        self._stream.request_observation()
        self._stream.wait_until_idle(timeout)

    def reflect(self, focus: str = "") -> None:
        """Ask for a summarizing pass over all active memories. `wait` sees it through.

        Raises `BadInput` if there is no summarizer, or `focus` has more than 4,000 characters.
        """
        self._stream.request_summary(focus)

    def forget(self, id: str) -> None:
        """Retract a memory on every branch, with any note that rests on it alone; or a note of the project.

        Raises `NotFound`.
        """
        self._connection.forget(self._stream, id)

    def render(self, leaf: str | None = None, *, cap: int | None = None) -> str:
        """The active memory at an entry (by default the leaf), in at most `cap` tokens.

        Raises `NotFound` for an unknown entry, and `BadInput` for a cap under 500.
        """
        return self._stream.render(leaf, cap)

    def render_abandoned(self, left: str, target: str | None = None, *, cap: int | None = None) -> str:
        """What happened on the way to `left` that is not on the way to `target` (by default the leaf).

        `cap` and the errors are those of `render`.
        """
        return self._stream.render_abandoned(left, target, cap)

    def memories(self) -> list[Memory]:
        """Every memory on the branch, oldest first, whatever its `state`."""
        with self._stream.read() as ledger:
            return all_memories(ledger, ledger.current())

    def search(self, query: str, limit: int = 8) -> list[Memory]:
        """The memories that match best, consumed and superseded ones included.

        No query is a syntax error. Raises `BadInput` for a limit under 1.
        """
        return self._stream.search(query, limit)

    def search_conversation(self, query: str, limit: int = 8) -> list[Passage]:
        """The entries that match best, each whole. Raises `BadInput` for a limit under 1."""
        return self._stream.search_conversation(query, limit)

    def recall(self, id: str) -> Recall:
        """A memory, a range, an entry or a note of the project, with its links and its exact sources.

        Raises `NotFound`.
        """
        return self._connection.recall(self._stream, id)

    def probes(self) -> list[Probe]:
        """The probes and review notices on the branch, oldest first."""
        with self._stream.read() as ledger:
            return all_probes(ledger, ledger.current())

    def deliver_probes(self) -> list[Probe]:
        """The pending probes, now recorded as delivered. Put their text in the agent's next request."""
        return self._stream.deliver_probes()

    def status(self) -> dict[str, Any]:
        """Pools, backlog, spend and errors, as `contemplator status --json` prints them.

        Sizes are in tokens, `usd` is in US dollars, and times are ISO 8601 in UTC.
        """
        return self._stream.status()
