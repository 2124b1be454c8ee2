"""A host's session while it is attached: turns its Pi-format entries and ids into those of a live session."""

import logging
import sqlite3
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

from contemplator.core.text.clean import clean
from contemplator.engine import bookmarks, compaction, prompts, tools
from contemplator.engine.connection import Connection
from contemplator.engine.live import LiveSession, OutOfStep
from contemplator.formats.pi import messages, reader
from contemplator.formats.pi.bookmark import Bookmark
from contemplator.formats.pi.converter import Compaction, Converter
from contemplator.formats.pi.format import opening
from contemplator.hosts.bridge import protocol
from contemplator.hosts.bridge.offers import Offers
from contemplator.storage.projection.projector import MAX_LAG_EVENTS, MIN_EVENTS
from contemplator_events.errors import Error
from contemplator_events.types.records import ToolCall

logger = logging.getLogger("contemplator.bridge")

PI_KEEP_TOKENS = 20_000
DETAILS = {"type": "contemplator"}
AFTER_A_GAP = "a part of this branch was said while contemplator was off, so the memory would lack it"

Given = TypeVar("Given")
Answer = TypeVar("Answer")


def _using_the_bookmark(
    method: Callable[["Attachment", Given], Answer],
) -> Callable[["Attachment", Given], Answer]:
    """A bookmark is loaded piece by piece. If a piece is damaged, the host starts again without it."""

    @wraps(method)
    def guarded(attached: "Attachment", params: Given) -> Answer:
        try:
            return method(attached, params)
        except sqlite3.DatabaseError as error:
            attached.live.session.projector.distrust()
            raise OutOfStep(f"the copy of the session on this disk was damaged: {error}") from None

    return guarded


class Attachment:
    """Its public methods that take `params` answer the protocol's methods of the same names."""

    def __init__(self, connection: Connection, params: protocol.Initialize) -> None:
        opened = opening(params.header, params.file or "").model_copy(update={"host": params.host or "pi"})
        self.live = LiveSession(
            connection,
            messages.string(params.header.get("id")),
            opened,
            cwd=params.folder,
            trusted=params.trusted,
            subagent=params.subagent,
        )
        self._file = Path(params.file).absolute() if params.file else None
        resumed = bookmarks.resume(self.live.session, self._file, logger.warning) if self._file else None
        self.bookmark = resumed[0] if resumed else Bookmark(Converter(params.header, logger.warning))
        """How much of the file did not have to be read."""
        self.converter, self._gaps = self.bookmark.converter, self.bookmark.gaps
        self.converter.delegated = params.subagent
        self._marked_entries = len(self.converter.outline.nearest)
        self.offers = Offers(self.live)
        self.interactive = params.interactive
        self.host_model = ""
        self.moves = 0
        self.is_synced = False
        self.last_in_file: str | None = None
        self._leaf: str | None = None  # the host's own, which need not carry conversation
        keep = messages.mapping((params.settings or {}).get("compaction")).get("keepRecentTokens")
        self._host_keeps_tokens = keep if isinstance(keep, int) and keep >= 0 else PI_KEEP_TOKENS
        if resumed:
            _, tail, self.last_in_file = resumed
            self._take(tail)
        elif self._file:
            self._read_file(self._file)

    @property
    def last_compaction(self) -> Compaction | None:
        return self.converter.compactions.get(self._leaf or "")

    @_using_the_bookmark
    def sync(self, params: protocol.Sync) -> None:
        known = self.converter.outline.nearest
        coming: set[str | None] = {None}
        for raw in params.entries:
            if raw.get("parentId") not in coming and raw["parentId"] not in known and self.is_synced:
                raise OutOfStep(f"entry {raw['id']!r} follows one that was never sent")
            coming.add(raw["id"])
        if params.leaf not in coming and params.leaf not in known:
            raise OutOfStep(f"the leaf {params.leaf!r} was never sent")
        self._take(params.entries)
        self._leaf, self.host_model = params.leaf, params.model
        if params.window and params.window > 0:
            self.live.configure(agent_window=params.window)
        self.live.sync(known.get(params.leaf or ""), is_history=not self.is_synced)
        if self._file and not self.is_synced:
            self._keep_bookmark(self._file)
        self._fetch_summary()
        self.moves, self.is_synced = params.moves, True
        self.offers.record()

    @_using_the_bookmark
    def compact(self, params: protocol.Compact) -> dict[str, Any]:
        if self._gaps.is_after_one(self._leaf):
            return {"room": compaction.RECHECK_TOKENS, "declined": AFTER_A_GAP}
        dropped = self.last_compaction.last_dropped if self.last_compaction else None
        if params.reason == "threshold":
            outcome = compaction.compact_if_due(self.live, dropped, self._host_keeps_tokens)
        elif params.reason == "agent":
            outcome = compaction.compact_now(self.live, dropped)
        elif params.first_kept in self.converter.outline.nearest:
            outcome = compaction.compact_through(
                self.live, self.converter.last_dropped(params.first_kept), params.focus
            )
        else:
            raise OutOfStep("the first entry to keep was never sent")
        if outcome.offer and not params.tentative:
            self.offers.accept(outcome.offer)
            self.offers.record()
        else:
            self.offers.hold(outcome.offer, may_be_cancelled=params.reason == "host")
        answer: dict[str, Any] = {"room": outcome.room_tokens}
        if outcome.declined:
            answer["declined"] = outcome.declined
        elif outcome.text:
            kept = params.first_kept if params.reason == "host" else outcome.first_kept
            answer["compaction"] = {"summary": outcome.text, "firstKeptEntryId": kept, "details": DETAILS}
        return answer

    @_using_the_bookmark
    def summarize_branch(self, params: protocol.SummarizeBranch) -> dict[str, Any]:
        if self._gaps.is_after_one(params.left):
            return {}
        nearest = self.converter.outline.nearest
        text = compaction.summarize_branch(
            self.live, nearest.get(params.left), nearest.get(params.shared or "")
        )
        return {"summary": text, "details": DETAILS} if text else {}

    def prompt(self, params: protocol.Prompt) -> dict[str, Any]:
        if self.live.settings().project_memory:
            self.live.project.sync_files()
        if not prompts.recalls_project(self.live):
            return {"off": True}
        section = {"section": prompts.system_section(self.live)} if params.wants_section else {}
        return section | {"relevant": prompts.relevant_notes(self.live, params.text)}

    def check_tool(self, params: protocol.Tool) -> dict[str, list[str]]:
        verdict = prompts.check_call(
            self.live, ToolCall(id="", name=clean(params.name), arguments=params.arguments)
        )
        return {"warn": verdict.warn, "block": verdict.block}

    def tool(self, params: protocol.Tool) -> dict[str, str]:
        return {"text": tools.answer(self.live, params.name, params.arguments)}

    def shutdown(self, params: protocol.Shutdown) -> None:
        if params.reason not in ("reload", "fork"):
            most = self.live.settings().quit_seconds if params.reason == "quit" else 0
            self.live.finish(most if params.seconds is None else min(most, params.seconds))

    @_using_the_bookmark
    def _take(self, raws: list[reader.Raw]) -> None:
        self.offers.watch(raw for raw in raws if raw["id"] not in self.converter.outline.nearest)
        self.live.buffer(self.converter.convert(self._gaps.blank(raws)))

    def _keep_bookmark(self, path: Path) -> None:
        """All of the file has been published, so from now on a builder may move the bookmark."""
        projector = self.live.session.projector
        projector.host_file = str(path)
        unmarked = len(self.converter.outline.nearest) - self._marked_entries
        if unmarked >= (MAX_LAG_EVENTS if projector.snapshot else MIN_EVENTS):
            projector.request_projection()

    def _fetch_summary(self) -> None:
        """A bookmark has no text, so the summary that the agent sees now may have to come from the file."""
        last = self.last_compaction
        if self._file and last and last.id in self.bookmark.summaries:
            if raw := self.bookmark.compaction(self._file, last.id):
                last.summary = messages.string(raw.get("summary"))
                self.offers.hold(None, may_be_cancelled=False)  # any offer was for another branch
                self.offers.watch([raw])
            del self.bookmark.summaries[last.id]

    def _read_file(self, path: Path) -> None:
        """Reading it here spares the host's thread. If that fails, the host sends the entries itself."""
        try:
            file = reader.read(path, logger.info)
        except Error as error:
            return logger.info("%s", error)
        if file.header["id"] == self.live.session.id and file.header.get("version", 1) > 1:
            self._take(file.entries)
            self.last_in_file = file.last
        return None
