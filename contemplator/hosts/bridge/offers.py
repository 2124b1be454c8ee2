"""Tells from a host's entries whether it used the text that we offered for a compaction."""

from collections.abc import Iterable

from contemplator.engine import compaction
from contemplator.engine.live import LiveSession
from contemplator.formats.pi.messages import OWN_PREFIXES, mapping, string
from contemplator.formats.pi.reader import Raw

NOT_USED = (
    "our memory was not used for a compaction: another extension overruled it, or it came too late. "
    "The agent can still search it."
)


class Offers:
    """Holds the latest offer until the host's entries show what became of it."""

    def __init__(self, live: LiveSession) -> None:
        self._live = live
        self._open: compaction.Offer | None = None
        self._may_be_cancelled = False
        self._used: compaction.Offer | None = None
        self._our_texts: set[str] = set()

    def is_ours(self, summary: str) -> bool:
        return summary in self._our_texts

    def hold(self, offer: compaction.Offer | None, may_be_cancelled: bool) -> None:
        """It voids the offer before it. If the user may cancel the compaction, its absence needs no warning."""
        self._open, self._may_be_cancelled = offer, may_be_cancelled

    def accept(self, offer: compaction.Offer) -> None:
        self._open, self._used = None, offer
        self._our_texts.add(offer.text)

    def watch(self, raws: Iterable[Raw]) -> None:
        for raw in raws:
            if raw.get("type") == "compaction":
                summary = string(raw.get("summary"))
                if self._open and self._open.text == summary:
                    self.accept(self._open)
                elif self._open:
                    self._void(warn=True)
                elif string(mapping(raw.get("details")).get("type")).startswith(OWN_PREFIXES):
                    self._our_texts.add(summary)
            elif self._open and mapping(raw.get("message")).get("role") == "assistant":
                self._void(warn=not self._may_be_cancelled)

    def record(self) -> None:
        """Put an accepted offer in the log. On failure it is kept for the next call."""
        if self._used:
            compaction.record(self._live, self._used)
            self._used = None

    def _void(self, warn: bool) -> None:
        self._open = None
        if warn:
            self._live.connection.warn(NOT_USED)
