"""Keeps out what was said while contemplator was off, by the marks that the host left among its entries."""

from collections.abc import Iterable

from contemplator.formats.pi import messages, mirror
from contemplator.formats.pi.reader import Raw

MARK = "contemplator.switch"


class Gaps:
    """A mark holds for the entries below it in the tree, so it also holds in a fork."""

    def __init__(self) -> None:
        self._off: set[str] = set()
        self._after_a_gap: set[str] = set()

    def is_after_one(self, entry_id: str | None) -> bool:
        """Whether conversation was kept out on the way to this entry."""
        return entry_id in self._after_a_gap

    def blank(self, raws: Iterable[Raw]) -> list[Raw]:
        """The entries, parents first. One that is kept out has only its place in the tree left."""
        return [
            {"id": raw["id"], "parentId": raw.get("parentId")} if self._keeps_out(raw) else raw
            for raw in raws
        ]

    def _keeps_out(self, raw: Raw) -> bool:
        kind, parent = raw.get("type"), raw.get("parentId")
        is_off = parent in self._off
        if kind == "custom" and raw.get("customType") == MARK:
            is_off = bool(messages.mapping(raw.get("data")).get("off"))
        if is_off:
            self._off.add(raw["id"])
        retells_a_gap = kind == "branch_summary" and self.is_after_one(messages.string(raw.get("fromId")))
        is_bookkeeping = kind in ("compaction", "usage") or raw.get("customType") == mirror.CUSTOM_TYPE
        keeps_out = retells_a_gap or (is_off and not is_bookkeeping)
        if self.is_after_one(parent) or (keeps_out and messages.conversation(raw)):
            self._after_a_gap.add(raw["id"])
        return keeps_out
