"""What the model calls cost, and how much of that is only the reservation of a call that got no answer."""

from collections import Counter
from typing import Any

from contemplator.core.ledger.jobs import Call, Run
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.reports import views
from contemplator.replay.reservations import is_reservation
from contemplator.replay.source import Recording

MEASURES = ("tokens", "usd", "reserved", "unanswered")


def series(recording: Recording, ledger: Ledger) -> dict[str, list[float]]:
    """Each measure at each position. A call counts from where it was settled, or else from its start.

    So a reservation that is settled later makes no spike in the plot.
    """
    events = [*recording.find("call_started"), *recording.find("call_finished")]
    positions = {event.call: position for position, event in events}
    calls = {positions[call.started.call]: call for run in ledger.work.runs.values() for call in run.calls}
    values: dict[str, list[float]] = {name: [0] for name in MEASURES}
    for position in range(1, ledger.position + 1):
        cost = _cost(calls[position]) if position in calls else {}
        for name, totals in values.items():
            totals.append(round(totals[-1] + cost.get(name, 0), 6))
    return values


def of_run(run: Run) -> dict[str, Any]:
    total: Counter[str] = Counter()
    for call in run.calls:
        total.update(_cost(call))
    about = {"role": run.started.role, "models": views.transcript(run)["models"], "calls": len(run.calls)}
    return about | {name: total[name] for name in MEASURES}


def _cost(call: Call) -> dict[str, float]:
    tokens = call.usage.input + call.usage.output
    cost = {"tokens": tokens, "usd": call.usage.usd}
    if is_reservation(call):
        cost |= {"reserved": tokens, "unanswered": 1}
    return cost
