"""Which lines a render shows, and how much of each. It never looks at many more than it can show.

Room is given out in steps, each of which may take only a share of what is left. So every kind of line gets its
short form before any gets a long one, and what one step does not need goes to the next.
"""

from collections.abc import Iterable, Iterator
from copy import copy
from heapq import merge
from itertools import filterfalse, islice, takewhile, tee
from operator import attrgetter

from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.pool import Line, Tier
from contemplator.core.ledger.tree import Node
from contemplator.core.render.rows import WHOLE, Row, is_document, is_new_document, rows_of, without_repeats
from contemplator.core.text import cues

SHORT_TOKENS = 130
LONG_TOKENS = 500
MAX_MISSES = 10  # rows in a row that do not fit, before a step gives up


class Candidates:
    """The rows that a render may show: of the depths from `start` on, and digest lines only before `stop`."""

    def __init__(self, ledger: Ledger, branch: Branch, start: int, stop: int) -> None:
        self._ledger, self._branch, self._start, self._stop = ledger, branch, start, stop
        self._rows: dict[tuple[Tier, ...], Iterator[Row]] = {}

    def lines(self, tier: Tier) -> Iterator[Line]:
        """The rules that a model recorded are not among them, since the head of the render has those."""
        lines = self._branch.pool.newest([tier], start=self._start)
        return (line for line in lines if (line.depth < self._stop if line.is_digest else not line.is_rule))

    def worded_as_rules(self) -> Iterator[Row]:
        return map(Row, self._branch.pool.worded_as_rules(self._start, self._stop))

    def of(self, *tiers: Tier) -> Iterator[Row]:
        """The newest first. Each row is worked out once, however often it is asked for."""
        if tiers not in self._rows:
            if len(tiers) == 1:
                rows = rows_of(self.lines(tiers[0]))
            else:
                rows = merge(*map(self.of, tiers), key=attrgetter("line.sort_key"), reverse=True)
            self._rows[tiers] = tee(rows, 1)[0]
        return copy(self._rows[tiers])

    def stored(self) -> Iterator[Row]:
        return (Row(line) for line in self._branch.pool.stored(start=self._start) if not line.is_rule)

    def opening_request(self) -> Iterator[Row]:
        first = next(
            (node for node in self._branch.path[self._start : self._start + 20] if node.is_request), None
        )
        if first and first.depth < self._stop and first.entry.digest_id in self._branch.pool.lines:
            yield Row(self._branch.pool.lines[first.entry.digest_id])

    def question_of(self, line: Line) -> Row | None:
        """The agent's question or proposal that a message of the user's answers."""
        node = line.anchor
        if not line.is_digest or line.tier != Tier.USER or not node.parent or not node.parent.is_answer:
            return None
        is_answer = cues.asks(node.parent.entry.text) or self._approves_plan(node)
        return self.verbatim(node.parent) if is_answer and len(node.entry.text) <= 600 else None

    def own_words(self) -> Iterator[Row]:
        """The user's messages, the latest first, whether or not a model has observed them."""
        telling = (node for node in self._requests() if not cues.is_acknowledgement(node.entry.text))
        return filter(None, map(self.verbatim, telling))

    def approved_plans(self) -> Iterator[Row]:
        for node in self._requests():
            if node.parent and cues.approves(node.entry.text):
                plans = [node.parent] if self._approves_plan(node) else []
                plans += filter(_is_plan_call, islice(node.parent.lineage(), 3))
                yield from filter(None, map(self.verbatim, plans[:2]))

    def latest_answer(self) -> Iterator[Row]:
        recent = islice(self._branch.path[self._stop - 1].lineage(), 500) if self._stop else ()
        answer = next((node for node in recent if node.is_answer), None)
        return filter(None, [self.verbatim(answer)] if answer else [])

    def _requests(self) -> Iterator[Node]:
        requests = self._branch.path[self._stop - 1].requests() if self._stop else ()
        return takewhile(lambda node: node.depth >= self._start, islice(requests, 2000))

    def _approves_plan(self, node: Node) -> bool:
        before = node.parent
        is_long = before and before.is_answer and before.entry.text.count("\n") >= 3
        return bool(is_long) and cues.approves(node.entry.text)

    def verbatim(self, node: Node) -> Row | None:
        """An entry's own words, unless a memory of them has been taken back or overruled."""
        ledger, branch = self._ledger, self._branch
        citing = (name for name in ledger.cited_by.get(node.id, ()) if name in branch.memories)
        fallen = any(name in ledger.retracted or name in branch.superseded_by for name in citing)
        line = branch.digest_line(node) if node.depth >= self._start else None
        return Row(line) if line and (line.id in branch.pool.lines or not fallen) else None


class Selection:
    """The chosen rows by their lines, each with its text and tokens. `room` is what is left of the budget."""

    def __init__(self, candidates: Candidates, budget: int) -> None:
        self.room = budget
        self.chosen: dict[Line, tuple[Row, str, int]] = {}
        self._candidates = candidates

    def take(self, rows: Iterable[Row], max_tokens: int, share: float = 1, detail_tokens: int = 0) -> None:
        """Show rows, or more of those that are shown, in at most that share of the room."""
        floor, misses = self.room - int(self.room * share), 0
        for row in rows:
            text, size = row.form(max_tokens, detail_tokens)
            shown = self.chosen.get(row.line)
            if shown and size <= shown[2]:
                continue
            needed, forms = size - shown[2] if shown else size, {row.line: (row, text, size)}
            if not shown and (question := self._candidates.question_of(row.line)):
                text, size = question.form(SHORT_TOKENS)
                if (more := size - self._size(question.line)) > 0:
                    needed, forms[question.line] = needed + more, (question, text, size)
            if needed <= self.room - floor:
                self.chosen |= forms
                self.room, misses = self.room - needed, 0
            elif (misses := misses + 1) > MAX_MISSES:
                break

    def _size(self, line: Line) -> int:
        return self.chosen[line][2] if line in self.chosen else 0


def select(candidates: Candidates, budget: int) -> Selection:
    selection = Selection(candidates, budget)
    take, of = selection.take, candidates.of
    short = min(SHORT_TOKENS, max(budget // 8, 40))

    def latest(*tiers: Tier) -> Iterator[Row]:
        """For steps that pass over rows, so that none walks the whole session."""
        return islice(of(*tiers), budget // 20)

    take(of(*Tier), short, 1 / 8)  # recent work always has room
    take(candidates.opening_request(), short, 1 / 4)
    take(candidates.worded_as_rules(), short, 1 / 5)
    take(of(Tier.USER), short, 0.5)
    take(of(Tier.USER), WHOLE, 0.4)
    take(islice(of(Tier.PLAN), 1), WHOLE, 0.3)
    take(of(Tier.HIGH), 2 * short, 0.6)
    take(without_repeats(latest(Tier.MEDIUM)), short, 0.5)
    take(of(Tier.EDIT), short, 0.4)
    take(candidates.stored(), WHOLE)

    for rows in (
        of(Tier.USER),
        candidates.approved_plans(),
        candidates.latest_answer(),
        candidates.own_words(),
    ):
        take(rows, WHOLE, 0.7)
    take(of(Tier.USER, Tier.HIGH), LONG_TOKENS, 0.8)
    take(of(Tier.EDIT), LONG_TOKENS, 0.4, detail_tokens=40)
    take(of(Tier.HIGH), WHOLE, 0.6)
    take(without_repeats(latest(Tier.MEDIUM, Tier.EDIT)), LONG_TOKENS, 0.7)

    document = max(budget // 16, 1)
    take(filter(is_new_document, latest(Tier.EDIT)), LONG_TOKENS, 0.4, detail_tokens=document)
    take(without_repeats(latest(Tier.HIGH), in_detail=True), WHOLE, 0.2, detail_tokens=150)
    take(filterfalse(is_document, latest(Tier.EDIT)), LONG_TOKENS, 0.6, detail_tokens=150)
    take(filter(is_document, latest(Tier.EDIT, Tier.LOW)), LONG_TOKENS, 0.3, detail_tokens=document)
    take(filterfalse(is_document, latest(Tier.EDIT)), LONG_TOKENS, 0.6, detail_tokens=LONG_TOKENS)
    take(without_repeats(latest(Tier.LOW, Tier.PLAN)), short, 0.7)
    take(of(Tier.USER, Tier.HIGH), WHOLE)
    take(of(*Tier), WHOLE)
    # A message that is too long to show whole gets what is left, but never all of the render.
    for row, _, size in [form for form in selection.chosen.values() if form[0].line.tier <= Tier.HIGH]:
        if row.form(WHOLE)[1] > size and selection.room > short:
            take([row], min(size + selection.room - 10, budget // 2) // 64 * 64 or short)
    return selection


def _is_plan_call(node: Node) -> bool:
    return bool((answered := node.call()) and answered[1].kind == "plan")
