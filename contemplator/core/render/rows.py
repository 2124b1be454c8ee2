"""A memory as a line of text, in a short form and in longer ones. A run of routine steps is one row."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from contemplator.core.ledger import digest
from contemplator.core.ledger.pool import Line, label
from contemplator.core.ledger.tree import Node
from contemplator.core.text import outputs, tokens
from contemplator.core.text.lines import clip_tokens, plural, shorten
from contemplator.core.text.markup import inert
from contemplator.core.text.times import stamp
from contemplator_events.ids import MEMORY_ID
from contemplator_events.types.records import MemoryRecord, RecordedCall

WHOLE = 1 << 30  # as a limit in tokens
MAX_RUN_LINES = 30
MAX_CACHED_FORMS = 24  # of one line
MAX_RUN_GAP = 12  # entries between two edits of one run

CITATION = re.compile(rf"\s*\[\s*{MEMORY_ID}(?:[\s,;]+{MEMORY_ID})*\s*\]", re.IGNORECASE)


def show(memory: MemoryRecord, author: str = "") -> str:
    """A memory as one line. A summary's citations are left to recall, since they would take a third of it."""
    text = CITATION.sub("", memory.text) if memory.kind == "summary" else memory.text
    return f"[{memory.id}] {stamp(memory.at)[11:]} {author or label(memory)}: {text}"


class Row(NamedTuple):
    """One line of a render. It has the id of `line`, and also stands for the `earlier` lines of its run."""

    line: Line
    earlier: tuple[Line, ...] = ()

    def form(self, max_tokens: int, detail_tokens: int = 0) -> tuple[str, int]:
        """The text and its tokens: at most about `max_tokens`, and then that much of the entry's detail."""
        cache, key = self.line.cache, (self.earlier, max_tokens, detail_tokens)
        form: tuple[str, int] | None = cache.get(key)
        if form is None:
            if len(cache) > MAX_CACHED_FORMS:
                cache.clear()
            text = self._text(max_tokens, detail_tokens)
            whole = cache.get((self.earlier, WHOLE, 0))
            form = cache[key] = whole if whole and whole[0] == text else (text, tokens.count(text + "\n"))
        return form

    def _text(self, max_tokens: int, detail_tokens: int) -> str:
        line = self.line
        if detail_tokens:
            text = self.form(max_tokens)[0]
            details = [
                digest.detail(each.anchor, detail_tokens)
                for each in (*reversed(self.earlier), line)
                if each.is_digest
            ]
            more = " … ".join(clip_tokens(inert(detail), detail_tokens) for detail in details if detail)
            return f"{text}: {more}" if more else text
        if max_tokens != WHOLE:
            text, size = self.form(WHOLE)
            return (
                text
                if size <= max_tokens
                else f"{clip_tokens(text, max_tokens - 8)} (recall this id for all)"
            )
        if not self.earlier:
            return inert(show(line.memory, line.label))
        merged = line.memory.model_copy(update={"text": _run_text([*reversed(self.earlier), line])})
        return inert(show(merged))


def rows_of(lines: Iterable[Line]) -> Iterator[Row]:
    """Lines of one tier, the newest first, with each run merged."""
    run: list[Line] = []
    for line in lines:
        if run and not (len(run) < MAX_RUN_LINES and _continues(line, run[-1])):
            yield Row(run[0], tuple(run[1:]))
            run = []
        run.append(line)
    if run:
        yield Row(run[0], tuple(run[1:]))


def file_call(node: Node) -> RecordedCall | None:
    """The read or the write that an entry is the successful result of."""
    answered = node.call()
    is_file = (
        answered and answered[1].kind in ("read", "write") and answered[1].paths and not node.entry.is_error
    )
    return answered[1] if answered and is_file else None


def is_document(row: Row) -> bool:
    """Whether a row is the reading or the writing of a document."""
    line = row.line
    if "is a document" not in line.cache:
        call = file_call(line.anchor) if line.is_digest else None
        line.cache["is a document"] = call and digest.is_document(call)
    return bool(line.cache["is a document"])


def is_new_document(row: Row) -> bool:
    call = file_call(row.line.anchor) if is_document(row) else None
    return bool(call and call.edits and not any(old for old, _ in call.edits))


def without_repeats(rows: Iterable[Row], in_detail: bool = False) -> Iterator[Row]:
    """Of the commands that went through with one outcome, or `in_detail` with one start of output, the first."""
    seen = set()
    for row in rows:
        entry = row.line.anchor.entry
        if (
            row.line.is_digest
            and entry.author == "tool"
            and not entry.is_error
            and not file_call(row.line.anchor)
        ):
            key = entry.text[:100] if in_detail else row.line.memory.text
            if key in seen:
                continue
            seen.add(key)
        yield row


def _empty_search(node: Node) -> RecordedCall | None:
    answered = node.call()
    is_empty = answered and answered[1].command and node.entry.is_error and outputs.is_silent(node.entry.text)
    return answered[1] if answered and is_empty else None


def _routine(node: Node) -> str:
    """The kind of run that an entry can be a part of, if any. A document stands alone."""
    if (call := file_call(node)) and not digest.is_document(call):
        return "edit" if call.kind == "write" else "look"
    return "look" if _empty_search(node) else ""


def _continues(earlier: Line, later: Line) -> bool:
    """Reads and empty searches merge if they follow each other. Edits do so across those too."""
    if not (earlier.is_digest and later.is_digest and later.depth - earlier.depth <= MAX_RUN_GAP):
        return False
    if earlier not in later.cache:
        later.cache[earlier] = _are_one_run(earlier, later)
    return bool(later.cache[earlier])


def _are_one_run(earlier: Line, later: Line) -> bool:
    if not (kind := _routine(later.anchor)) or kind != _routine(earlier.anchor):
        return False
    between = islice(later.anchor.lineage(), 1, later.depth - earlier.depth)
    return all(node.entry.calls or _routine(node) == "look" for node in between)


def _run_text(lines: list[Line]) -> str:
    by_path: dict[str, list[RecordedCall]] = {}
    for call in filter(None, (file_call(line.anchor) for line in lines)):
        by_path.setdefault(shorten(digest.short_paths(", ".join(call.paths)), 200), []).append(call)
    if _routine(lines[0].anchor) == "edit":
        parts = (f"{path} ({len(calls)}x, {digest.change_size(calls)})" for path, calls in by_path.items())
        return f"edited {', '.join(parts)}"
    searches = [
        shorten(call.command, 80) for call in filter(None, (_empty_search(line.anchor) for line in lines))
    ]
    read = f"read {', '.join(by_path)}" if by_path else ""
    empty = f"{plural(len(searches), 'command')} found nothing, the last: {searches[-1]}" if searches else ""
    return "; ".join(filter(None, [read, empty]))
