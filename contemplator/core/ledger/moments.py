"""The moments at which a mistake sets, and a look is worth its cost. They wake a model, and never speak."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice, takewhile
from typing import Literal

from contemplator.core.ledger import digest
from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.tree import Node
from contemplator.core.text import cues, shell
from contemplator_events.types.records import RecordedCall

Cue = Literal["check", "commit", "deletion", "claim"]

LONG_REPLY_CALLS = 5
MAX_REPLY_ENTRIES = 2000  # that are searched for a reply's edits
MAX_FINISH_AGE = 40  # entries

# The rate of passes is bounded by a bucket: each pass takes one out, and conversation fills it again.
BUCKET_PASSES = 5
REFILL_TOKENS = 6500
MIN_TURNS_BETWEEN = 2

_SCRATCH = re.compile(
    r"^(?:/tmp/[^/]*$|repro|scratch|te?mp/|(?:debug|te?mp|test_|verify)[^/]*$)|\.(?:log|out|bak|orig|tmp|diff|patch)$"
)
_ONLY_LOOKS = frozenset(
    "awk cat cd cp cut diff echo find git grep head jq ls mkdir mv nl printf pwd rg rm sed sleep sort stat tail tee "  # noqa: SIM905
    "touch tree uniq wc which xargs".split()
)


def source_edits(node: Node) -> list[str]:
    """The files that the call behind a result changed, less documents and scratch files."""
    answered = node.call()
    if not answered or (node.entry.is_error and answered[1].kind != "run"):
        return []
    calls = (call for call in (answered[1], *node.entry.nested) if not digest.is_document(call))
    return [path for call in calls for path in call.written if not _SCRATCH.search(path)]


def is_check(call: RecordedCall) -> bool:
    """Whether a call runs something that can show if the work is right: anything but a look at files."""
    return call.kind == "run" and bool(check_of(call))


def check_of(call: RecordedCall) -> str:
    """The parts of a command that make it a check."""
    return "; ".join(" ".join(words) for words in _programs(call.command) if words[0] not in _ONLY_LOOKS)


def first_cue(nodes: Iterable[Node]) -> Cue | None:
    """The most pressing cue among entries that no model has observed."""
    found: set[Cue] = set()
    is_edited = False
    for node in nodes:
        if node.entry.calls and cues.claims_success(node.entry.text):
            found.add("claim")
        if not (answered := node.call()):
            continue
        call, edited = answered[1], source_edits(node)
        is_edited = is_edited or bool(edited)
        if is_edited and is_check(call):
            return "check"
        for words in _programs(call.command):
            if words[0] == "git" and {"commit", "push"} & {*words[1:4]}:
                found.add("commit")
            elif edited and "rm" in words[:2]:
                found.add("deletion")
        if edited and call.kind == "write" and list(call.arguments.values()) == edited:
            found.add("deletion")  # a write that names a file and gives it nothing
    return max(found, key=lambda cue: (cue != "claim", cue), default=None)


def can_afford(branch: Branch, cue: Cue) -> bool:
    """Whether the rate of passes allows one now. A mere claim leaves a pass in the bucket for the next edit."""
    leaf = branch.path[-1]
    if branch.passes and leaf.turns - branch.passes[-1].turns < MIN_TURNS_BETWEEN:
        return False
    passes, total = float(BUCKET_PASSES), 0
    for node in branch.passes[-40:]:
        passes = min(passes + max(node.total - total, 0) / REFILL_TOKENS, BUCKET_PASSES) - 1
        total = max(total, node.total)
    return passes + (leaf.total - total) / REFILL_TOKENS >= (3 if cue == "claim" else 1)


def unreviewed_finish(branch: Branch) -> Node | None:
    """The end of the latest reply, if it was long and changed files, and its prompt has had no such look."""
    recent = islice(branch.leaf.lineage(), MAX_FINISH_AGE) if branch.leaf else ()
    answer = next((node for node in recent if node.is_answer), None)
    if not answer or answer.id in branch.opinion.finished:
        return None
    earlier = islice(answer.lineage(), MAX_REPLY_ENTRIES)
    reply = list(takewhile(lambda node: not (node.is_request and node.entry.role == "user"), earlier))
    if sum(len(node.entry.calls) for node in reply) < LONG_REPLY_CALLS:
        return None
    if any(node.id in branch.opinion.finished for node in reply):
        return None
    has_written = any(call.written for node in reply for call in (*node.entry.calls, *node.entry.nested))
    return answer if has_written else None


@lru_cache(2000)
def _programs(command: str) -> tuple[tuple[str, ...], ...]:
    return tuple((each.program, *each.words[1:4]) for each in shell.commands(command) if each.words)
