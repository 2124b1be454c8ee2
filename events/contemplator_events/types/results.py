"""Anchored events: each is visible on a branch exactly when its anchor is on that branch."""

from typing import Any, Literal, Self

from pydantic_core import to_json

from contemplator_events.ids import fingerprint
from contemplator_events.types.records import Event, MemoryRecord


class Anchored(Event):
    """`anchor` is an entry id; null means every branch. `run` is the job that made the event, if any.

    `first_key` is the key that the event was first stored under, where a later release has changed its content.
    """

    anchor: str | None = None
    run: str = ""
    first_key: str = ""

    def key(self) -> str:
        # The run is left out, so that a copy from a fork or from the host's file is a repeat.
        content = self.model_dump_json(exclude={"run"}, exclude_defaults=True)
        return self.first_key or fingerprint(self.type, content, length=16)

    def known_as(self, stored: dict[str, Any]) -> Self:
        """This event, under the key of the stored fields that it was made from."""
        content = {name: value for name, value in stored.items() if name not in ("type", "v", "run")}
        key = stored.get("first_key") or fingerprint(self.type, to_json(content).decode(), length=16)
        return self if key == self.key() else self.model_copy(update={"first_key": key})

    def memories(self) -> tuple[MemoryRecord, ...]:
        """The memories that the event stores."""
        return ()


class SettingsChanged(Anchored):
    """Settings for this branch alone. A null value ends an override."""

    type: Literal["settings_changed"] = "settings_changed"
    at: int
    values: dict[str, Any]


class ObservationRequested(Anchored):
    """Everything up to the anchor is to be observed now, however little it is."""

    type: Literal["observation_requested"] = "observation_requested"
    at: int


class ObservationsRecorded(Anchored):
    """A model read the entries in `covers`. Those in `kept` keep their digest lines all the same.

    Null `threads` or `next_action` leave the earlier ones standing; an empty list clears them.
    """

    type: Literal["observations_recorded"] = "observations_recorded"
    covers: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()
    observations: tuple[MemoryRecord, ...] = ()
    threads: tuple[MemoryRecord, ...] | None = None
    next_action: tuple[MemoryRecord, ...] | None = None

    def memories(self) -> tuple[MemoryRecord, ...]:
        return (*self.observations, *(self.threads or ()), *(self.next_action or ()))


class SummaryRequested(Anchored):
    """The user asked for a summarizing pass over the whole pool."""

    type: Literal["summary_requested"] = "summary_requested"
    id: str
    focus: str = ""


class SummariesRecorded(Anchored):
    """A summarizing pass ended. `more` says that it made progress and had seen only a part of the pool.

    `pool` counts the tokens of all observations on the branch at the time, to measure growth from. The pass
    was built at the log's `position`, and `freed` that many tokens of the pool.
    """

    type: Literal["summaries_recorded"] = "summaries_recorded"
    v: Literal[2] = 2  # type: ignore[assignment]
    summaries: tuple[MemoryRecord, ...] = ()
    request: str = ""
    pool: int = 0
    more: bool = False
    position: int = 0
    freed: int | None = None

    def memories(self) -> tuple[MemoryRecord, ...]:
        return self.summaries


class EntryEdited(Anchored):
    """From the anchor on, the host shows the agent `text` in place of the entry `target`, or with null nothing."""

    type: Literal["entry_edited"] = "entry_edited"
    target: str
    at: int
    text: str | None = None


class HostSummarized(Anchored):
    """The host compacted the context itself. Its summary stands in, like the digest, until the anchor is observed."""

    type: Literal["host_summarized"] = "host_summarized"
    summary: MemoryRecord

    def memories(self) -> tuple[MemoryRecord, ...]:
        return (self.summary,)


class MemoriesDropped(Anchored):
    """An imported tool had taken these memories out of its active pool."""

    type: Literal["memories_dropped"] = "memories_dropped"
    ids: tuple[str, ...]
