"""Compaction from the ledger: when, where to cut, and the text that takes the context's place."""

import hashlib
from contextlib import suppress
from typing import Any

from contemplator import clock
from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.tree import Node
from contemplator.core.render import render
from contemplator.hosts.bridge import protocol
from contemplator.hosts.bridge.attachment import Attachment
from contemplator.hosts.bridge.rpc import Reinitialize
from contemplator_events.errors import BadInput
from contemplator_events.types.conversation import CompactionRecorded
from contemplator_events.types.records import Event
from contemplator_events.types.results import ObservationRequested

DETAILS = {"type": "contemplator"}
NEVER = 1 << 40
RECHECK_TOKENS = 1000  # after a compaction that had to be put off


def compact(attached: Attachment, params: protocol.Compact) -> dict[str, Any]:
    """`room` is how many more tokens the host may add before it should ask again."""
    with attached.reading() as (ledger, branch, settings):
        start = _depth_after(ledger, attached.compaction.last_dropped if attached.compaction else None)
        if params.reason == "host":
            if params.first_kept not in attached.transcript.outline.nearest:
                raise Reinitialize("the first entry to keep was never sent")
            cut = _depth_after(ledger, attached.transcript.last_dropped(params.first_kept or ""))
        else:
            threshold = settings.compaction_threshold
            if params.reason == "threshold":
                room = (
                    threshold - sum(node.entry.tokens for node in branch.path[start:]) if threshold else NEVER
                )
                if room > 0:
                    return {"room": room}
            keep = (
                min(attached.host_keeps, threshold // 2)
                if settings.retain_tokens is None
                else settings.retain_tokens
            )
            cut = _cut(branch, start, 0 if params.reason == "agent" else keep)
            if cut <= start:
                return {"room": 0, "declined": "there is nothing to take out of the context yet"}

        first_kept = branch.path[cut] if cut < len(branch.path) else None
        rendered = render.render(ledger, branch.leaf, settings.cap, first_kept)
        events: list[Event] = []
        observes = (
            settings.compaction_observer_enabled
            or not rendered.complete
            or settings.observer_mode == "blocking"
        )
        if observes and branch.leaf and 0 <= branch.covered.find(0) < cut and settings.models("observer"):
            events.append(ObservationRequested(anchor=branch.path[cut - 1].id, at=clock.now()))
        if rendered.complete:
            events.append(_record(ledger, branch, first_kept, settings.cap, rendered.text))
        if events:
            attached.session._writer.note(*events)
    if params.focus:
        with suppress(BadInput):  # there is no summarizer
            attached.session.reflect(params.focus)
    if not rendered.complete:
        return {"room": RECHECK_TOKENS, "declined": "the user's own words do not fit the memory yet"}
    kept_id = params.first_kept if params.reason == "host" or not first_kept else first_kept.id
    return {
        "room": 0,
        "compaction": {"summary": rendered.text, "firstKeptEntryId": kept_id, "details": DETAILS},
    }


def summarize_branch(attached: Attachment, params: protocol.SummarizeBranch) -> dict[str, Any]:
    nearest = attached.transcript.outline.nearest
    with attached.reading() as (ledger, _, settings):
        left, shared = (
            ledger.nodes.get(nearest.get(name or "") or "") for name in (params.left, params.shared)
        )
        if not left or left is shared:
            return {}
        rendered = render.render_abandoned(ledger, left, shared, max(settings.cap // 2, 500))
    return {"summary": rendered.text, "details": DETAILS} if rendered.complete else {}


def _depth_after(ledger: Ledger, entry_id: str | None) -> int:
    return ledger.node(entry_id).depth + 1 if entry_id else 0


def _cut(branch: Branch, start: int, keep: int) -> int:
    """The depth from which about `keep` tokens stay, and at least the last turn. A result stays with its call."""
    cut, kept = len(branch.path), 0
    for node in reversed(branch.path[start:]):
        kept += node.entry.tokens
        if kept > keep and cut < len(branch.path):
            break
        if node.entry.role in ("user", "assistant"):
            cut = node.depth
    return start if cut == len(branch.path) else cut


def _record(
    ledger: Ledger, branch: Branch, first_kept: Node | None, cap: int, text: str
) -> CompactionRecorded:
    return CompactionRecorded(
        at=clock.now(),
        leaf=branch.leaf.id if branch.leaf else None,
        first_kept=first_kept.id if first_kept else None,
        position=ledger.position,
        cap=cap,
        renderer=render.VERSION,
        sha256=hashlib.sha256(text.encode()).hexdigest(),
    )
