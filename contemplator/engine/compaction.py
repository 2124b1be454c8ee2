"""Compaction from the ledger: when, where to cut, and the text that takes the context's place.

The text is only an offer. A host calls `record` once it knows that its agent got it; any other offer is void.
"""

import hashlib
from contextlib import suppress
from dataclasses import dataclass

from contemplator import clock
from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.render import render
from contemplator.engine.live import LiveSession
from contemplator_events.errors import BadInput
from contemplator_events.types.conversation import CompactionRecorded
from contemplator_events.types.results import ObservationRequested

NEVER_TOKENS = 1 << 40
RECHECK_TOKENS = 1000  # after a compaction that had to be put off


@dataclass(frozen=True)
class Offer:
    """A text, and the event that will record it. That event's position holds only in this `epoch` of the log."""

    text: str
    event: CompactionRecorded
    epoch: str


@dataclass(frozen=True)
class Outcome:
    """The `text` that replaces all before the entry `first_kept`, or perhaps why it was `declined`.

    `room_tokens` is how much more the host may add to the context before it should ask again.
    """

    room_tokens: int = 0
    text: str = ""
    first_kept: str | None = None
    declined: str = ""
    offer: Offer | None = None


def compact_if_due(live: LiveSession, dropped: str | None, host_keeps_tokens: int) -> Outcome:
    """Compact if the context has passed its threshold. `dropped` is the last entry that has already left it."""
    with live.reading() as (ledger, branch, settings):
        threshold = settings.compaction_threshold
        used = sum(node.entry.tokens for node in branch.path[_depth_after(ledger, dropped) :])
        if not threshold or used < threshold:
            return Outcome(threshold - used if threshold else NEVER_TOKENS)
    keep = settings.retain_tokens
    return compact_now(live, dropped, min(host_keeps_tokens, threshold // 2) if keep is None else keep)


def compact_now(live: LiveSession, dropped: str | None, keep_tokens: int = 0) -> Outcome:
    """Compact all but about `keep_tokens`, and the last turn."""
    with live.reading() as (ledger, branch, _):
        start = _depth_after(ledger, dropped)
        if (cut := _cut(branch, start, keep_tokens)) <= start:
            return Outcome(declined="there is nothing to take out of the context yet")
        return compact_through(live, branch.path[cut - 1].id)


def compact_through(live: LiveSession, last_dropped: str | None, focus: str = "") -> Outcome:
    """Compact where the host has chosen to. A `focus` also starts a summarizing pass, for the next time."""
    with live.reading() as (ledger, branch, settings):
        cut = _depth_after(ledger, last_dropped)
        first_kept = branch.path[cut] if cut < len(branch.path) else None
        rendered = render.render(ledger, branch.leaf, settings.cap, first_kept)
        kept_id = first_kept.id if first_kept else None
        event = _event(ledger, live.leaf, kept_id, settings.cap, rendered.text)
        offer = Offer(rendered.text, event, live.session.projector.epoch)
        observes = (
            settings.compaction_observer_enabled
            or not rendered.complete
            or settings.observer_mode == "blocking"
        )
        if observes and 0 <= branch.covered.find(0) < cut and settings.models("observer"):
            live.session.append_raw(ObservationRequested(anchor=last_dropped, at=clock.now()))
    if focus:
        with suppress(BadInput):  # there is no summarizer
            live.session.request_summary(focus)
    if not rendered.complete:
        return Outcome(RECHECK_TOKENS, declined="the user's own words do not fit the memory yet")
    return Outcome(text=rendered.text, first_kept=kept_id, offer=offer)


def record(live: LiveSession, offer: Offer) -> None:
    """The host has used the offer. If the log was redacted or rebuilt meanwhile, it can no longer be proved."""
    with live.session.read():
        if live.session.projector.epoch == offer.epoch:
            live.session.append_raw(offer.event)


def summarize_branch(live: LiveSession, left: str | None, shared: str | None) -> str:
    """What happened after the entry `shared`, on the way to `left`. Empty if the host should write its own."""
    with live.reading() as (ledger, _, settings):
        if left not in ledger.nodes or left == shared:
            return ""
        cap = max(settings.cap // 2, 500)
        rendered = render.render_abandoned(ledger, ledger.nodes[left], ledger.nodes.get(shared or ""), cap)
    return rendered.text if rendered.complete else ""


def _depth_after(ledger: Ledger, entry_id: str | None) -> int:
    return ledger.node(entry_id).depth + 1 if entry_id else 0


def _cut(branch: Branch, start: int, keep_tokens: int) -> int:
    """The depth from which about that much stays, and at least the last turn. A result stays with its call."""
    cut, kept = len(branch.path), 0
    for node in reversed(branch.path[start:]):
        kept += node.entry.tokens
        if kept > keep_tokens and cut < len(branch.path):
            break
        if node.entry.role in ("user", "assistant"):
            cut = node.depth
    return start if cut == len(branch.path) else cut


def _event(
    ledger: Ledger, leaf: str | None, first_kept: str | None, cap: int, text: str
) -> CompactionRecorded:
    return CompactionRecorded(
        at=clock.now(),
        leaf=leaf,
        first_kept=first_kept,
        position=ledger.position,
        cap=cap,
        renderer=render.VERSION,
        sha256=hashlib.sha256(text.encode()).hexdigest(),
        text=text,
    )
