"""The current branch at each step of a replay, where a move in the tree must not cost a fold from the root.

A ledger keeps only two checkpoints, near its leaf. A replay goes through every move, so it keeps many.
"""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import takewhile
from operator import attrgetter

from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.tree import Node
from contemplator_events.types.conversation import MemoryRetracted
from contemplator_events.types.records import Event
from contemplator_events.types.results import EntryEdited

CHECKPOINT_ENTRIES = 100  # of depth between two checkpoints
MAX_CHECKPOINTS = 100

_position = attrgetter("position")


@dataclass
class _Fold:
    """A branch, and how many of the ledger's results it has been offered."""

    branch: Branch
    results: int = 0

    def copy(self) -> "_Fold":
        return _Fold(self.branch.copy(), self.results)


class Branches:
    """Follows a ledger, event by event. Its branches are the ledger's, but for their lists of files.

    A checkpoint is a branch as it was when its leaf was recorded. All that lies below that leaf came later, so a
    copy of the checkpoint can grow into any branch that passes through it.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._checkpoints: dict[Node, _Fold] = {}  # the most recently used last
        self._edited = max((result.position for result in ledger.results if result.replacement), default=0)
        self._fold = self._move()

    @property
    def current(self) -> Branch:
        """The same object for as long as the branch only grows."""
        return self._fold.branch

    def after(self, event: Event) -> Branch:
        """Call it once the event is in the ledger."""
        leaf, old_leaf = self._ledger.leaf, self.current.leaf
        if isinstance(event, EntryEdited | MemoryRetracted):  # either can undo what earlier results did
            self._edited = self._ledger.position if isinstance(event, EntryEdited) else self._edited
            self._checkpoints.clear()
            self._fold = self._move()
        elif leaf is old_leaf:
            self._grow(self._fold, [])
        elif leaf and leaf.position == self._ledger.position and leaf.parent is old_leaf:
            self._grow(self._fold, [leaf])
        else:
            self._fold = self._move()
        return self.current

    def _move(self) -> _Fold:
        leaf = self._ledger.leaf
        nodes = list(takewhile(lambda node: node not in self._checkpoints, leaf.lineage() if leaf else ()))
        nodes.reverse()
        if start := nodes[0].parent if nodes else leaf:
            self._checkpoints[start] = self._checkpoints.pop(start)
            fold = self._checkpoints[start].copy()
        else:
            fold = _Fold(Branch(frozenset(self._ledger.retracted), self._ledger.digest_lines))
        if count := self._next_checkpoint(nodes):
            node = nodes[count - 1]
            self._grow(fold, nodes[:count], bisect_left(self._ledger.results, node.position, key=_position))
            self._checkpoints[node] = fold.copy()
            if len(self._checkpoints) > MAX_CHECKPOINTS:
                del self._checkpoints[next(iter(self._checkpoints))]
        self._grow(fold, nodes[count:])
        return fold

    def _next_checkpoint(self, nodes: list[Node]) -> int:
        """How many of the nodes lead to the last that can have a checkpoint. None from before an edit can."""
        count = len(nodes) - (nodes[-1].depth + 1) % CHECKPOINT_ENTRIES if nodes else 0
        return count if count > 0 and nodes[count - 1].position > self._edited else 0

    def _grow(self, fold: _Fold, nodes: list[Node], stop: int | None = None) -> None:
        results = self._ledger.results[fold.results : stop]
        if nodes or results:
            fold.branch.advance(nodes, results, ())
            fold.results += len(results)
