"""What the page knows. Each thing is stored once, with the positions at which its state changed."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

from contemplator.core.ledger import digest, probes
from contemplator.core.ledger.jobs import Spend
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.ledger.pool import Line, sort_key
from contemplator.core.ledger.tree import Node, whole_text
from contemplator.core.reports import views
from contemplator.core.text.lines import clip, printable
from contemplator.replay import steps
from contemplator.replay.source import Recording
from contemplator.replay.verify import verify
from contemplator_events.types import opinion
from contemplator_events.types.conversation import EntryRecorded
from contemplator_events.types.work import CallFinished, CallStarted

TEXT_CHARACTERS = 20_000  # of an entry or a digest line; `recall` has the rest

Life = list[tuple[int, str, tuple[str, ...]]]


def collect(recording: Recording) -> dict[str, Any]:
    ledger = Ledger()
    lines: dict[str, Line] = {}
    lives: defaultdict[str, Life] = defaultdict(list)
    probe_lives: defaultdict[str, Life] = defaultdict(list)
    # One value for each position, from 0. An entry's caption is left to the page, which has its text.
    series: dict[str, list[Any]] = {name: [0] for name in ("active", "pool", "tokens", "usd")}
    series |= {"leaf": [None], "caption": ["before the first event"]}
    active = pool = 0
    branch, spend = ledger.current(), Spend()
    # A reservation would be a spike in the plot, so it counts only where it was never settled.
    settled = {event.call for _, event in recording.find("call_finished")}
    for step in steps.walk(recording, ledger):
        for change in step.changes:
            lines.setdefault(change.line.id, change.line)
            lives[change.line.id].append((step.position, change.state, change.by))
            active += change.sign
            pool += change.sign * change.line.memory.tokens
        is_entry = isinstance(step.event, EntryRecorded)
        if not is_entry or ledger.current() is not branch:
            branch = ledger.current()
            _follow_probes(ledger, probe_lives)
        if isinstance(step.event, CallFinished):
            spend.add(step.event.usage)
        elif isinstance(step.event, CallStarted) and step.event.call not in settled:
            spend.add(step.event.reserved)
        for name, value in {
            "active": active,
            "pool": pool,
            "tokens": spend.input + spend.output,
            "usd": round(spend.usd, 6),
            "leaf": ledger.leaf.id if ledger.leaf else None,
            "caption": "" if is_entry else steps.caption(step.event),
        }.items():
            series[name].append(value)
    makers = {line: result.event.run for result in ledger.results for line in result.lines}
    return {
        "id": recording.id,
        "parent": ledger.opened.parent if ledger.opened else "",
        "series": series,
        "entries": list(map(_entry, ledger.nodes.values())),
        "memories": [
            _memory(line, lives[line.id], makers.get(line, ""))
            for line in sorted(lines.values(), key=sort_key)
        ],
        "opinions": _opinions(ledger, probe_lives),
        "runs": _runs(ledger),
        "compactions": list(map(asdict, verify(recording))),
    }


def _follow_probes(ledger: Ledger, lives: defaultdict[str, Life]) -> None:
    branch = ledger.current()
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
    return {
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


def _memory(line: Line, life: Life, run: str) -> dict[str, Any]:
    memory = line.memory
    fields = {"id", "at", "tokens", "sources", "cites", "supersedes", "relevance", "retention"}
    return memory.model_dump(include=fields) | {
        "kind": "digest" if line.is_digest else memory.kind,
        "label": "thread" if memory.kind == "thread" else line.label,
        "text": _text(memory.text),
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
        rows.setdefault(
            event.id, about | {"kind": kind, "label": kind.split()[0], "text": _text(text), "life": life}
        )
    return list(rows.values())


def _runs(ledger: Ledger) -> dict[str, dict[str, Any]]:
    runs = {}
    for name, run in ledger.work.runs.items():
        about = views.transcript(run)
        runs[name] = {field: about[field] for field in ("role", "models", "tokens")}
        runs[name] |= {"calls": len(run.calls), "usd": sum(call.usage.usd for call in run.calls)}
    return runs
