"""Which memories a render shows when they do not all fit. It never looks at more than it can show."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from contemplator.core.ledger.pool import Line, Tier
from contemplator.core.text import tokens
from contemplator.core.text.lines import clip_tokens
from contemplator.core.text.times import stamp
from contemplator_events.types.records import MemoryRecord

RECENT_SHARE = 3  # a third of what the user's words leave goes to the newest lines, whatever their tier
SHORTENED_TOKENS = 300  # what is left of a long message when the user's words do not fit whole
NEARLY_FULL = 100

Candidates = Callable[[Iterable[Tier]], Iterator[Line]]


def label(memory: MemoryRecord) -> str:
    return memory.basis if memory.kind in ("observation", "thread") else memory.kind


def show(memory: MemoryRecord, *, dated: bool = False) -> str:
    """A memory as one line. Under a heading with the date, the time alone is enough."""
    return f"[{memory.id}] {stamp(memory.at)[0 if dated else 11 :]} {label(memory)}: {memory.text}"


def shown(line: Line) -> tuple[str, int]:
    if line.shown is None:
        text = show(line.memory)
        line.shown = text, tokens.count(text + "\n")
    return line.shown


@dataclass
class Selection:
    """`room` is what is left of the budget. `whole` says that all the user's words are in, uncut."""

    room: int
    texts: dict[Line, str] = field(default_factory=dict)
    whole: bool = True

    def take(self, lines: Iterable[Line], leave: int = 0) -> bool:
        """Add lines until only `leave` tokens are left. True if they all fitted."""
        fitted = True
        for line in lines:
            if line not in self.texts and not self._add(line, *shown(line), leave):
                fitted = False
                if self.room - leave < NEARLY_FULL:
                    break
        return fitted

    def take_shortened(self, lines: Iterable[Line]) -> None:
        for line in lines:
            text, size = shown(line)
            if size > SHORTENED_TOKENS:
                text = clip_tokens(text, SHORTENED_TOKENS)
                size = tokens.count(text + "\n")
            if not self._add(line, text, size, 0) and self.room < NEARLY_FULL:
                break

    def _add(self, line: Line, text: str, size: int, leave: int) -> bool:
        if size > self.room - leave:
            return False
        self.texts[line] = text
        self.room -= size
        return True


def select(candidates: Candidates, budget: int) -> Selection:
    """`candidates` gives the lines of some tiers, the newest first."""
    selection = Selection(budget)
    if not selection.take(candidates([Tier.USER])):
        selection = Selection(budget, whole=False)
        # A rule that was set at the start still holds, however much has been said since.
        rules = (line for line in candidates([Tier.USER]) if line.is_constraint and not line.is_digest)
        selection.take(rules, leave=budget // 2)
        selection.take_shortened(line for line in candidates([Tier.USER]) if line not in selection.texts)
    others = [tier for tier in Tier if tier != Tier.USER]
    selection.take(candidates(others), leave=selection.room - selection.room // RECENT_SHARE)
    for tier in others:
        selection.take(candidates([tier]))
    return selection
