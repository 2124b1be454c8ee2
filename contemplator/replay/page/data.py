"""What the page knows. Each thing is stored once, with the positions at which its state changed.

When a memory was on another branch is not stored. The page works that out from its anchors.
"""

import json
from collections import defaultdict
from typing import Any

from contemplator.core.ledger import digest, probes
from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.pool import Line, sort_key
from contemplator.core.ledger.tree import Node, joined, whole_text
from contemplator.core.render.state import open_threads
from contemplator.core.text.lines import clip, printable, shorten
from contemplator.replay import steps
from contemplator.replay.page import renders, spend
from contemplator.replay.source import Recording
from contemplator_events.types import opinion
from contemplator_events.types.conversation import CompactionRecorded, EntryRecorded
from contemplator_events.types.records import Event, MemoryRecord
from contemplator_events.types.work import CallFinished, JobFailed

TEXT_CHARACTERS = 20_000  # of an entry, a digest line or a field of an event; `why --full` has the rest
SUBJECT_CHARACTERS = 200

Life = list[tuple[int, str, tuple[str, ...]]]


def collect(recording: Recording) -> dict[str, Any]:
    ledger = Ledger()
    lines: dict[str, Line] = {}
    tokens: dict[str, int] = {}
    lives: defaultdict[str, Life] = defaultdict(list)
    probe_lives: defaultdict[str, Life] = defaultdict(list)
    events = []
    series: dict[str, list[Any]] = {"active": [0], "pool": [0], "leaf": [None]}  # by position, from 0
    active = pool = 0
    branch = None
    for step in steps.walk(recording, ledger, elsewhere=False):
        for change in step.changes:
            lines.setdefault(change.line.id, change.line)
            lives[change.line.id].append((step.position, change.state, change.by))
            active += change.sign
            pool += change.sign * tokens.setdefault(change.line.id, change.line.memory.tokens)
        if step.branch is not branch:
            active, pool = _active(ledger, step.branch, tokens)
        is_entry = isinstance(step.event, EntryRecorded)
        if not is_entry:
            events.append(_event(step.position, step.event))
        if not is_entry or step.branch is not branch:
            branch = step.branch
            _follow_probes(ledger, branch, probe_lives)
        series["active"].append(active)
        series["pool"].append(pool)
        series["leaf"].append(ledger.leaf.id if ledger.leaf else None)
    makers = {line: result.event.run for result in ledger.results for line in result.lines}
    anchors = _anchors(ledger)
    return {
        "id": recording.id,
        "file": str(recording.file or ""),
        "parent": ledger.opened.parent if ledger.opened else "",
        "series": series | spend.series(recording, ledger),
        "entries": list(map(_entry, ledger.nodes.values())),
        "events": events,
        "memories": [
            _memory(line, lives[line.id], makers.get(line, "")) | {"anchors": anchors[line.id]}
            for line in sorted(lines.values(), key=sort_key)
        ],
        "opinions": _opinions(ledger, probe_lives),
        "runs": [spend.of_run(run) | {"id": name} for name, run in ledger.work.runs.items()],
        "compactions": sorted(renders.compactions(recording), key=lambda each: each["position"]),
        "preview": renders.preview(ledger),
    }


def _active(ledger: Ledger, branch: Branch, tokens: dict[str, int]) -> tuple[int, int]:
    """How many memories are active, and their tokens."""
    names = [*branch.pool.lines, *(record.id for part in open_threads(ledger, branch) for record in part)]
    return len(names), sum(map(tokens.__getitem__, names))


def _anchors(ledger: Ledger) -> dict[str, list[tuple[int, str]]]:
    """For each memory, the entries that it was anchored at, and when. Two branches can make the same one."""
    anchors = defaultdict(list, {name: [(node.position, node.id)] for name, node in ledger.digests.items()})
    for result in ledger.results:
        for line in result.lines:
            anchors[line.id].append((result.position, line.anchor.id))
    return anchors


def _follow_probes(ledger: Ledger, branch: Branch, lives: defaultdict[str, Life]) -> None:
    here = {
        probe.id: probes.OUTCOME_WORDS.get(probe.outcome, probe.state)
        for probe in probes.all_probes(ledger, branch)
    }
    for name, state in (dict.fromkeys(lives, "on another branch") | here).items():
        if not lives[name] or lives[name][-1][1] != state:
            lives[name].append((ledger.position, state, ()))


def _text(text: str) -> str:
    return printable(clip(text, TEXT_CHARACTERS))


def _entry(node: Node) -> dict[str, Any]:
    entry = node.entry
    about: dict[str, Any] = {
        "id": entry.id,
        "parent": entry.parent,
        "position": node.position,
        "at": entry.at,
        "role": entry.role,
        "label": digest.speaker(entry),
        "failed": entry.is_error,
        "tokens": entry.tokens,
        "text": _text(whole_text(entry)),
    }
    if answered := node.call():
        asker, call = answered
        subject = printable(
            shorten(digest.short_paths(call.command or ", ".join(call.paths)), SUBJECT_CHARACTERS)
        )
        about |= {"asker": asker.id, "call": _text(joined("", "", [call], "")), "subject": subject}
    return about


def _event(position: int, event: Event) -> dict[str, Any]:
    """Any event but an entry. Its memories and a compaction's text are stored elsewhere."""
    hidden = {"type", "v", "at"} | {name for name, value in event if _holds_memories(value)}
    if isinstance(event, CompactionRecorded):
        hidden.add("text")
    fields = event.model_dump(mode="json", exclude=hidden, exclude_defaults=True)
    return {
        "position": position,
        "type": event.type,
        "at": getattr(event, "at", None) or None,
        "failed": isinstance(event, JobFailed) or (isinstance(event, CallFinished) and bool(event.error)),
        "text": printable(steps.caption(event)),
        "fields": {name: _text(_field_text(value)) for name, value in fields.items()},
    }


def _holds_memories(value: object) -> bool:
    members = value if isinstance(value, tuple) else (value,)
    return any(isinstance(member, MemoryRecord) for member in members)


def _field_text(value: object) -> str:
    if isinstance(value, list) and all(isinstance(member, str) for member in value):
        return ", ".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=1)


def _memory(line: Line, life: Life, run: str) -> dict[str, Any]:
    memory = line.memory
    fields = {"id", "at", "tokens", "sources", "cites", "supersedes", "relevance", "retention"}
    return memory.model_dump(include=fields) | {
        "kind": "digest" if line.is_digest else memory.kind,
        "label": "thread" if memory.kind == "thread" else line.label,
        "text": _text(memory.text),
        "rule": line.is_rule,
        "run": run,
        "life": life,
    }


def _opinions(ledger: Ledger, probe_lives: dict[str, Life]) -> list[dict[str, Any]]:
    """Probes, review notices and requests for reviews, in log order."""
    rows: dict[str, dict[str, Any]] = {}
    for result in ledger.results:
        match event := result.event:
            case opinion.ProbeRaised():
                kind, text = "probe" if event.kind == "probe" else "notice", event.text
                life = probe_lives.get(event.id, [])
                if not life or life[0][0] > result.position:  # its branch had been left
                    life = [(result.position, "on another branch", ()), *life]
            case opinion.ReviewRequested():
                kind, life = "review request", [(result.position, "pending", ())]
                parts = {"Grounds": event.grounds, "Focus": event.focus, "Constraints": event.constraints}
                more = (f"{title}: {part}" for title, part in parts.items() if part)
                text = "\n\n".join([f"{event.concern} ({event.scope})", *more])
            case opinion.ReviewConcluded() if event.request in rows:
                without = "stopped" if event.stopped else "no proposal"
                outcome = ("proposal", (event.proposal.id,)) if event.proposal else (without, ())
                rows[event.request]["life"].append((result.position, *outcome))
                rows[event.request]["reason"] = _text(event.reason)
                continue
            case _:
                continue
        about = event.model_dump(include={"id", "at", "cites", "run"})
        if kind == "probe":
            about |= event.model_dump(include={"concern", "at_finish"})
        rows.setdefault(
            event.id, about | {"kind": kind, "label": kind.split()[0], "text": _text(text), "life": life}
        )
    return list(rows.values())
