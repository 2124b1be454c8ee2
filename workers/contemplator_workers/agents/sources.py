"""An entry as the observer reads it: all that is new and could matter, on one line."""

import re
from collections.abc import Iterator
from itertools import groupby

from contemplator.core.intake import loops
from contemplator.core.ledger import digest
from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.tree import Node, argument_text
from contemplator.core.text import outline, outputs
from contemplator.core.text.lines import clip, one_line, printable, shorten
from contemplator_events.types.records import RecordedCall

# The characters that are kept of each part, after repeats have been left out.
WORDS = digest.MAX_WORDS_CHARACTERS
DOCUMENT = 16_000
REPORT = 16_000
OTHER_RESULT = 10_000
COMMAND_OUTPUT = 5000
ARGUMENTS = 3000
EDIT = 16_000
SOURCE_FILE = 8000
FAILED_EDIT = 1200
THINKING = 800

LOOKBACK_ENTRIES = 3000  # whose lines count as shown
MIN_REPEAT_CHARACTERS = 160  # of a run of lines; marking a shorter one would save nothing
LINE_BREAK = " ¶ "

_PROGRESS = re.compile(
    r"\d%|\bETA\b|[█▉▊▌━■#=.]{12}|^\W*(?:Download|Collect|Fetch|Resolv|Compil|Pull|Unpack|Extract|Receiv|Wait)\w*ing\b"
)


class Sources:
    """Turns the entries of one chunk into lines, in order. It leaves out what the branch has shown before."""

    def __init__(self, branch: Branch, first: Node) -> None:
        self._shown: set[str] = set()
        self._polls: dict[str, str] = {}
        for node in branch.path[max(first.depth - LOOKBACK_ENTRIES, 0) : first.depth]:
            if branch.covered[node.depth] and not node.entry.own:
                for _, text, limit in _parts(branch.as_edited(node)):
                    self._shown.update(map(str.strip, clip(text, limit).split("\n")))

    def line(self, node: Node) -> str:
        """Empty for an entry that tells nothing new, such as one more poll with the same answer."""
        if self._repeats_poll(node):
            return ""
        parts = filter(None, (self._part(node, *part) for part in _parts(node)))
        lines = (" ".join(line.split()) for line in printable("\n".join(parts)).split("\n"))
        return f"{digest.speaker(node.entry)}: {LINE_BREAK.join(filter(None, lines)) or '(nothing)'}"

    def _part(self, node: Node, lead: str, text: str, limit: int) -> str:
        is_output = node.entry.role in ("tool", "shell") and not node.is_request
        lines = (
            clip(text, 2 * outputs.SCANNED_CHARACTERS if is_output else WORDS)
            .replace("\r\n", "\n")
            .split("\n")
        )
        if is_output:
            lines = list(_without_progress([line.rpartition("\r")[2] for line in lines]))
        # The user may well say the same thing twice, and mean it. Only a paste is a repeat.
        is_paste = not node.is_request or len(text) > 2000
        kept = clip("\n".join(self._without_repeats(lines) if is_paste else lines).strip(), limit)
        self._shown.update(map(str.strip, kept.split("\n")))
        if limit == COMMAND_OUTPUT and len(kept) < len(text.strip()):
            seen = one_line(kept)
            missed = [line for line in outputs.telling_lines(text, 6) if line.removesuffix("…") not in seen]
            kept = "\n".join([kept, "(among the lines left out)", *missed]) if missed else kept
        return f"{lead} {kept}".strip()

    def _without_repeats(self, lines: list[str]) -> Iterator[str]:
        for is_known, group in groupby(filter(str.strip, lines), lambda line: line.strip() in self._shown):
            run = list(group)
            if is_known and sum(map(len, run)) >= MIN_REPEAT_CHARACTERS:
                yield f"({len(run)} lines as before: {shorten(run[0], 50)} … {shorten(run[-1], 50) if run[1:] else ''})"
            else:
                yield from run

    def _repeats_poll(self, node: Node) -> bool:
        """A wait whose answer is that of the last one, or the call that only asks for it again."""
        if answered := node.call():
            step = loops.step(answered[0].id, answered[1], node.entry)
            if step.waiting:
                answer = (
                    re.sub(r"\d+", "0", clip(node.entry.text, 2000)) if not step.failure else step.failure
                )
                is_same, self._polls[step.action] = self._polls.get(step.action) == answer, answer
                return is_same and not outputs.telling_lines(node.entry.text, 1)
            return False
        calls = node.entry.calls
        polls = (loops.step(node.id, call, node.entry).action in self._polls for call in calls)
        return digest.only_calls(node.entry) and all(polls)


def _parts(node: Node) -> Iterator[tuple[str, str, int]]:
    """Each part of an entry: the words that lead into it, its text, and how many characters are kept."""
    entry = node.entry
    if entry.role == "assistant":
        if entry.thinking:
            yield "(thinking)", entry.thinking, THINKING
        yield "", entry.text, WORDS
        yield from (_call_part(call) for call in entry.calls if call.kind != "own")
    elif entry.role == "shell":
        yield "", entry.text, COMMAND_OUTPUT
    elif entry.role == "tool" and not node.is_request:
        answered = node.call()
        yield _result_part(entry.text, answered[1] if answered else None, entry.is_error)
    else:
        yield "", entry.text, WORDS if node.is_request else REPORT
        if entry.attached:
            yield "(the text of the skill, not the user's words)", entry.attached, DOCUMENT


def _call_part(call: RecordedCall) -> tuple[str, str, int]:
    lead = f"→ {shorten(call.name, 60)}"
    if call.command:
        return f"{lead}:", call.command, DOCUMENT if digest.is_document(call) else ARGUMENTS
    if call.edits and call.paths:
        new = "\n…\n".join(digest.changed_lines(old, new) for old, new in call.edits)
        removed = shorten(" … ".join(digest.changed_lines(new, old or "") for old, new in call.edits), 200)
        was = f", in place of: {removed}" if removed.strip("… ") else ""
        lead = f"{lead} {shorten(call.paths[0], 200)} ({digest.change_size([call])}{was}):"
        return _file_part(lead, new, call, EDIT)
    arguments = " ".join(f"{name}={argument_text(value)}" for name, value in call.arguments.items())
    return lead, arguments, REPORT if call.kind in ("plan", "ask", "delegate") else ARGUMENTS


def _result_part(text: str, call: RecordedCall | None, failed: bool) -> tuple[str, str, int]:
    kind = call.kind if call else "run"
    if call and kind == "read" and not failed:
        return _file_part(f"({outputs.line_count(text)})", text, call, SOURCE_FILE)
    if kind == "write":
        return "", text if failed else shorten(text, 200), FAILED_EDIT
    limits = {"delegate": REPORT, "run": COMMAND_OUTPUT, "wait": COMMAND_OUTPUT}
    return "", text, limits.get(kind, OTHER_RESULT)


def _file_part(lead: str, text: str, call: RecordedCall, code_limit: int) -> tuple[str, str, int]:
    if digest.is_document(call):
        return lead, text, DOCUMENT
    if len(text) <= code_limit or (outlined := outline.of_code(text)) is text:
        return lead, text, code_limit
    return f"{lead} (in outline)", outlined, code_limit


def _without_progress(lines: list[str]) -> Iterator[str]:
    for is_progress, group in groupby(lines, lambda line: _PROGRESS.search(line[:300]) is not None):
        run = list(group)
        is_noise = is_progress and len(run) > 4
        yield from [run[0], f"({len(run) - 2} more lines of progress)", run[-1]] if is_noise else run
