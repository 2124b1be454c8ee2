"""Two sessions of one conversation, side by side: settings, memory, probes and spend."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from contemplator.core.ledger import probes
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.render import recall, render
from contemplator.core.reports.status import spend_of
from contemplator.core.text import tokens
from contemplator.core.text.lines import shorten
from contemplator.replay import reservations
from contemplator_events.types.work import JobFailed

MAX_LINES = 10
LINE_CHARACTERS = 200


def compare(original_id: str, original: Ledger, rerun_id: str, rerun: Ledger) -> dict[str, Any]:
    """A memory's id comes from its text and its evidence, so one that both made has the same id in both."""
    sides = {"original": _side(original_id, original), "rerun": _side(rerun_id, rerun)}
    settings = [ledger.settings(ledger.current()).model_dump(mode="json") for ledger in (original, rerun)]
    differing = [name for name in settings[0] if settings[0][name] != settings[1][name]]
    shared = original.current().pool.lines.keys() & rerun.current().pool.lines.keys()
    for side, ledger, values in zip(sides.values(), (original, rerun), settings, strict=True):
        memories = recall.all_memories(ledger, ledger.current())
        side["settings"] = {name: values[name] for name in differing}
        side["only_here"] = [m for m in memories if m.state == "active" and m.id not in shared]
    return {**sides, "shared": len(shared)}


def as_text(data: dict[str, Any]) -> str:
    old, new = data["original"], data["rerun"]
    columns = _column(old), _column(new)
    first, second = (max(map(len, texts)) + 2 for texts in (columns[0], columns[0].values()))
    parts = [
        "\n".join(f"{name:<{first}}{text:<{second}}{columns[1][name]}" for name, text in columns[0].items())
    ]
    for name, side in (("original", old), ("rerun", new)):
        if remark := reservations.remark(side["spend"]):
            parts.append(f"The spend of the {name} {remark}.")
    parts.append(f"Active in both: {data['shared']:,}")
    for name, side in (("original", old), ("rerun", new)):
        parts.append(_listing(f"Active only in the {name}", list(map(str, side["only_here"]))))
    for name, side in (("original", old), ("rerun", new)):
        parts.append(_listing(f"Probes of the {name}", [f"◆ {p.id}: {p.text}" for p in side["probes"]]))
    return "\n\n".join(filter(None, parts))


def _side(session_id: str, ledger: Ledger) -> dict[str, Any]:
    branch = ledger.current()
    kinds = Counter(line.memory.kind for line in branch.memories.values())
    text = render.render(ledger, ledger.leaf).text
    runs = ledger.work.runs.values()
    return {
        "id": session_id,
        "models": list(dict.fromkeys(call.started.model for run in runs for call in run.calls)),
        "counts": {
            "entries": len(ledger.nodes),
            "entries observed": branch.covered.count(1),
            "observations": kinds["observation"],
            "summaries": kinds["summary"],
            "signals": kinds["signal"],
            "active memories": len(branch.pool.lines),
            "active digest lines": branch.pool.count_digests(),
            "rendered tokens": sum(map(tokens.count, text.splitlines(keepends=True))),  # as the cap counts
            "probes": len(branch.opinion.probes),
            "reviews": len(branch.opinion.reviews),
            "failed jobs": sum(isinstance(run.ended, JobFailed) for run in runs),
        },
        "spend": asdict(spend_of(ledger)) | reservations.of_runs(runs),
        "spend_by_role": {role: asdict(spend) for role, spend in ledger.work.spend.items()},
        "probes": probes.all_probes(ledger, branch),
        "text": text,
    }


def _column(side: dict[str, Any]) -> dict[str, str]:
    spend = side["spend"]
    return {
        "session": side["id"],
        **{
            name: "unset" if value is None else shorten(str(value), 60)
            for name, value in side["settings"].items()
        },
        "models called": shorten(", ".join(side["models"]), 60) or "none",
        **{name: f"{count:,}" for name, count in side["counts"].items()},
        "model calls": f"{spend['calls']:,}",
        "tokens in": f"{spend['input']:,}",
        "tokens out": f"{spend['output']:,}",
        "cost": f"${spend['usd']:.4f}" if spend["usd"] or not spend["calls"] else "no price recorded",
    }


def _listing(title: str, lines: list[str]) -> str:
    shown = [shorten(line, LINE_CHARACTERS) for line in lines[:MAX_LINES]]
    more = [f"(and {len(lines) - MAX_LINES:,} more)"] * (len(lines) > MAX_LINES)
    return "\n  ".join([f"{title}: {len(lines):,}", *shown, *more]) if lines else ""
