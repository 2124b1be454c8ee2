"""A call that timed out or was never settled counts as all that was reserved for it. Totals must say so."""

from collections.abc import Iterable, Mapping
from typing import Any

from contemplator.core.ledger.jobs import Call, Run
from contemplator.core.text.lines import plural


def is_reservation(call: Call) -> bool:
    is_answered = call.finished and call.finished.reply
    return not is_answered and call.usage == call.started.reserved


def of_runs(runs: Iterable[Run]) -> dict[str, int]:
    """`reserved` is the tokens of the `unanswered` calls."""
    sizes = [call.usage.tokens for run in runs for call in run.calls if is_reservation(call)]
    return {"reserved": sum(sizes), "unanswered": len(sizes)}


def remark(totals: Mapping[str, Any]) -> str:
    """What to say of a total that holds the figures of `of_runs`, if anything."""
    if not totals["unanswered"]:
        return ""
    reserved, calls = plural(totals["reserved"], "token"), plural(totals["unanswered"], "unanswered call")
    return f"includes {reserved} reserved for {calls}"
