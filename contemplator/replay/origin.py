"""Where a result came from: the run that made it, its cost, and its requests, rebuilt and proved."""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from contemplator.core.ledger.jobs import Call, Run
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.reports import views
from contemplator.core.text.lines import clip, plural, shorten
from contemplator.core.text.times import stamp, to_milliseconds
from contemplator.replay import reservations
from contemplator.replay.source import Recording
from contemplator.replay.verify import redactions_of
from contemplator_events.types.opinion import ProbeRaised, SignalRaised
from contemplator_events.types.results import Anchored

REBUILD_SECONDS = 300
MESSAGE_CHARACTERS = 1200


@dataclass(frozen=True)
class Origin:
    """`kind` is "model", "inherited", "digest", "signal", "code", "imported", "range" or "unknown"."""

    kind: str
    text: str
    run: dict[str, Any] | None = None


DIGEST = Origin("digest", "Made by code from its entry, as a digest line. No model was asked.")
RANGE = Origin("range", "Made by code, for memories that a render had no room for. No model was asked.")


def of_result(recording: Recording, ledger: Ledger, event: Anchored) -> Origin:
    if isinstance(event, SignalRaised):
        return Origin("signal", f"Raised by code, which saw a loop ({event.loop}). No model was asked.")
    if not event.run and isinstance(event, ProbeRaised):
        return Origin("code", "Asked by code about a signal. No model was asked.")
    if not event.run:
        return Origin(
            "imported", "Imported with the session's file, so the request and the cost are not known."
        )
    home, seen = recording, {recording.id}
    while event.run not in ledger.work.runs:
        parent = ledger.opened.parent if ledger.opened else ""
        if not parent or parent in seen:
            return Origin("unknown", f"Made by run {event.run}, which this log does not hold.")
        if not (found := home.beside(parent)):
            text = f"Inherited from session {parent}, which is not here. It holds the request and the cost."
            return Origin("inherited", text)
        home, ledger, seen = found, found.ledger(), seen | {parent}
    run = _described(home, ledger.work.runs[event.run])
    made = f"the {run['role']} in run {run['run']}, {stamp(to_milliseconds(run['started']))}"
    if home is recording:
        return Origin("model", f"Made by {made}.", run)
    return Origin("inherited", f"Inherited from session {home.id}, and made there by {made}.", run)


def cost_lines(run: dict[str, Any]) -> Iterator[str]:
    for number, call in enumerate(run["calls"], 1):
        usage = call["usage"]
        cached = f" ({usage['cached']:,} cached)" if usage["cached"] else ""
        price = f"${usage['usd']:.4f}" if usage["usd"] else "no price recorded"
        failed = f"; failed: {call['error']}" if call["error"] else ""
        size = f"{usage['input']:,} tokens in{cached}, {usage['output']:,} out"
        reserved = "reserved " if call["reservation"] else ""
        yield f"call {number}: {call['model']}, {reserved}{size}, {price}{failed}"
    if len(run["calls"]) > 1:
        price = f", ${run['usd']:.4f}" if run["usd"] else ""
        which = f", which {remark}" if (remark := reservations.remark(run)) else ""
        yield f"in all: {plural(run['tokens'], 'token')}{price}{which}"


def request_text(run: dict[str, Any], full: bool) -> str:
    """The run's last request, which holds its earlier turns, and the reply."""
    if not run["calls"]:
        return "The run asked no model."
    call = run["calls"][-1]
    if not call["request"]:
        return f"The request cannot be rebuilt: {run['doubt']}."
    head = f"Request of call {len(run['calls'])}, rebuilt from position {run['position']}. " + (
        f"It is exact: its sha256 is the recorded {call['sha256'][:12]}."
        if call["exact"]
        else f"It is NOT exactly what was sent: {run['doubt']}."
    )
    tools = call["request"]["tools"]
    parts = [("tools", json.dumps(tools, indent=2) if full else ", ".join(tool["name"] for tool in tools))]
    parts += [(message["role"], _message(message)) for message in call["request"]["messages"]]
    parts += [("reply", _message(call["reply"]))] if call["reply"] else []
    shown = [(title, text if full else clip(text, MESSAGE_CHARACTERS)) for title, text in parts]
    hint = ["(Long messages are shortened here: --full prints them whole.)"] * (shown != parts)
    return "\n".join([head, *(f"--- {title}\n{text}" for title, text in shown), *hint])


def _message(message: dict[str, Any]) -> str:
    calls = (
        f"→ {call['name']} {json.dumps(call.get('arguments', {}), ensure_ascii=False)}"
        for call in message.get("calls", ())
    )
    return "\n".join(filter(None, [message.get("text"), *calls]))


def _described(recording: Recording, run: Run) -> dict[str, Any]:
    rebuilt = _rebuilt(recording, run) if run.calls else {"requests": []}
    calls = []
    requests = rebuilt.get("requests", [None] * len(run.calls))
    for index, (call, request) in enumerate(zip(run.calls, requests, strict=True)):
        is_proved = bool(request) and request["sha256"] == call.started.sha256
        is_retold = bool(request) and _is_retold(request, call, run.calls[:index])
        reply = call.finished.reply if call.finished else None
        calls.append(
            {
                "model": call.started.model,
                "usage": call.usage.model_dump(),
                "reservation": reservations.is_reservation(call),
                "error": call.finished.error if call.finished else "it was never settled",
                "sha256": call.started.sha256,
                "exact": is_proved and not is_retold,
                "proved": is_proved,
                "request": request and request | {"max_output": call.started.reserved.output},
                "reply": reply and reply.model_dump(exclude_defaults=True),
            }
        )
    return {name: value for name, value in views.transcript(run).items() if name != "messages"} | {
        "session": recording.id,
        "position": run.started.position,
        "prompt": run.started.prompt,
        "usd": round(sum(call.usage.usd for call in run.calls), 9),
        "calls": calls,
        "doubt": "" if all(call["exact"] for call in calls) else _doubt(recording, run, rebuilt, calls),
        **reservations.of_runs([run]),
    }


def _is_retold(request: dict[str, Any], call: Call, earlier: list[Call]) -> bool:
    """Whether it holds tool calls that its model did not make in this run. Those are sent as plain text."""
    settled = (other.finished for other in earlier if other.started.model == call.started.model)
    own = sum(1 for end in settled if end and not end.error and end.reply and end.reply.calls)
    return sum(1 for message in request["messages"] if message.get("calls")) > own


def _doubt(recording: Recording, run: Run, rebuilt: dict[str, Any], calls: list[dict[str, Any]]) -> str:
    if all(call["proved"] for call in calls):
        return (
            "its content has the recorded hash, but the tool calls of an earlier attempt or another model, "
            "and their results, were retold as plain text"
        )
    if "fault" in rebuilt:
        return str(rebuilt["fault"])
    if rebuilt["prompt"] != run.started.prompt:
        return f"the run used prompt version {run.started.prompt}, and this release has {rebuilt['prompt']}"
    if any(position > run.started.position for position, _ in redactions_of(recording)):
        return "text has been redacted since"
    return "another release built it differently, or the events were changed"


def _rebuilt(recording: Recording, run: Run) -> dict[str, Any]:
    """The agents belong to the workers, which the library runs and never imports."""
    command = [sys.executable, "-P", "-m", "contemplator_workers.rebuild", run.started.run]
    last = next(at for at, event in recording.find("call_started") if event == run.calls[-1].started)
    try:
        done = subprocess.run(
            command, input=b"\n".join(recording.events[:last]), capture_output=True, timeout=REBUILD_SECONDS
        )
    except subprocess.TimeoutExpired:
        return {"fault": f"it took more than {REBUILD_SECONDS} seconds"}
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return {
            "fault": f"this release's {run.started.role} fails on those events ({shorten(last_words, 200)})"
        }
    return dict(json.loads(done.stdout.splitlines()[-1]))
