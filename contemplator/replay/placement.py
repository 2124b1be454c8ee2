"""Where each active memory is in the text of a render. It is read from the text, so any renderer's will do."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.pool import Tier, sort_key
from contemplator.core.ledger.tree import Node
from contemplator.core.render import ranges
from contemplator.core.render.selection import Candidates
from contemplator_events.ids import MEMORY_ID

_LINE = re.compile(rf"^\[({MEMORY_ID})\] (.*)$", re.MULTILINE)
_FOLDED = re.compile(r"more memor(?:y|ies), folded$")


@dataclass
class Placement:
    """Ids of memories, the oldest first.

    `shown` have a line of their own. `merged` are by the line that stands for their run, and `folded` by
    their range, whose own words are in `range_texts`. The entries of `in_context` stayed with the agent.
    """

    shown: list[str] = field(default_factory=list)
    merged: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    folded: dict[str, list[str]] = field(default_factory=dict)
    range_texts: dict[str, str] = field(default_factory=dict)
    in_context: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def place(
    ledger: Ledger, branch: Branch, text: str, first_kept: Node | None = None, merges_runs: bool = True
) -> Placement:
    """The ledger is at the position of the render. The first renderer did not merge runs."""
    placement, spans = Placement(), []
    stop = first_kept.depth if first_kept else len(branch.path)
    lines = dict(_LINE.findall(text))
    for name, words in lines.items():
        if ledger.line(name):
            placement.shown.append(name)
        elif _FOLDED.search(words) and (span := ranges.resolve(ledger, name)):
            spans.append((span.start, span.stop, name))
            placement.folded[name], placement.range_texts[name] = [], words
    rows = Candidates(ledger, branch, 0, stop).of(*Tier) if merges_runs else ()
    merged_into = {line.id: row.line.id for row in rows if row.line.id in lines for line in row.earlier}
    for line in sorted(branch.pool.lines.values(), key=sort_key):
        if line.id in lines:
            continue
        if line.id in merged_into:
            placement.merged[merged_into[line.id]].append(line.id)
        elif line.is_digest and line.depth >= stop:
            placement.in_context.append(line.id)
        elif holder := next((name for start, end, name in spans if start <= line.depth < end), None):
            placement.folded[holder].append(line.id)
        else:
            placement.left_out.append(line.id)
    return placement
