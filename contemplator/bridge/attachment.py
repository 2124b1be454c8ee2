"""A host's session while it is attached: what it has sent, and the session that this goes to."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from contemplator.bridge import protocol
from contemplator.bridge.rpc import Reinitialize
from contemplator.client import Client
from contemplator.ingest import Intake, opening
from contemplator.ledger.branch import Branch
from contemplator.ledger.ledger import Ledger
from contemplator.pifiles import messages, reader
from contemplator.pifiles.transcript import Compaction, Transcript
from contemplator.settings import SessionSettings
from contemplator.writer import Item
from contemplator_events.errors import BadInput, Error, NotFound, StreamRebuilt

logger = logging.getLogger("contemplator.bridge")

PI_KEEP_TOKENS = 20_000


class Attachment:
    def __init__(self, client: Client, params: protocol.Initialize) -> None:
        self.client = client
        self.session = client.session(messages.string(params.header.get("id")))
        self.transcript = Transcript(params.header, logger.warning)
        self.leaf: str | None = None
        """The host's own leaf, which need not carry conversation."""
        self.moves = 0
        self.is_synced = False
        self.last_in_file: str | None = None
        self._host = (params.settings or {}).get("compaction")
        self._opened = opening(params.header, params.file or "")
        self._unpublished: list[Item] = []
        self._published = False
        if params.file:
            self._read_file(Path(params.file))

    @property
    def compaction(self) -> Compaction | None:
        return self.transcript.compactions.get(self.leaf or "")

    @property
    def host_keeps(self) -> int:
        """The tokens that the host keeps at a compaction of its own."""
        keep = messages.mapping(self._host).get("keepRecentTokens")
        return keep if isinstance(keep, int) and keep >= 0 else PI_KEEP_TOKENS

    def sync(self, params: protocol.Sync) -> None:
        known = self.transcript.outline.nearest
        coming: set[str | None] = {None}
        for raw in params.entries:
            if raw.get("parentId") not in coming and raw["parentId"] not in known and self.is_synced:
                raise Reinitialize(f"entry {raw['id']!r} follows one that was never sent")
            coming.add(raw["id"])
        if params.leaf not in coming and params.leaf not in known:
            raise Reinitialize(f"the leaf {params.leaf!r} was never sent")
        self._unpublished += self.transcript.convert(params.entries)
        self.leaf = params.leaf
        if params.window and params.window > 0:
            self.session._writer.configuration = self.session._writer.configuration | {
                "agent_window": params.window
            }
        if self._unpublished or self._published:
            self.publish()
        self.moves, self.is_synced = params.moves, True

    def publish(self, *more: Item) -> None:
        """What could not be published stays, and goes with the next."""
        items, leaf = [*self._unpublished, *more], self.transcript.outline.nearest.get(self.leaf or "")
        try:
            if self._published:
                self.session._writer.publish(items, leaf=leaf, opened=self._opened)
            else:
                Intake(self.session.id, self._opened, items, leaf).publish(self.client.session)
        except (BadInput, NotFound, StreamRebuilt) as error:
            if self._published:  # then Redis has lost what went before
                raise Reinitialize(str(error)) from None
            raise
        self._unpublished, self._published = [], True

    @contextmanager
    def reading(self) -> Iterator[tuple[Ledger, Branch, SessionSettings]]:
        """The host's own branch, even if another process has moved the session's leaf since."""
        leaf = self.transcript.outline.nearest.get(self.leaf or "")
        with self.session._projector.read() as ledger:
            if self._unpublished or (leaf and leaf not in ledger.nodes):
                raise Reinitialize("the log lacks a part of this session")
            branch = ledger.branch(ledger.nodes[leaf] if leaf else None)
            if ledger.position:
                yield ledger, branch, ledger.settings(branch)
            else:
                yield ledger, branch, SessionSettings.model_validate(self.session._writer.configuration)

    def _read_file(self, path: Path) -> None:
        """Reading it here spares the host's thread. If that fails, the host sends the entries itself."""
        try:
            file = reader.read(path, logger.info)
        except Error as error:
            return logger.info("%s", error)
        if file.header["id"] == self.session.id and file.header.get("version", 1) > 1:
            self._unpublished, self.last_in_file = self.transcript.convert(file.entries), file.last
        return None
