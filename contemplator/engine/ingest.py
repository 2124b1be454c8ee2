"""A Pi session file, ready to publish whole or a turn at a time."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from contemplator import clock
from contemplator.api.session import Session
from contemplator.core.intake import fork
from contemplator.core.intake.entries import Entry, record
from contemplator.core.text.clean import clean
from contemplator.formats.pi import messages, reader
from contemplator.formats.pi.transcript import Transcript
from contemplator.storage.writer import Item
from contemplator_events.errors import BadInput
from contemplator_events.types.conversation import EntryRecorded, SessionOpened
from contemplator_events.types.records import Event


@dataclass
class Intake:
    id: str
    opened: SessionOpened
    items: list[Item]
    leaf: str | None

    @classmethod
    def of_file(cls, path: Path, warn: reader.Warn) -> "Intake":
        file = reader.read(path, warn)
        transcript = Transcript(file.header, warn)
        items = transcript.convert(file.entries)
        leaf = transcript.outline.nearest.get(file.last or "")
        return cls(file.header["id"], opening(file.header, str(path.absolute())), items, leaf)

    def publish(self, sessions: Callable[[str], Session]) -> int:
        """Returns the number of new entries."""
        inherited = self._inherited(sessions)
        writer = sessions(self.id)._writer
        return writer.publish(
            self.items + inherited, leaf=self.leaf, opened=self.opened, atomic=bool(inherited)
        )

    def publish_stepwise(self, sessions: Callable[[str], Session]) -> Iterator[list[Item]]:
        """Yields each turn once it is published."""
        session = sessions(self.id)
        record(self._entries(), (), 0)  # a refusal comes before the first turn is stored
        if self._inherited(sessions):
            shared = self._shared(sessions(self.opened.parent))
            start: list[Item] = [entry for entry in self._entries() if entry.id in shared]
            Intake(self.id, self.opened, start, list(shared)[-1]).publish(sessions)
        # Memory that the file brings goes in with the entries that it covers, or those would be paid for.
        anchored = [index for index, item in enumerate(self.items) if not isinstance(item, Entry)]
        paid_for = anchored[-1] + 1 if anchored else 0
        for turn in filter(None, [self.items[:paid_for], *turns(self.items[paid_for:])]):
            if session._writer.publish(turn, opened=self.opened):
                yield turn
        session._writer.publish([], leaf=self.leaf, opened=self.opened)

    def _entries(self) -> list[Entry]:
        return [item for item in self.items if isinstance(item, Entry)]

    def _shared(self, parent: Session) -> dict[str, EntryRecorded]:
        with parent._projector.read() as ledger:
            return {
                entry.id: ledger.nodes[entry.id].entry
                for entry in self._entries()
                if entry.id in ledger.nodes
            }

    def _inherited(self, sessions: Callable[[str], Session]) -> list[Event]:
        with sessions(self.id)._projector.read() as ledger:
            if ledger.position or self.opened.parent in ("", self.id):
                return []
        with suppress(BadInput):  # the parent's name need not be a session's id
            parent = sessions(self.opened.parent)
            if shared := self._shared(parent):
                with parent._projector.read() as ledger:
                    return fork.inherited(ledger, shared)
        return []


def opening(header: reader.Raw, file: str) -> SessionOpened:
    parent = _parent_id(messages.string(header.get("parentSession") or header.get("branchedFrom")))
    cwd = messages.string(header.get("cwd"))
    return SessionOpened(
        at=clock.now(), cwd=clean(cwd).replace("\0", ""), parent=clean(parent), file=clean(file)
    )


def _parent_id(file: str) -> str:
    """Pi names the parent by its file. Where that is gone, its name still ends in the id."""
    with suppress(BadInput, OSError, ValueError):
        if file and Path(file).is_file():
            return str(reader.read_header(Path(file))["id"])
    return PureWindowsPath(file).stem.split("_", 1)[-1]


def turns(items: list[Item]) -> Iterator[list[Item]]:
    """A turn is one reply of the agent, with the messages that led to it and the results of its calls."""
    turn: list[Item] = []
    replied = False
    for item in items:
        if isinstance(item, Entry):
            if replied and item.role != "tool":
                yield turn
                turn, replied = [], False
            replied = replied or item.role == "assistant"
        turn.append(item)
    yield turn
