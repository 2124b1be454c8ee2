"""Ranges: aligned stretches of a branch that stand for the memories folded out of a render.

A range is fixed by its last entry and its level: it starts at the multiple of 2**level at or before
that entry. Its id is that entry's digest id, masked by the level, so it can be resolved again without
having been stored.
"""

from dataclasses import dataclass

from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.tree import Node
from contemplator_events.ids import fingerprint

_MASKS = [int(fingerprint("range", str(level)), 16) for level in range(40)]


@dataclass(frozen=True)
class Range:
    last: Node
    level: int

    @property
    def id(self) -> str:
        return _masked(self.last.entry.digest, self.level)

    @property
    def start(self) -> int:
        return self.last.depth >> self.level << self.level

    @property
    def stop(self) -> int:
        return self.last.depth + 1


def divide(branch: Branch, start: int, stop: int, most: int) -> list[Range]:
    """At most `most` ranges that together hold the depths from `start` up to `stop`."""
    if stop <= start:
        return []
    level = next(level for level in range(len(_MASKS)) if ((stop - 1) >> level) - (start >> level) < most)
    size = 1 << level
    return [
        Range(branch.path[min(first + size, stop) - 1], level)
        for first in range(start // size * size, stop, size)
    ]


def resolve(ledger: Ledger, range_id: str) -> Range | None:
    for level in range(len(_MASKS)):
        if node := ledger.digests.get(_masked(range_id, level)):
            return Range(node, level)
    return None


def _masked(some_id: str, level: int) -> str:
    return f"{int(some_id, 16) ^ _MASKS[level]:012x}"
