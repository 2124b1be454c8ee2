"""The second opinion's part of a branch."""

from dataclasses import dataclass, field

from contemplator.core.ledger.pool import Line
from contemplator.core.ledger.tree import Node
from contemplator_events.types import opinion as ev
from contemplator_events.types.results import Anchored


@dataclass
class Opinion:
    """The signals, looks, probes and reviews on a branch."""

    sequence: list[Line] = field(default_factory=list)
    """The branch's stored memories in log order. The contemplator has considered the first `seen`."""
    seen: int = 0
    unhandled_signals: list[Line] = field(default_factory=list)
    """Signals not yet handled. A run during the cooldown does not count."""
    history: list[tuple[Node, ev.ContemplationRecorded]] = field(default_factory=list)
    probes: dict[str, tuple[Node, ev.ProbeRaised]] = field(default_factory=dict)
    undelivered: dict[str, ev.ProbeRaised] = field(default_factory=dict)
    delivered: dict[str, Node] = field(default_factory=dict)
    last_question: tuple[Node, ev.ProbeRaised] | None = None
    verdicts: dict[str, ev.Verdict] = field(default_factory=dict)
    """What came of each probe that a later look has judged."""
    finished: set[str] = field(default_factory=set)
    """The replies that have had their look at the finish."""
    reviews: dict[str, ev.ReviewRequested] = field(default_factory=dict)
    _numbers: dict[str, int] = field(default_factory=dict)

    def add_memory(self, line: Line) -> None:
        self.sequence.append(line)
        self._numbers[line.id] = len(self.sequence)
        if line.memory.kind == "signal":
            self.unhandled_signals.append(line)

    def fold(self, anchor: Node, event: Anchored) -> None:
        match event:
            case ev.ContemplationRecorded():
                self.history.append((anchor, event))
                self.verdicts |= event.verdicts
                self.finished.add(event.finish)
                self.seen = max(self.seen, self._numbers.get(event.through, len(self.sequence)))
                if not event.paused:
                    self.unhandled_signals = [
                        line for line in self.unhandled_signals if self._numbers[line.id] > self.seen
                    ]
            case ev.ProbeRaised() if event.id not in self.probes:
                self.probes[event.id] = anchor, event
                if event.id not in self.delivered:
                    self.undelivered[event.id] = event
                if event.kind == "probe":
                    self.last_question = anchor, event
            case ev.ProbeDelivered():
                self.delivered.setdefault(event.id, anchor)
                self.undelivered.pop(event.id, None)
            case ev.ReviewRequested():
                self.reviews.setdefault(event.id, event)
