"""A host's session while it is attached: what it has sent, and the session that this goes to."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from contemplator.api.client import Client
from contemplator.api.project import Project
from contemplator.api.session import Session
from contemplator.core.intake.entries import Entry
from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.project.evidence import Piece
from contemplator.core.render.recall import Recall
from contemplator.core.settings import SessionSettings
from contemplator.core.text.clean import clean
from contemplator.engine.ingest import Intake, opening
from contemplator.formats.pi import messages, reader
from contemplator.formats.pi.transcript import Compaction, Transcript
from contemplator.hosts.bridge import protocol
from contemplator.hosts.bridge.dreaming import Dreaming
from contemplator.hosts.bridge.rpc import Reinitialize
from contemplator.storage.writer import Item
from contemplator_events.errors import BadInput, Error, NotFound, StreamRebuilt

logger = logging.getLogger("contemplator.bridge")

PAST_SECONDS = 4  # that a search may spend on opening past sessions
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
        own = client._backend.settings
        private = params.subagent or not own.project_memory or not own.project_capture
        self._opened = opening(params.header, params.file or "").model_copy(update={"private": private})
        self.project = client._project_at(
            clean(params.cwd or "").replace("\0", "") or self._opened.cwd or "."
        )
        self.project._trusted = params.trusted
        self.dreaming = Dreaming(self.project, self.session.id, params.subagent)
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
        said = [item.role for item in self._unpublished if isinstance(item, Entry) and not item.own]
        if self._unpublished or self._published:
            self.publish()
        if said:  # the first sync may hold a whole history
            prompts = said.count("user") if self.is_synced else int("user" in said[-2:])
            self.dreaming.heard(self.settings(), prompts, answered=said[-1] == "assistant")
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

    def settings(self) -> SessionSettings:
        with self.reading(fresh=False) as (_, _, settings):
            return settings

    def owners(self) -> Iterator[Session | Project]:
        """Where an id may be from: this session, the project, or one of its past sessions."""
        yield self.session
        if self.settings().project_memory:
            yield self.project
            yield from self.project._past_sessions(self.session.id, PAST_SECONDS)

    def recall(self, some_id: str) -> Recall:
        for owner in islice(self.owners(), 2):  # the project looks in its past sessions itself
            with suppress(NotFound):
                return owner.recall(some_id)
        raise NotFound(f"there is no memory, note or entry {some_id[:60]!r}")

    def has_said(self, piece: Piece) -> bool:
        """A fork's own conversation already holds what its parent was told."""
        with self.reading(fresh=False) as (ledger, _, _):
            return piece.origin in ledger.digests

    @contextmanager
    def reading(self, fresh: bool = True) -> Iterator[tuple[Ledger, Branch, SessionSettings]]:
        """The host's own branch, even if another process has moved the session's leaf since."""
        leaf = self.transcript.outline.nearest.get(self.leaf or "")
        with self.session._projector.cached() as ledger:
            fresh = fresh or (leaf is not None and leaf not in ledger.nodes)
        with (self.session._projector.read if fresh else self.session._projector.cached)() as ledger:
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
