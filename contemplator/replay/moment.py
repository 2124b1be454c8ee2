"""What `replay` shows, each as data and as text: one position, the steps up to it, or two compared."""

from collections.abc import Iterator
from typing import Any

from contemplator.core.ledger import probes
from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.pool import Line, sort_key
from contemplator.core.ledger.tree import Node
from contemplator.core.render import recall, render
from contemplator.core.render.rows import show
from contemplator.core.reports.status import spend_of
from contemplator.core.text.lines import plural, shorten
from contemplator.replay import reservations, steps
from contemplator.replay.source import Recording
from contemplator_events.errors import NotFound

LINE_CHARACTERS = 160


def moment(recording: Recording, position: int, leaf: str | None, cap: int | None) -> dict[str, Any]:
    ledger = recording.ledger(position)
    node = _leaf(ledger, leaf)
    text, branch = render.render(ledger, node, cap).text, ledger.branch(node)
    return {
        "id": recording.id,
        "events": len(recording.events),
        **totals(ledger, branch),
        "text": text,
        "memories": recall.all_memories(ledger, branch),
        "probes": probes.all_probes(ledger, branch),
    }


def totals(ledger: Ledger, branch: Branch) -> dict[str, Any]:
    spend = spend_of(ledger)
    return {
        "position": ledger.position,
        "leaf": branch.leaf.id if branch.leaf else None,
        "entries": len(ledger.nodes),
        "active": len(_active(ledger, branch)),
        "calls": spend.calls,
        "tokens": spend.input + spend.output,
        "usd": spend.usd,
        **reservations.of_runs(ledger.work.runs.values()),
    }


def totals_text(about: dict[str, Any]) -> str:
    spend = f"{plural(about['calls'], 'model call')}, {plural(about['tokens'], 'token')}"
    return (
        f"position {about['position']}: leaf {about['leaf'] or 'none'}, "
        f"{plural(about['entries'], 'entry', 'entries')}, "
        f"{plural(about['active'], 'active memory', 'active memories')}, {spend}"
        + (f", ${about['usd']:.4f}" if about["usd"] else "")
        + (f", which {remark}" if (remark := reservations.remark(about)) else "")
    )


def step_rows(recording: Recording, first: int, last: int) -> Iterator[dict[str, Any]]:
    for step in steps.walk(recording, recording.ledger(max(first - 1, 0)), last):
        # A move between branches changes the state of much that was not active on either.
        changes = (change for change in step.changes if change.sign or not change.before)
        yield {
            "position": step.position,
            "type": step.event.type,
            "text": steps.caption(step.event),
            "changes": [_row(change.line, change.state, change.by, change.sign) for change in changes],
        }


def step_text(row: dict[str, Any]) -> str:
    changes = (f"{'':8}{_row_text(change, LINE_CHARACTERS)}" for change in row["changes"])
    return "\n".join([f"{row['position']:>6}  {row['text']}", *changes])


def diff(recording: Recording, old: int, new: int, leaf: str | None) -> dict[str, Any]:
    """The memories that are active at one of the positions and not at the other."""
    ledgers = recording.ledger(old), recording.ledger(new)
    before, after = (ledger.branch(_leaf(ledger, leaf)) for ledger in ledgers)
    was, now = _active(ledgers[0], before), _active(ledgers[1], after)
    rows = []
    for line in sorted((was | now).values(), key=sort_key):
        if line.id not in was:
            rows.append(_row(line, "active", (), 1))
        elif line.id not in now:
            known = after.find(line.id) or ledgers[1].line(line.id)
            state, by = steps.fate(ledgers[1], after, known) if known else ("not yet made", ())
            rows.append(_row(line, state, by, -1))
    known_probes = {probe.id: probe.state for probe in probes.all_probes(ledgers[0], before)}
    return {
        "from": totals(ledgers[0], before),
        "to": totals(ledgers[1], after),
        "changes": rows,
        "probes": [p for p in probes.all_probes(ledgers[1], after) if known_probes.get(p.id) != p.state],
    }


def diff_text(data: dict[str, Any]) -> str:
    rows = [_row_text(row, None) for row in data["changes"]] or ["The same memories are active at both."]
    rows += [
        f"◆ {probe.id} ({probe.state}): {shorten(probe.text, LINE_CHARACTERS)}" for probe in data["probes"]
    ]
    return "\n".join([f"--- {totals_text(data['from'])}", f"+++ {totals_text(data['to'])}", *rows])


def state_text(state: str, by: tuple[str, ...]) -> str:
    link = "with" if state == "withdrawn" else "by"
    return f"{state} {link} {shorten(', '.join(by), 70)}" if by else state


def _leaf(ledger: Ledger, name: str | None) -> Node | None:
    if name and name not in ledger.nodes:
        raise NotFound(f"this session has no entry {shorten(name, 60)!r} at position {ledger.position}")
    return ledger.nodes[name] if name else ledger.leaf


def _active(ledger: Ledger, branch: Branch) -> dict[str, Line]:
    threads = (record.id for part in render.open_threads(ledger, branch) for record in part)
    return branch.pool.lines | {name: ledger.memories[name] for name in threads}


def _row(line: Line, state: str, by: tuple[str, ...], sign: int) -> dict[str, Any]:
    change = {1: "added", -1: "removed", 0: "stored"}[sign]
    return {"change": change, "id": line.id, "state": state, "by": by, "line": show(line.memory, line.label)}


def _row_text(row: dict[str, Any], limit: int | None) -> str:
    mark = {"added": "+", "removed": "-", "stored": "·"}[row["change"]]
    text = shorten(row["line"], limit) if limit else row["line"]
    return f"{mark} {text}" + (
        "" if row["state"] == "active" else f"  ({state_text(row['state'], row['by'])})"
    )
