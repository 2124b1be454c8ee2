"""The report: one screen on a session, for someone who comes back to it. No model is asked."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

from contemplator.core.ledger import digest, moments, probes
from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.pool import Line, Tier
from contemplator.core.ledger.tree import Node
from contemplator.core.render import state
from contemplator.core.render.rows import CITATION
from contemplator.core.reports.status import spend_of
from contemplator.core.reports.views import probe_fate
from contemplator.core.text import cues, outputs, shell
from contemplator.core.text.lines import plural, shorten
from contemplator.core.text.times import stamp

MAX_SCANNED_ENTRIES = 3000  # for the latest checks and answers
MAX_ITEMS = 50  # of each list in the data
WIDTH = 118
# The title of each list, and how many of its latest items the screen has room for.
SECTIONS = {
    "asked": ("Asked", 4),
    "done": ("Done", 5),
    "checks": ("Verified", 4),
    "open": ("Open", 6),
    "loops": ("Loops", 2),
    "probes": ("Probes", 3),
    "reviews": ("Reviews", 2),
}


@dataclass(frozen=True)
class Item:
    """One line of the report. `recall` takes its id, or for a probe `why` does."""

    id: str
    text: str


def collect(ledger: Ledger, branch: Branch) -> dict[str, Any]:
    """Each list has its latest item last."""
    recent = list(islice(reversed(branch.path), MAX_SCANNED_ENTRIES))
    tidied = _tidied_away(recent)
    last_edit = next((node for node in recent if set(moments.source_edits(node)) - tidied), None)
    checks = list(_latest_checks(recent))
    requests = islice(branch.path[-1].requests(), MAX_SCANNED_ENTRIES) if branch.path else ()
    asked = _lines(branch, (node for node in requests if not cues.is_acknowledgement(node.entry.text)))
    signals = (line for line in reversed(branch.opinion.sequence) if line.memory.kind == "signal")
    questions = (probe for probe in reversed(probes.all_probes(ledger, branch)) if probe.kind == "probe")
    lists: dict[str, Iterable[Item]] = {
        "asked": map(_item, asked),
        "done": _done(branch, recent),
        "checks": (_check(line, last_edit) for line in _lines(branch, checks)),
        "open": _open(ledger, branch, last_edit, checks[0] if checks else None),
        "loops": (_item(line) for line in signals if line.id not in ledger.retracted),
        "probes": (Item(probe.id, f"({probe_fate(probe)}) {probe.text}") for probe in questions),
        "reviews": _reviews(ledger, branch),
    }
    spend = spend_of(ledger)
    return {
        "from": stamp(branch.path[0].entry.at) if branch.path else None,
        "to": stamp(branch.path[-1].entry.at) if branch.path else None,
        "entries": len(branch.path),
        **{name: [asdict(item) for item in islice(items, MAX_ITEMS)][::-1] for name, items in lists.items()},
        "files": [
            {"id": branch.path[depth].id, "path": path}
            for path, depth in branch.modified_files.items()
            if path not in tidied
        ],
        "spend": asdict(spend),
    }


def as_text(session_id: str, report: dict[str, Any]) -> str:
    span = f", {report['from']} to {report['to']} UTC" if report["entries"] else ""
    rows = [("Session", f"{session_id}: {plural(report['entries'], 'entry', 'entries')}{span}")]
    for name, (title, most) in SECTIONS.items():
        items = report[name]
        lines = [f"[{item['id']}] {item['text']}" for item in items[-most:]] or ["none"]
        if len(items) > most:
            lines.insert(
                0, f"({len(items) - most}{' or more' if len(items) == MAX_ITEMS else ''} earlier: see --json)"
            )
        rows += [("" if number else title, line) for number, line in enumerate(lines)]
        if name == "open":
            files = [f"{file['path']} [{file['id']}]" for file in reversed(report["files"])]
            lines = [*files[:4], *([f"(and {len(files) - 4:,} more)"] if files[4:] else [])] or ["none"]
            rows += [("" if number else "Changed", line) for number, line in enumerate(lines)]
    spend = report["spend"]
    price = f", ${spend['usd']:.2f}" if spend["usd"] else ""
    rows.append(
        (
            "Cost",
            f"{plural(spend['calls'], 'background call')}, {plural(spend['input'] + spend['output'], 'token')}{price}",
        )
    )
    return "\n".join(f"{title:<10}{shorten(text, WIDTH - 11)}" for title, text in rows)


def _item(line: Line, lead: str = "") -> Item:
    return Item(line.id, lead + shorten(CITATION.sub("", line.memory.text), 600))


def _lines(branch: Branch, nodes: Iterable[Node]) -> Iterator[Line]:
    return filter(None, map(branch.digest_line, nodes))


def _tidied_away(recent: list[Node]) -> set[str]:
    """Scratch files and their folders: the agent wrote them without having read them, and then removed them."""
    made: set[str] = set()
    read: set[str] = set()
    gone: set[str] = set()
    for _, call in filter(None, (node.call() for node in reversed(recent))):
        read.update(call.paths if call.kind == "read" else ())
        removed = shell.removed_paths(call.command) if call.written else set()
        for path in call.written:
            if path not in removed:
                made.update({path} - read)
                gone.discard(path)
            elif inside := {each for each in made if f"{each}/".startswith(f"{path}/")}:
                gone |= {path, *inside}
    return gone


def _done(branch: Branch, recent: list[Node]) -> Iterator[Item]:
    """Commits, and the agent's own account of each reply in which it changed something."""
    answer = None
    for node in recent:
        answered = node.call()
        if node.is_answer:
            answer = node
        elif answered and not node.entry.is_error and "git commit" in answered[1].command:
            yield from (_item(line) for line in _lines(branch, [node]))
        elif answer and answered and answered[1].written:
            yield from (_item(line, "the agent says: ") for line in _lines(branch, [answer]))
            answer = None
        elif node.is_request and node.entry.role == "user":
            answer = None
    observed = (line for line in branch.pool.stored() if line.tier == Tier.HIGH and line.label == "tool")
    if not any(node.is_answer for node in recent):  # a run that is still in its first reply
        yield from map(_item, observed)


def _latest_checks(recent: list[Node]) -> Iterator[Node]:
    """The last run of each command that checks the work, the latest first."""
    seen = set()
    for node in recent:
        answered = node.call()
        if answered and moments.is_check(answered[1]) and answered[1].command not in seen:
            seen.add(answered[1].command)
            yield node


def _check(line: Line, last_edit: Node | None) -> Item:
    entry, answered = line.anchor.entry, line.anchor.call()
    stale = ", before the last edit" if last_edit and line.depth < last_edit.depth else ""
    telling = outputs.telling_lines(entry.text, 1)[-1:]
    command = shorten(moments.check_of(answered[1]) if answered else digest.speaker(entry), 45)
    return Item(line.id, f"{'FAILED' if entry.is_error else 'ran'}{stale}: {' → '.join([command, *telling])}")


def _open(ledger: Ledger, branch: Branch, last_edit: Node | None, last_check: Node | None) -> Iterator[Item]:
    request = state.standing_request(branch)
    yield from (_item(line, "not answered yet: ") for line in _lines(branch, [request] if request else []))
    if last_edit and (not last_check or last_check.depth < last_edit.depth):
        yield from (_item(line, "nothing was run after: ") for line in _lines(branch, [last_edit]))
    elif last_check and last_check.entry.is_error:
        yield from (_item(line, "the last check failed: ") for line in _lines(branch, [last_check]))
    is_current = branch.threads and branch.threads.depth == len(branch.path) - 1
    as_of = (
        ""
        if is_current or not branch.threads
        else f"as of {stamp(branch.path[branch.threads.depth].entry.at)[11:]}: "
    )
    yield from (Item(thread.id, as_of + thread.text) for thread in state.open_threads(ledger, branch)[0])


def _reviews(ledger: Ledger, branch: Branch) -> Iterator[Item]:
    for request in reversed(branch.opinion.reviews.values()):
        outcome = ledger.reviewed.get(request.id)
        if outcome and outcome.proposal:
            yield Item(outcome.proposal.id, f"(proposal) {shorten(outcome.proposal.text, 600)}")
        else:
            yield Item(
                request.cites[0] if request.cites else request.id,
                f"({'no proposal' if outcome else 'pending'}) {request.concern}",
            )
