"""The forms of `view` besides the active memory: each as data, and as text."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from contemplator.core.ledger import probes
from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.jobs import Run
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.render import recall
from contemplator.core.settings import SESSION_ROLES
from contemplator.core.text.lines import clip, plural
from contemplator.core.text.times import stamp, to_datetime, to_milliseconds
from contemplator_events.errors import BadInput
from contemplator_events.types.records import Message
from contemplator_events.types.work import JobFailed

FORMS = ("full", "probes", "reviews", *SESSION_ROLES)
MAX_RUNS = 10


def view(ledger: Ledger, form: str) -> tuple[Any, str]:
    branch = ledger.current()
    data: list[Any]
    if form == "full":
        data = recall.all_memories(ledger, branch)
        return data, "\n".join(map(str, data)) or "There are no memories yet."
    if form == "probes":
        data = probes.all_probes(ledger, branch)
        return data, "\n\n".join(map(probe_text, data)) or "There are no probes on this branch."
    if form == "reviews":
        data = _reviews(ledger, branch)
        return data, "\n\n".join(map(_review_text, data)) or "There are no reviews on this branch."
    if form not in SESSION_ROLES:
        raise BadInput(f"there is no view {form!r}: choose from {', '.join(FORMS)}")
    runs = (run for run in reversed(ledger.work.runs.values()) if run.started.role == form)
    latest = list(
        islice((run for run in runs if branch.holds(ledger.nodes.get(run.started.leaf or ""))), MAX_RUNS)
    )
    data = [transcript(run) for run in reversed(latest)]
    texts = list(map(transcript_text, data))
    if form == "contemplator":
        texts += map(probe_text, probes.all_probes(ledger, branch)[-MAX_RUNS:])
    if form == "reviewer":
        texts += map(_review_text, _reviews(ledger, branch)[-MAX_RUNS:])
    return data, "\n\n".join(texts) or f"The {form} has not run on this branch."


def probe_text(probe: probes.Probe) -> str:
    return f"◆ {probe_title(probe)} {probe.id}, {stamp(to_milliseconds(probe.time))}, {probe_fate(probe)}\n{probe.text}"


def probe_title(probe: probes.Probe) -> str:
    return "review notice" if probe.kind == "review" else "finish probe" if probe.at_finish else "probe"


def probe_fate(probe: probes.Probe) -> str:
    """Its state, and what came of it if that is known."""
    return f"{probe.state}, {probes.OUTCOME_WORDS[probe.outcome]}" if probe.outcome else probe.state


def transcript(run: Run) -> dict[str, Any]:
    messages: list[Message] = []
    for call in run.calls:
        messages += call.started.added
        if call.finished and call.finished.reply:
            messages.append(call.finished.reply)
    if isinstance(run.ended, JobFailed):
        state = f"failed: {run.ended.cause}"
    else:
        state = "finished" if run.ended else f"running, at request {len(run.calls)}"
    return {
        "run": run.started.run,
        "role": run.started.role,
        "started": to_datetime(run.started.at),
        "state": state,
        "inputs": run.started.inputs,
        "models": list(dict.fromkeys(call.started.model for call in run.calls)),
        "tokens": sum(call.usage.tokens for call in run.calls),
        "messages": [message.model_dump(exclude_defaults=True) for message in messages],
    }


def transcript_text(run: dict[str, Any]) -> str:
    cost = f"{', '.join(run['models'])}, {plural(run['tokens'], 'token')}" if run["models"] else "no model"
    head = f"{run['role']} run {run['run']}, {stamp(to_milliseconds(run['started']))}, {cost}: {run['state']}"
    lines = [f"given: {clip(', '.join(run['inputs']), 200)}"] if run["inputs"] else []
    lines += [line for message in run["messages"] for line in _message_lines(message)]
    return "\n  ".join([head, *(line.replace("\n", "\n    ") for line in lines)])


def _message_lines(message: dict[str, Any]) -> Iterator[str]:
    if message.get("text"):
        yield f"{'said' if message['role'] == 'assistant' else 'was told'}: {clip(message['text'], 1500)}"
    for call in message.get("calls", ()):
        yield f"called {call['name']} {clip(json.dumps(call.get('arguments', {}), ensure_ascii=False), 4000)}"


def _reviews(ledger: Ledger, branch: Branch) -> list[dict[str, Any]]:
    rows = []
    for request in branch.opinion.reviews.values():
        outcome = ledger.reviewed.get(request.id)
        proposal = outcome.proposal if outcome else None
        rows.append(
            {
                "id": request.id,
                "scope": request.scope,
                "requested": to_datetime(request.at),
                "concern": request.concern,
                "cites": request.cites,
                "outcome": "pending" if not outcome else "proposal" if proposal else "no proposal",
                "memory": proposal.id if proposal else None,
                "text": proposal.text if proposal else outcome.reason if outcome else "",
            }
        )
    return rows


def _review_text(row: dict[str, Any]) -> str:
    head = (
        f"◆ {row['scope']} review {row['id']}, {stamp(to_milliseconds(row['requested']))}: {row['outcome']}"
    )
    result = f"[{row['memory']}] {row['text']}" if row["memory"] else row["text"]
    return f"{head}\nConcern: {row['concern']}\n{result}".rstrip()
