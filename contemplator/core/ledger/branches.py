"""The branches that a ledger keeps, so that a new one is seldom worked out from the root.

A checkpoint is a branch that stays some way behind the leaf, in the log as well as in the tree. After a move,
a retraction or an edit, the new branch is a copy of the latest checkpoint that still holds, and what came after it.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Protocol

from contemplator.core.ledger.branch import Branch, FileUse, Result
from contemplator.core.ledger.pool import DigestLines
from contemplator.core.ledger.tree import Node

CHECKPOINT_ENTRIES = (250, 2500)  # how far behind the leaf each one stays
KEPT_BRANCHES = 2


class Folded(Protocol):
    """What branches are made of. The lists are in log order."""

    position: int
    nodes: dict[str, Node]
    results: list[Result]
    files: list[FileUse]
    retracted: set[str]
    digest_lines: DigestLines


@dataclass(slots=True, eq=False)
class _View:
    """A branch, and how far it has read."""

    branch: Branch
    position: int = 0
    results: int = 0
    files: int = 0

    def copy(self) -> "_View":
        return replace(self, branch=self.branch.copy())

    def growth(self, leaf: Node | None) -> list[Node] | None:
        """The nodes from its own leaf down to this one, if all of them are newer than it."""
        nodes = []
        while leaf and leaf.position > self.position:
            nodes.append(leaf)
            leaf = leaf.parent
        return nodes[::-1] if leaf is self.branch.leaf else None

    def advance(self, ledger: Folded, nodes: list[Node], stop: int) -> None:
        """Take in the log up to the position `stop`."""
        if stop <= self.position:
            return
        results, files = len(ledger.results), len(ledger.files)
        if stop < ledger.position:
            nodes = nodes[: bisect_right(nodes, stop, key=attrgetter("position"))]
            results = bisect_right(ledger.results, stop, self.results, key=attrgetter("position"))
            files = bisect_right(ledger.files, stop, self.files, key=attrgetter("node.position"))
        self.branch.advance(nodes, ledger.results[self.results : results], ledger.files[self.files : files])
        self.position, self.results, self.files = stop, results, files


class Branches:
    """The branches that were last used, and the checkpoints. `made` counts those that had to be made anew."""

    def __init__(self) -> None:
        self.made = 0
        self._used: list[_View] = []  # the latest first
        self._checkpoints: dict[int, _View] = {}  # by their place in `CHECKPOINT_ENTRIES`

    def at(self, ledger: Folded, leaf: Node | None) -> Branch:
        if self._used and self._used[0].position == ledger.position and self._used[0].branch.leaf is leaf:
            return self._used[0].branch
        view, nodes = next(self._fitting(leaf), (None, []))
        if not view or view not in self._used:
            self.made += 1
            view = self._checkpoint(ledger, leaf, 0).copy()
            nodes = view.growth(leaf) or []
        self._used = [view, *(other for other in self._used if other is not view)][:KEPT_BRANCHES]
        view.advance(ledger, nodes, ledger.position)
        return view.branch

    def has_start(self, leaf: Node | None, since: int) -> bool:
        """Whether a leaf's branch can be had by folding only what was logged after the position `since`."""
        return any(self._fitting(leaf, since))

    def checkpoints(self, ledger: Folded, current: Branch) -> list[Branch]:
        """The checkpoints, once those that are off the branch, or twice as far behind as need be, have been moved."""
        for level, entries in reversed(list(enumerate(CHECKPOINT_ENTRIES))):
            kept = self._checkpoints[level].branch if level in self._checkpoints else None
            if not kept or not current.holds(kept.leaf) or len(current.path) - len(kept.path) > 2 * entries:
                self._checkpoint(ledger, current.leaf, level)
        return [view.branch for view in self._checkpoints.values()]

    def undo_from(self, position: int) -> None:
        """What was folded from that position on may no longer hold. A branch that is in use is never changed back."""
        self._used = []
        self._checkpoints = {
            level: view for level, view in self._checkpoints.items() if view.position < position
        }

    def retract(self, memory_id: str, linked_at: int) -> None:
        """Before the position `linked_at`, the memory had no effect on any other."""
        self.undo_from(linked_at)
        for view in self._checkpoints.values():
            view.branch.retract_unlinked(memory_id)

    def _fitting(self, leaf: Node | None, since: int = 0) -> Iterator[tuple[_View, list[Node]]]:
        """The latest first, since each try walks up the tree as far as the view is old."""
        views = (view for view in (*self._used, *self._checkpoints.values()) if view.position >= since)
        for view in sorted(views, key=attrgetter("position"), reverse=True):
            if (nodes := view.growth(leaf)) is not None:
                yield view, nodes

    def _checkpoint(self, ledger: Folded, leaf: Node | None, level: int) -> _View:
        """One checkpoint, brought as near to the leaf as it may come."""
        if level == len(CHECKPOINT_ENTRIES):
            return _View(Branch(frozenset(ledger.retracted), ledger.digest_lines))
        view = self._checkpoints.get(level)
        if not view or (nodes := view.growth(leaf)) is None:
            view = self._checkpoints[level] = self._checkpoint(ledger, leaf, level + 1).copy()
            nodes = view.growth(leaf) or []
        if len(nodes) > CHECKPOINT_ENTRIES[level]:
            stop = nodes[-CHECKPOINT_ENTRIES[level] - 1].position
            # An entry is folded as it was last edited, so a checkpoint that has the entry must have the edit.
            for result in ledger.results[view.results :]:
                if result.replacement and ledger.nodes[result.replacement.id].position <= stop:
                    stop = max(stop, result.position)
            view.advance(ledger, nodes, stop)
        return view
