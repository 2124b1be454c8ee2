"""Publishes a transcript, whole or a turn at a time. A fork starts with what its parent has paid for."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from contemplator.core.intake import fork
from contemplator.core.intake.entries import Entry, Item, record
from contemplator.engine import switch
from contemplator.engine.connection import Connection
from contemplator.formats import known
from contemplator.formats.transcript import Transcript, Warn
from contemplator_events.errors import BadInput
from contemplator_events.types.conversation import EntryRecorded
from contemplator_events.types.records import Event
from contemplator_events.types.results import EntryEdited, HostSummarized

_NOT_MEMORY = (Entry, EntryEdited, HostSummarized)


def read(path: Path, warn: Warn) -> Transcript:
    """A host's session file, unless the user turned that session off."""
    transcript = known.read(path, warn)
    if mark := switch.found_mark(transcript.id, transcript.opened.parent, *transcript.delegators):
        raise BadInput(f"contemplator was off for the session in {path}: to store it anyway, remove {mark}")
    return transcript


def publish(connection: Connection, transcript: Transcript) -> int:
    """Returns the number of new entries."""
    shared, inherited = _from_parent(connection, transcript)
    items = [shared.get(item.id, item) if isinstance(item, Entry) else item for item in transcript.items]
    if inherited:  # the file has copies of only some of them, and their order matters
        items = [*(item for item in items if isinstance(item, Entry | EntryRecorded)), *inherited, *items]
    session = connection.session(transcript.id)
    opened = transcript.opened if session.exists() else session.with_project(transcript.opened)
    return session.publish(items, leaf=transcript.leaf, opened=opened, atomic=bool(inherited))


def publish_stepwise(connection: Connection, transcript: Transcript) -> Iterator[list[Item]]:
    """Yields each turn once it is published."""
    session, items = connection.session(transcript.id), transcript.items
    transcript = replace(transcript, opened=session.with_project(transcript.opened))
    entries = transcript.entries
    record(entries, {}, 0, session.writer.classifier)  # a refusal comes before the first turn is stored
    shared, inherited = _from_parent(connection, transcript)
    if inherited:
        start: list[Item] = [entry for entry in entries if entry.id in shared]
        publish(connection, replace(transcript, items=start, leaf=list(shared)[-1]))
    # Memory that the file brings goes in with the entries that it covers, or those would be paid for.
    anchored = [index for index, item in enumerate(items) if not isinstance(item, _NOT_MEMORY)]
    paid_for = anchored[-1] + 1 if anchored else 0
    for turn in filter(None, [items[:paid_for], *turns(items[paid_for:])]):
        if session.publish(turn, opened=transcript.opened):
            yield turn
    session.publish([], leaf=transcript.leaf, opened=transcript.opened)


def turns(items: list[Item]) -> Iterator[list[Item]]:
    """A turn is one reply of the agent, with the messages that led to it and the results of its calls."""
    turn: list[Item] = []
    replied = False
    for item in items:
        if isinstance(item, Entry | EntryRecorded):
            if replied and item.role != "tool":
                yield turn
                turn, replied = [], False
            replied = replied or item.role == "assistant"
        turn.append(item)
    yield turn


def _from_parent(
    connection: Connection, transcript: Transcript
) -> tuple[dict[str, EntryRecorded], list[Event]]:
    """For a fork that is new to the log: the entries that its parent has too, and the results on those."""
    if transcript.opened.parent not in ("", transcript.id) and not connection.session(transcript.id).exists():
        # The parent's name need not be a session's id.
        with suppress(BadInput), connection.session(transcript.opened.parent).read() as ledger:
            shared = {
                item.id: ledger.nodes[item.id].entry.model_copy(update={"parent": item.parent})
                for item in transcript.entries
                if item.id in ledger.nodes
            }
            return shared, fork.inherited(ledger, shared) if shared else []
    return {}, []
