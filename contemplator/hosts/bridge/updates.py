"""What the host is told as the log grows: probes to deliver, results to mirror, spend, and its footer."""

import threading
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from typing import Any

from contemplator import clock
from contemplator.core import due
from contemplator.core.ledger import probes
from contemplator.core.ledger.branch import Branch
from contemplator.core.ledger.jobs import Jobs, Run
from contemplator.core.ledger.ledger import Ledger
from contemplator.core.project import promotions
from contemplator.core.project.ledger import ProjectLedger
from contemplator.core.settings import SESSION_ROLES, SessionSettings
from contemplator.core.text.lines import printable
from contemplator.engine import spending
from contemplator.engine.claims import claim
from contemplator.formats.pi import mirror
from contemplator.hosts.bridge.attachment import Attachment
from contemplator.hosts.bridge.rpc import Peer
from contemplator_events.types.conversation import MemoryRetracted
from contemplator_events.types.records import Event, Role

CLAIM_SECONDS = 60  # by then the call is in the host's file, or else the next to open that file takes it
FIRST_USE = (
    "contemplator: background work will use {models}, at your expense. For a cheaper model, set "
    '"observational-memory": {{"model": "pi:PROVIDER/ID"}} in Pi\'s settings.json, or try one with '
    "/om:settings model PROVIDER/ID. /om:status shows the spend, and /om:off turns it all off."
)
ROUND_SUM = "contemplator: today's background work has reached about ${usd:,}. /om:status has the details."

DOING: dict[Role, str] = {
    "observer": "observing",
    "summarizer": "condensing",
    "contemplator": "thinking",
    "reviewer": "reviewing",
}


class Updates:
    """Remembers what the host has been told, so that each notification holds only what is new."""

    def __init__(self, attached: Attachment, peer: Peer) -> None:
        self._attached = attached
        self._peer = peer
        self._lock = threading.Lock()
        self._state: dict[str, Any] = {}
        self._ledger: Ledger | None = None
        self._results = self._retractions = self._runs = 0
        self._unsettled: list[Run] = []
        self._has_rules = False
        self._introduced = False
        self._revision: tuple[ProjectLedger, int] | None = None

    def send(self) -> int:
        """Tell the host what has changed, if anything. Returns the log position that this was read at."""
        attached = self._attached
        with self._lock:
            moves, reminders = attached.moves, attached.live.connection.settings.reminders
            with attached.live.reading() as (ledger, branch, settings):
                if ledger is not self._ledger:
                    self._results = self._retractions = self._runs = 0
                    if self._ledger is None:  # the host's file is known to hold these
                        mark = attached.bookmark
                        self._results = min(mark.mirrored_results, len(ledger.results))
                        self._runs = min(mark.reported_runs, len(ledger.work.runs))
                    self._ledger, self._unsettled = ledger, []
                state = {
                    "moves": moves,
                    "footer": _footer(ledger, branch, settings),
                    "probes": [
                        {"id": p.id, "kind": p.kind, "text": printable(p.text), "atFinish": p.at_finish}
                        for p in probes.pending(ledger, branch)
                    ],
                    "showProbes": settings.show_contemplator_messages,
                    "finishing": _is_finishing(ledger, branch, settings),
                    "finishWaitSeconds": settings.finish_wait_seconds if settings.finish_turn else 0,
                    "reflecting": branch.summary_request is not None,
                    "trouble": _trouble(ledger.work),
                    "reminders": [reminder.model_dump() for reminder in reminders]
                    if settings.project_memory
                    else [],
                    "reminderBudget": settings.reminder_budget_tokens,
                }
                news: dict[str, Any] = {
                    "mirror": list(map(mirror.write, self._unmirrored(ledger))),
                    "usage": list(self._usage(ledger.work)),
                }
                position = ledger.position
            state["hasRules"] = False
            if settings.project_memory:
                self._add_project(state, news)
            if attached.interactive:
                self._add_spending(news)
            if state != self._state or any(news.values()):
                self._state = state
                self._peer.notify("update", state | news)
        return position

    def _add_project(self, state: dict[str, Any], news: dict[str, Any]) -> None:
        project, dreaming = self._attached.live.project, self._attached.live.dreaming
        with project.cached() as ledger:
            if self._revision != (ledger, ledger.revision):
                self._revision, self._has_rules = (ledger, ledger.revision), bool(promotions.enforced(ledger))
            state["hasRules"] = self._has_rules
            state["footer"] += " · ☾ dreaming" if ledger.work.open_run("dreamer") else ""
            news["notice"] = printable(dreaming.report(ledger))
            if (since := dreaming.asked_at) is not None:
                runs = takewhile(
                    lambda run: run.started.position > since, reversed(ledger.work.runs.values())
                )
                news["usage"] += self._spend(runs)

    def _add_spending(self, news: dict[str, Any]) -> None:
        live, notices = self._attached.live, [news.get("notice")]
        if not self._introduced and self._attached.host_model:
            self._introduced = True
            if models := spending.models_at_first_use(live, self._attached.host_model):
                notices.append(printable(FIRST_USE.format(models=" and ".join(models))))
        if news["usage"] and (usd := spending.round_sum_passed(live)):
            notices.append(ROUND_SUM.format(usd=usd))
        news["notice"] = "\n".join(filter(None, notices))

    def _is_ours_to_report(self, call_id: str) -> bool:
        """Another host may have the same session open, or be waiting for the same dream."""
        store = self._attached.live.connection.backend.store
        return self._is_new(call_id) and claim(store, f"usage:{call_id}", CLAIM_SECONDS)

    def _is_new(self, key: str) -> bool:
        stored = self._attached.converter.stored
        is_new = key not in stored
        stored.add(key)
        return is_new

    def _unmirrored(self, ledger: Ledger) -> Iterator[Event]:
        events: list[Event] = [result.event for result in ledger.results[self._results :]]
        if len(ledger.retracted) > self._retractions:
            events += [MemoryRetracted(id=memory_id) for memory_id in sorted(ledger.retracted)]
        self._results, self._retractions = len(ledger.results), len(ledger.retracted)
        return (event for event in events if isinstance(event, mirror.MIRRORED) and self._is_new(event.key()))

    def _usage(self, work: Jobs) -> Iterator[dict[str, Any]]:
        runs = self._unsettled + list(islice(reversed(work.runs.values()), len(work.runs) - self._runs))[::-1]
        self._runs, self._unsettled = len(work.runs), [run for run in runs if not run.ended]
        return self._spend(runs)

    def _spend(self, runs: Iterable[Run]) -> Iterator[dict[str, Any]]:
        for run in runs:
            for call in run.calls:
                if call.finished and call.usage.tokens and self._is_ours_to_report(call.started.call):
                    provider, _, model = call.started.model.removeprefix("pi:").partition("/")
                    names = {"provider": provider if model else "litellm", "model": model or provider}
                    yield (
                        names | {"note": f"{run.started.role} {call.started.call}"} | call.usage.model_dump()
                    )


def _is_finishing(ledger: Ledger, branch: Branch, settings: SessionSettings) -> bool:
    """Whether a look at the finish is on its way, and not held up by a failure."""
    is_pending = settings.finish_turn and due.pending_finish(branch, settings)
    return bool(is_pending) and any(job.awaited for job in due.due(ledger, clock.now()))


def _footer(ledger: Ledger, branch: Branch, settings: SessionSettings) -> str:
    parts = [f"◆ {len(branch.pool.lines):,}"]
    if settings.passive:
        parts.append("passive")
    elif settings.show_worker_notifications:
        parts += [doing for role, doing in DOING.items() if ledger.work.open_run(role)]
    if ledger.work.health["observer"].consecutive_failures:
        parts.append("digest only")
    return " · ".join(parts)


def _trouble(work: Jobs) -> dict[str, str] | None:
    for role in SESSION_ROLES:
        if work.health[role].consecutive_failures and (error := work.errors.get(role)):
            stand_in = " The digest stands in, so nothing is lost." if role == "observer" else ""
            return {
                "kind": error.kind,
                "text": printable(f"the {role} failed: {error.cause.rstrip('.')}.{stand_in}"),
            }
    return None
