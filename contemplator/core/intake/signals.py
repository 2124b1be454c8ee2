"""Signals: loops that are noticed as entries are published, and stored with them as memories."""

from collections.abc import Iterable
from itertools import islice

from contemplator.core.intake import loops, memories
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.tree import Node
from contemplator_events.types.conversation import EntryRecorded
from contemplator_events.types.opinion import SignalRaised

MAX_ENTRIES_BACK = 5 * loops.WINDOW

Window = tuple[loops.Step, ...]


class Watcher:
    """Remembers the steps that led to the latest entry, so that a live session costs one step a result."""

    def __init__(self) -> None:
        self._latest: tuple[EntryRecorded, Window] | None = None

    def signals(self, ledger: Ledger, nodes: Iterable[Node]) -> dict[str, SignalRaised]:
        """The signals that new entries raise, by entry id. The entries are not in the ledger yet."""
        raised: dict[str, SignalRaised] = {}
        for node in nodes:
            entry, before = node.entry, self._window(node.parent)
            window = _extended(before, node)
            self._latest = entry, window
            loop = loops.detect(window) if window and window is not before else None
            if loop and not _is_known(loop, window, ledger, raised):
                sources = dict.fromkeys(
                    name for step in loop.steps for name in (step.call_entry, step.result_entry)
                )
                fields = {"sources": tuple(sources), "basis": "tool", "relevance": "high"}
                signal = memories.record("signal", loop.text, entry.at, **fields)
                raised[entry.id] = SignalRaised(anchor=entry.id, loop=loop.kind, signal=signal)
        return raised

    def _window(self, node: Node | None) -> Window:
        if node and self._latest and self._latest[0] == node.entry:
            return self._latest[1]
        window: Window = ()
        for earlier in reversed(list(islice(node.lineage(), MAX_ENTRIES_BACK)) if node else []):
            window = _extended(window, earlier)
        return window


def _extended(window: Window, node: Node) -> Window:
    entry = node.entry
    if entry.role == "user":
        return ()  # the user may well have asked for the same thing again
    if entry.own or not (answered := node.call()):
        return window
    asker, call = answered
    step = loops.step(asker.id, call, entry)
    return (*window[1 - loops.WINDOW :], step)


def _is_known(loop: loops.Loop, window: Window, ledger: Ledger, raised: dict[str, SignalRaised]) -> bool:
    """A loop that goes on is one signal, until its first steps have left the window."""
    results = {step.result_entry for step in loop.steps}
    earlier = (raised.get(step.result_entry) or ledger.signals.get(step.result_entry) for step in window)
    return any(results.intersection(event.signal.sources) for event in earlier if event)
