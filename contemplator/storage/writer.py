"""A client's appends to one session."""

import logging
from collections.abc import Callable, Iterator, Sequence
from enum import Enum

from contemplator import clock
from contemplator.core.intake import doubts
from contemplator.core.intake.entries import Classifies, Entry, HostEntry, Item, record
from contemplator.core.intake.signals import Watcher
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.settings import SessionSettings
from contemplator.storage.backend import Backend
from contemplator.storage.projector import Projector
from contemplator_events.errors import BadInput, NotFound, StreamRebuilt
from contemplator_events.redis.log import Appended
from contemplator_events.types.conversation import EntryRecorded, LeafMoved, SessionConfigured, SessionOpened
from contemplator_events.types.records import Event

BATCH_TOKENS = 500_000  # one append blocks Redis, so a long history goes in several

logger = logging.getLogger("contemplator")


class Leaf(Enum):
    """Where a publish ends up, if it names no entry."""

    LAST_NEW_ENTRY = "the last new entry, or else the leaf as it is"


class Writer:
    """Turns entries into events and appends them. `opening` gives the first event of a session that has none."""

    def __init__(
        self,
        backend: Backend,
        projector: Projector[Ledger],
        classifier: Callable[[SessionSettings], Classifies],
        opening: Callable[[], SessionOpened],
    ) -> None:
        self._backend = backend
        self._projector = projector
        self._make_classifier = classifier
        self._opening = opening
        self._watcher = Watcher()
        self.configure(backend.settings)

    def configure(self, settings: SessionSettings) -> None:
        """Use these settings from the next publish on."""
        self.settings = settings
        self.classifier = self._make_classifier(settings)
        self._stored_settings = settings.to_stored()

    def publish(
        self,
        items: Sequence[Item],
        *,
        leaf: str | Leaf | None = Leaf.LAST_NEW_ENTRY,
        opened: SessionOpened | None = None,
        atomic: bool = False,
    ) -> int:
        """Append what is new, with this client's settings, and give the session to this client's workers.

        Returns the number of new entries.
        """
        with self._projector.cached() as ledger:
            if ledger.position and leaf in (
                Leaf.LAST_NEW_ENTRY,
                *[entry.id for entry in _entries(items)[-1:]],
            ):
                # One round trip, if the ledger as last read knows every parent.
                try:
                    if events := self._events(ledger, items, leaf, opened):
                        return self._append(ledger, items, events, atomic)
                except (BadInput, StreamRebuilt):
                    pass
        with self._projector.read() as ledger:
            return self._append(ledger, items, self._events(ledger, items, leaf, opened), atomic)

    def append_raw(self, *events: Event) -> int:
        """Append events that change neither the session's settings nor its workers. Returns how many were new.

        Call it inside a read of the projector, since the events must fit the ledger as it was read.
        """
        outcome = self._backend.log.append(self._projector.stream, events, epoch=self._projector.epoch)
        self._projector.appended(events, outcome)
        return outcome.written

    def _events(
        self, ledger: Ledger, items: Sequence[Item], leaf: str | Leaf | None, opened: SessionOpened | None
    ) -> list[Event]:
        new = record(_entries(items), ledger.nodes, clock.now(), self.classifier)
        if isinstance(leaf, str) and leaf not in new and leaf not in ledger.nodes:
            raise NotFound(f"this session has no entry {leaf!r}")
        passive = ledger.current().overrides.get("passive", self.settings.passive)
        signals = {} if passive else self._watcher.signals(ledger, new.values())
        ends_at = next(reversed(new), ledger.leaf.id if ledger.leaf else None)
        events: list[Event] = [] if ledger.opened else [opened or self._opening()]
        if events and not self.settings.project_capture:
            events = [events[0].model_copy(update={"private": True})]
        if ledger.configured != self._stored_settings:
            events.append(SessionConfigured(values=self._stored_settings))
        for item in items:
            if not isinstance(item, Entry | EntryRecorded):
                events.append(item)
            elif item.id in new:
                events.append(new.pop(item.id).entry)
                events += [signals[item.id]] if item.id in signals else []
        if not isinstance(leaf, Leaf) and leaf != ends_at:
            events.append(LeafMoved(leaf=leaf))
        return events

    def _append(self, ledger: Ledger, items: Sequence[Item], events: list[Event], atomic: bool) -> int:
        backend, projector = self._backend, self._projector
        given = (item for item in items if isinstance(item, Entry) and not isinstance(item, HostEntry))
        warnings = list(doubts.about(given, ledger.nodes, ledger.leaf is not None))
        batches = [events] if atomic else list(_batches(events))
        new_entries = 0
        for batch in filter(None, batches):
            expected = ledger.position
            # Only the last batch wakes the workers: imported memory may follow the entries that it covers.
            outcome = backend.log.append(
                projector.stream,
                batch,
                queue=backend.schedule.queue,
                epoch=projector.epoch,
                mark=batch is batches[-1],
            )
            projector.appended(batch, outcome)
            ids = [event.id for event in batch if isinstance(event, EntryRecorded)]
            is_level = outcome.length - outcome.written == expected
            new_entries += len(ids) if is_level else self._after_others(ids, outcome)
        for warning in warnings:
            logger.warning("%s: %s", projector.stream, warning)
        branch = ledger.current()
        if backend.settings.uses_models or branch.overrides or branch.opinion.unhandled_signals:
            backend.ensure_workers()
        return new_entries

    def _after_others(self, ids: list[str], outcome: Appended) -> int:
        """Others had appended since our last read. Put our settings back, and count the entries that were ours."""
        with self._projector.read() as ledger:
            if ledger.configured != self._stored_settings:
                self.append_raw(SessionConfigured(values=self._stored_settings))
            before = outcome.length - outcome.written
            return sum(1 for name in ids if name in ledger.nodes and ledger.nodes[name].position > before)


def _entries(items: Sequence[Item]) -> list[Entry | EntryRecorded]:
    return [item for item in items if isinstance(item, Entry | EntryRecorded)]


def _batches(events: list[Event]) -> Iterator[list[Event]]:
    batch: list[Event] = []
    size = 0
    for event in events:
        if size > BATCH_TOKENS and isinstance(event, EntryRecorded):
            yield batch
            batch, size = [], 0
        batch.append(event)
        size += 100 + (event.tokens if isinstance(event, EntryRecorded) else 0)
    yield batch
